"""Training one component, stage by stage."""

from dataclasses import dataclass, replace

import numpy as np

from ..appearance.samples import PartSamples
from ..arrays import Floats
from ..progress import Progress
from ..search.component import Component
from ..search.fit.boxes import BoxFitter
from ..search.fit.landmarks import LandmarkFitter
from ..search.propose.grids import pose_grids
from ..settings import DetectSettings, TrainSettings
from ..shape.constellation import Constellation
from ..shape.extent import Extent
from ..shape.poses import PosePrior
from .aligning import Aligned, align_boxes, align_landmarks
from .articulation import ArticulationTrainer, is_worth_keeping, needs_context
from .examples import Examples
from .levels import level_sizes
from .mining import Miner
from .parts import place_parts, train_box_parts, train_parts
from .pictures import Subject
from .scorer import train_scorer
from .screening import Slip
from .template import train_template
from .validation import WILD, HeldOut, Validation
from .verifier import train_verifier

# A landmark that varies by less than this share of the size is expected where the model puts it.
_STEADY = 0.15


@dataclass(frozen=True, eq=False)
class Checks:
    """How the landmarks of a component fared when held out, and what would be needed to refit them."""

    held_out: HeldOut
    everything: Validation
    validation: Validation
    samples: tuple[PartSamples, ...]


@dataclass(frozen=True, eq=False)
class Trained:
    """A component, and what training learnt on the way.

    Attributes
    ----------
    component : Component
    subject : Subject
    aligned : Aligned
    examples : Examples
        The labelled objects, and their mirror images if they are symmetric.
    checks : Checks or None
        Boxes have none.
    log_odds : dict of int to float
        Of each labelled object, when held out.
    looks : dict of int to (D,) array
        How each differs from a wrong pose.
    """

    component: Component
    subject: Subject
    aligned: Aligned
    examples: Examples
    checks: Checks | None
    log_odds: dict[int, float]
    looks: dict[int, Floats]

    @property
    def loss(self) -> float:
        """The held-out error in sizes, with a missed object counted as wild."""
        missed = float(np.mean(np.array(list(self.log_odds.values())) < 0))
        return missed * WILD + (1 - missed) * (self.checks.validation.mean_error if self.checks else 0)

    @property
    def slips(self) -> list[Slip]:
        if self.checks is None:
            return self.aligned.slips
        spread = self.checks.held_out.whole.constellation.spread
        steady = np.trace(spread, axis1=1, axis2=2) < _STEADY**2
        return self.aligned.slips + self.checks.everything.doubted(steady)


def train_component(subject: Subject, settings: TrainSettings, progress: Progress) -> Trained:
    """A component that fits its landmarks locally, or one of boxes."""
    aligned = (align_boxes if subject.is_of_boxes else align_landmarks)(subject, settings, progress)
    gallery = aligned.gallery
    labelled = aligned.labelled
    examples = labelled.with_mirror_images(aligned.symmetry).with_turned_copies()
    crowded = any(len(picture.points) + len(picture.other_views) > 1 for picture in subject.pictures)
    symmetric = aligned.symmetry is not None
    poses = PosePrior.fit(
        labelled.well_marked().frames, symmetric=symmetric, isotropic=labelled.isotropic, crowded=crowded
    )
    constellation = Constellation.fit(settings.transform, aligned.mean, aligned.weights, examples.shapes, len(labelled))
    extent = Extent.around(constellation.mean)

    template = train_template(constellation.mean, extent, gallery, examples, settings)
    miner = Miner(template, aligned.descriptor, extent, gallery, examples)
    grids = pose_grids(poses, DetectSettings())
    # No landmarks will expose a wrong box, so its verifier must have met every kind of wrong pose.
    windows = miner.mine(grids.possible if subject.is_of_boxes else grids.likely, grids, progress)
    verifier, margins = train_verifier(aligned.descriptor, windows)

    fitter: BoxFitter | LandmarkFitter
    if subject.is_of_boxes:
        parts = train_box_parts(constellation, gallery, examples, settings, progress)
        fitter = box = BoxFitter(extent.box)
        checks = None
        estimates = [box.fit(gallery[0], labelled.frames[0], DetectSettings())] * len(labelled)
        scoring = train_scorer(miner, poses, windows, margins, estimates, lambda *_: estimates[0])
    else:
        sizes = level_sizes(poses.size, constellation.spread)
        parts = train_parts(
            constellation, place_parts(constellation.mean), sizes, gallery, examples, settings, progress
        )
        held_out = HeldOut.of(constellation, parts, examples)
        everything = Validation.of(held_out.tested, held_out.fit_objects(gallery, progress), subject.landmarks)
        validation = everything.only(held_out.held)
        checks = Checks(held_out, everything, validation, parts.samples)
        calibration = validation.uncertainty(), validation.usual_distance(held_out)
        fitter = LandmarkFitter(subject.landmarks, constellation, parts.levels, None, *calibration)
        scoring = train_scorer(miner, poses, windows, margins, list(everything.estimates), held_out.fit)

    stages = template, parts.coarse, verifier, scoring.setting, fitter, scoring.scorer, scoring.pruning_margin
    component = Component(subject.class_name, gallery.mix, gallery.scene, poses, extent, *stages)
    background = windows.vectors[~windows.is_object].mean(axis=0)
    objects, first = np.unique(windows.objects, return_index=True)
    own_looks = dict(zip(objects[1:].tolist(), windows.vectors[first[1:]] - background, strict=True))
    return Trained(component, subject, aligned, examples, checks, scoring.held_out, own_looks)


def articulated(
    trained: Trained, settings: TrainSettings, earlier: LandmarkFitter | None, progress: Progress
) -> Trained:
    """With a wide search for the landmarks, if they need one and it helps. An `earlier` one is merely updated."""
    fitter = trained.component.fitter
    checks = trained.checks
    if checks is None or not isinstance(fitter, LandmarkFitter) or settings.shape == "rigid":
        return trained
    forced = settings.shape == "articulated"
    aligned = trained.aligned
    trainer = ArticulationTrainer(
        fitter.landmarks, fitter.constellation, aligned.symmetry, aligned.gallery, trained.examples, settings
    )
    if earlier is not None and earlier.articulation is not None:
        fitter = replace(
            fitter, articulation=trainer.update(earlier.articulation, progress), uncertainty=earlier.uncertainty
        )
    elif forced or needs_context(checks.validation, fitter.constellation):
        articulation, validation = trainer.train(checks.held_out, checks.validation, progress)
        if forced or is_worth_keeping(validation, checks.validation):
            checks = replace(checks, validation=validation)
            usual = validation.usual_distance(checks.held_out)
            fitter = replace(
                fitter, articulation=articulation, uncertainty=validation.uncertainty(), usual_distance=usual
            )
    return replace(trained, component=replace(trained.component, fitter=fitter), checks=checks)
