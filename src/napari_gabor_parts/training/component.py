"""Training one component, stage by stage."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..progress import Progress
from ..search.component import Component
from ..search.fit.landmarks import LandmarkFitter
from ..search.grids import pose_grids
from ..settings import DetectSettings, TrainSettings
from ..shape.constellation import Constellation
from ..shape.extent import Extent
from ..shape.poses import PosePrior
from .aligning import Aligned, align_boxes, align_landmarks
from .articulation import ArticulationTrainer, needs_articulation
from .background import in_background
from .examples import Examples
from .fitting import Checks, train_box, train_landmarks
from .mining import Miner
from .scorer import train_scorer
from .subjects import Subject
from .template import train_template
from .validation import WILD, Validation
from .verifier import Scenes, train_verifier


@dataclass(frozen=True, eq=False)
class Trained:
    """A component, with the intermediate results of its training."""

    component: Component
    subject: Subject
    aligned: Aligned
    examples: Examples  # the labelled objects, and their mirror images if they are symmetric
    checks: Checks | None  # None for boxes
    errors: Floats  # (2, N, P) held-out errors in pixels and in sizes, as they are reported
    log_odds: dict[int, float]  # of each labelled object, when held out
    false_alarms: int  # the number of wrong poses that then score as objects
    descriptors: dict[int, Floats]  # of each labelled object, less the mean of the wrong poses

    @property
    def digests(self) -> list[str]:
        return self.aligned.gallery.digests

    @property
    def loss(self) -> float:
        """The held-out error in sizes, with each missed object and each false alarm counted as `WILD`."""
        missed = float(np.mean(np.array(list(self.log_odds.values())) < 0))
        wild = missed + self.false_alarms / len(self.log_odds)
        error = self.checks.validation.mean_error if self.checks else 0
        return wild * WILD + (1 - missed) * error


def train_component(subject: Subject, settings: TrainSettings, progress: Progress) -> Trained:
    """A component that fits its landmarks locally, or one of boxes."""
    aligned = (align_boxes if subject.is_of_boxes else align_landmarks)(subject, settings, progress)
    gallery = aligned.gallery
    labelled = aligned.labelled
    examples = labelled.with_mirror_images(aligned.symmetry).with_turned_copies()
    crowded = any(len(image.points) + len(image.other_views) > 1 for image in subject.images)
    symmetric = aligned.symmetry is not None
    well_marked = labelled.well_marked().poses
    pose_prior = PosePrior.fit(well_marked, symmetric=symmetric, isotropic=labelled.isotropic, crowded=crowded)
    on_curves = sum(curve.count for curve in subject.landmarks.curves)
    constellation = Constellation.fit(
        settings.transform, aligned.mean, aligned.weights, examples.shapes, len(labelled), on_curves
    )
    extent = Extent.around(constellation.mean)

    train_fitter = train_box if subject.is_of_boxes else partial(train_landmarks, subject, pose_prior.size)
    with in_background(partial(train_fitter, constellation, gallery, examples, settings)) as job:
        template = train_template(constellation.mean, extent, gallery, examples, settings)
        miner = Miner(template, aligned.descriptor, extent, gallery, examples)
        grids = pose_grids(pose_prior, DetectSettings())
        # A box has no landmarks to reject a wrong pose, so its verifier is trained on every kind of pose.
        mined = grids.possible if subject.is_of_boxes else grids.likely
        windows, has_twin = miner.mine(mined, grids.possible, progress)
        verifier, margins = train_verifier(aligned.descriptor, windows)
        scenes = Scenes.around(examples, extent, gallery)
        progress("Learning the parts", 0, 1)
        fitting = job.result()
    scoring = train_scorer(miner, pose_prior, scenes, windows, margins, fitting)

    component = Component(
        class_name=subject.class_name,
        channel_mix=gallery.mix,
        scene=gallery.scene,
        pose_prior=replace(pose_prior, has_twin=has_twin),
        extent=extent,
        template=template,
        parts=fitting.parts,
        verifier=verifier,
        scene_context=scenes.scene_context,
        fitter=fitting.fitter,
        scorer=scoring.scorer,
        pruning_margin=scoring.pruning_margin,
    )
    descriptors = windows.object_descriptors()
    checks = fitting.checks
    errors = _reported_errors(subject, checks.validation, scoring.held_out) if checks else np.empty((2, 0, 0))
    return Trained(
        component, subject, aligned, examples, checks, errors, scoring.held_out, scoring.false_alarms, descriptors
    )


def _reported_errors(subject: Subject, validation: Validation, log_odds: dict[int, float]) -> Floats:
    """Every point of an object that the search would miss counts as `WILD`, and one that no person placed as NaN."""
    objects = validation.tested.objects
    missed = np.array([[log_odds.get(number, 0) < 0] for number in objects.tolist()])
    errors = np.clip(validation.errors, WILD * missed, WILD)
    errors[~subject.manual[objects]] = np.nan
    return np.array([errors * validation.tested.poses.sizes[:, None], errors])


def with_grey(trained: Trained, settings: TrainSettings, progress: Progress) -> Trained:
    """If the component was learnt from red, green and blue: with a grey one, which needs no particular colours."""
    mix = trained.component.channel_mix
    if mix[:, :3].shape != (2, 3) or mix[:, 3:].any():
        return trained
    grey = train_component(replace(trained.subject, in_grey=True), settings, progress)
    grey = articulated(grey, settings, None, progress)
    return replace(trained, component=replace(trained.component, grey=grey.component))


def articulated(trained: Trained, settings: TrainSettings, earlier: Trained | None, progress: Progress) -> Trained:
    """With heat maps of the landmarks, if they need them. Those of an `earlier` training are updated."""
    fitter = trained.component.fitter
    checks = trained.checks
    if checks is None or not isinstance(fitter, LandmarkFitter) or settings.shape == "rigid":
        return trained
    aligned = trained.aligned
    trainer = ArticulationTrainer(
        fitter.landmarks, fitter.constellation, aligned.symmetry, aligned.gallery, trained.examples, settings
    )
    known = earlier.component.fitter if earlier else None
    if earlier and earlier.checks and isinstance(known, LandmarkFitter) and known.articulation is not None:
        articulation = trainer.update(known.articulation, progress)
        validation = earlier.checks.validation
        errors = earlier.errors
        calibrated = known
    elif settings.shape == "articulated" or needs_articulation(checks.validation, fitter.constellation):
        articulation, validation = trainer.train(checks.held_out, checks.validation, progress)
        usual_distance = validation.usual_distance(checks.held_out)
        errors = _reported_errors(trained.subject, validation, trained.log_odds)
        uncertainty = validation.uncertainty(trained.subject.manual)
        calibrated = replace(fitter, uncertainty=uncertainty, usual_distance=usual_distance)
    else:
        return trained
    fitter = replace(calibrated, constellation=fitter.constellation, levels=fitter.levels, articulation=articulation)
    component = replace(trained.component, fitter=fitter)
    return replace(trained, component=component, checks=replace(checks, validation=validation), errors=errors)
