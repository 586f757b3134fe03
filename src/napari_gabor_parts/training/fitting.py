"""Training the coarse parts and the fitter of one component, with the held-out fits that calibrate its score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..appearance.pyramid import Pyramid
from ..geometry import Poses, box_around
from ..progress import Progress
from ..search.coarse_parts import CoarseParts
from ..search.fit.boxes import BoxFitter
from ..search.fit.landmarks import LandmarkFitter
from ..search.fit.refinement import Estimate
from ..settings import DetectSettings, TrainSettings
from ..shape.constellation import Constellation
from .examples import Examples
from .gallery import Gallery
from .parts import level_sizes, place_parts, train_box_parts, train_parts
from .subjects import Subject
from .validation import HeldOut, Validation


@dataclass(frozen=True, eq=False)
class Checks:
    """Cross-validation of the landmarks: `everything` covers all objects, and `validation` the held-out ones."""

    held_out: HeldOut
    everything: Validation
    validation: Validation


@dataclass(frozen=True, eq=False)
class Fitting:
    """What aligns and fits an object."""

    parts: CoarseParts
    fitter: LandmarkFitter | BoxFitter
    estimates: Sequence[Estimate]  # of each labelled object
    # (group, pyramid, pose): a fit by the models trained without that group
    fit: Callable[[int, Pyramid, Poses], Estimate]
    checks: Checks | None  # None for boxes


def train_landmarks(
    subject: Subject,
    size: float,
    constellation: Constellation,
    gallery: Gallery,
    examples: Examples,
    settings: TrainSettings,
    progress: Progress,
) -> Fitting:
    """Train and cross-validate the landmarks of objects that are typically `size` pixels large."""
    landmarks = subject.landmarks
    sizes = level_sizes(size, constellation.spread)
    parts = train_parts(constellation, place_parts(constellation.mean), sizes, gallery, examples, settings, progress)
    held_out = HeldOut.of(constellation, parts, examples, len(constellation.mean) - len(landmarks))
    everything = Validation.of(held_out.tested, held_out.fit_objects(gallery, progress), landmarks)
    validation = everything.only(held_out.held)
    usual_distance = validation.usual_distance(held_out)
    uncertainty = validation.uncertainty(subject.manual)
    fitter = LandmarkFitter(landmarks, constellation, parts.levels, None, uncertainty, usual_distance)
    checks = Checks(held_out, everything, validation)
    return Fitting(parts.coarse, fitter, everything.estimates, held_out.fit, checks)


def train_box(
    corners: Constellation, gallery: Gallery, examples: Examples, settings: TrainSettings, progress: Progress
) -> Fitting:
    fitter = BoxFitter(box_around(corners.mean))

    def fit(group: int, pyramid: Pyramid, pose: Poses) -> Estimate:
        return fitter.fit(pyramid, pose, DetectSettings())

    parts = train_box_parts(corners, gallery, examples, settings, progress)
    return Fitting(parts.coarse, fitter, [fit(0, gallery[0], examples.poses[0])] * examples.count, fit, None)
