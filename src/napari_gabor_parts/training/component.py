"""Training one component, stage by stage."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..progress import Progress
from ..search.component import Component
from ..search.fit.landmarks import LandmarkFitter
from ..search.propose.grids import pose_grids
from ..settings import DetectSettings, TrainSettings
from ..shape.constellation import Constellation
from ..shape.extent import Extent
from ..shape.poses import PosePrior
from .aligning import Aligned, align_boxes, align_landmarks
from .articulation import ArticulationTrainer, is_worth_keeping, needs_context
from .background import in_background
from .examples import Examples
from .fitting import Checks, train_box, train_landmarks
from .mining import Miner
from .pictures import Subject
from .scenes import Scenes
from .scorer import train_scorer
from .template import train_template
from .validation import WILD
from .verifier import train_verifier

# While labelling, a wide search that did not help is tried again once the labels have grown by this factor.
_RETRY_GROWTH = 1.5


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
    false_alarms : int
        The wrong poses that then pass for objects.
    looks : dict of int to (D,) array
        How each differs from a wrong pose.
    rejected_with : int
        The number of objects with which a wide search was tried and did not help, or 0.
    """

    component: Component
    subject: Subject
    aligned: Aligned
    examples: Examples
    checks: Checks | None
    log_odds: dict[int, float]
    false_alarms: int
    looks: dict[int, Floats]
    rejected_with: int = 0

    @property
    def digests(self) -> list[str]:
        return self.aligned.gallery.digests

    @property
    def loss(self) -> float:
        """The held-out error in sizes, with each missed object and each false alarm counted as wild."""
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
    crowded = any(len(picture.points) + len(picture.other_views) > 1 for picture in subject.pictures)
    symmetric = aligned.symmetry is not None
    well_marked = labelled.well_marked().poses
    pose_prior = PosePrior.fit(well_marked, symmetric=symmetric, isotropic=labelled.isotropic, crowded=crowded)
    on_curves = sum(curve.count for curve in subject.landmarks.curves)
    constellation = Constellation.fit(
        settings.transform, aligned.mean, aligned.weights, examples.shapes, len(labelled), on_curves
    )
    extent = Extent.around(constellation.mean)

    train_fitter = train_box if subject.is_of_boxes else partial(train_landmarks, subject.landmarks, pose_prior.size)
    with in_background(partial(train_fitter, constellation, gallery, examples, settings)) as job:
        template = train_template(constellation.mean, extent, gallery, examples, settings)
        miner = Miner(template, aligned.descriptor, extent, gallery, examples)
        grids = pose_grids(pose_prior, DetectSettings())
        # No landmarks will expose a wrong box, so its verifier must have met every kind of wrong pose.
        windows = miner.mine(grids.possible if subject.is_of_boxes else grids.likely, grids.possible, progress)
        verifier, margins = train_verifier(aligned.descriptor, windows)
        scenes = Scenes.around(examples, extent, gallery)
        progress("Learning the parts", 0, 1)
        fitting = job.result()
    scoring = train_scorer(miner, pose_prior, scenes, windows, margins, fitting)

    component = Component(
        class_name=subject.class_name,
        channel_mix=gallery.mix,
        scene=gallery.scene,
        pose_prior=pose_prior,
        extent=extent,
        template=template,
        parts=fitting.parts,
        verifier=verifier,
        scene_context=scenes.scene_context,
        fitter=fitting.fitter,
        scorer=scoring.scorer,
        pruning_margin=scoring.pruning_margin,
    )
    looks = windows.looks_of_objects()
    return Trained(component, subject, aligned, examples, fitting.checks, scoring.held_out, scoring.false_alarms, looks)


def articulated(trained: Trained, settings: TrainSettings, earlier: Trained | None, progress: Progress) -> Trained:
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
    known = earlier.component.fitter if earlier else None
    if earlier and earlier.checks and isinstance(known, LandmarkFitter) and known.articulation is not None:
        checks = replace(checks, validation=earlier.checks.validation)
        articulation = trainer.update(known.articulation, progress)
        fitter = replace(
            fitter, articulation=articulation, uncertainty=known.uncertainty, usual_distance=known.usual_distance
        )
    elif earlier and trained.examples.count < _RETRY_GROWTH * earlier.rejected_with:
        return replace(trained, rejected_with=earlier.rejected_with)
    elif forced or needs_context(checks.validation, fitter.constellation):
        articulation, validation = trainer.train(checks.held_out, checks.validation, progress)
        if not (forced or is_worth_keeping(validation, checks.validation)):
            return replace(trained, rejected_with=trained.examples.count)
        checks = replace(checks, validation=validation)
        usual = validation.usual_distance(checks.held_out)
        fitter = replace(fitter, articulation=articulation, uncertainty=validation.uncertainty(), usual_distance=usual)
    return replace(trained, component=replace(trained.component, fitter=fitter), checks=checks)
