"""Retraining quickly after a few more labels, by building on the last training."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..appearance.channels import digest_of
from ..appearance.pyramid import Pyramid
from ..arrays import Flags
from ..labels import Landmarks
from ..model import Model
from ..progress import Progress, silent
from ..search.cascade import Cascade
from ..search.component import Component
from ..search.fit.landmarks import LandmarkFitter
from ..settings import DetectSettings, TrainSettings
from ..shape.alignment import find_mirrored
from .component import Trained
from .examples import Examples
from .fitting import Checks
from .gallery import Gallery
from .levels import LevelSampler
from .part_models import copies_for, fit_parts
from .parts import landmark_poses
from .pictures import Picture, Subject
from .validation import is_doubtful

# Once this share of the images is new or changed, everything is trained afresh.
_MOST_CHANGED = 0.2
# In log odds.
_WELL_FOUND = 1.0


class TrainingCache:
    """Pass the same one to `train` again and again, and a few more labels take a fraction of the time.

    While under a fifth of the images of a rigid object is new and the model already finds the objects in those,
    only the landmarks' appearance and the shape prior are updated; the search and the report stay as they were.
    While most images are the same, the wide search of an articulated object goes on learning from where it was,
    and keeps its reported errors. The model is then close to, but not the same as, one trained without a cache,
    and it reads no rulers. Use a cache from one thread at a time.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen
    >>> images, points = zip(*(draw_specimen(seed) for seed in range(7)))
    >>> cache = gp.TrainingCache()
    >>> first = gp.train(images[:6], points[:6], cache=cache)
    >>> gp.train(images, points, cache=cache).report is first.report
    True
    """

    def __init__(self) -> None:
        self._model: Model | None = None
        self._trained: list[Trained] = []
        self._keys: list[Hashable] = []

    def keep(self, model: Model, trained: list[Trained]) -> None:
        self._model = model
        self._trained = trained
        self._keys = _keys(trained[0].subject.pictures)
        for each in trained:
            each.aligned.gallery.release()

    def earlier(self, trained: Trained, settings: TrainSettings) -> Trained | None:
        """The last training's component for the same class, points and channels, if it knew most of these images."""
        if self._model is None or self._model.settings != settings:
            return None
        digests = trained.aligned.gallery.digests
        alike = [
            each
            for each in self._trained
            if _outline(each) == _outline(trained) and np.isin(digests, each.aligned.gallery.digests).mean() > 0.5
        ]
        return alike[0] if len(alike) == 1 else None

    def update(
        self, subjects: list[Subject], landmarks: Landmarks, settings: TrainSettings, progress: Progress
    ) -> Model | None:
        """The last full training's model brought up to date, or None if that would not do."""
        model = self._model
        if model is None or (model.landmarks, model.settings) != (landmarks, settings) or landmarks.curves:
            return None
        basis = self._trained[0]
        fitter = basis.component.fitter
        if not (len(subjects) == len(self._trained) == 1 and subjects[0].class_name == basis.subject.class_name):
            return None
        if basis.checks is None or not isinstance(fitter, LandmarkFitter) or fitter.articulation is not None:
            return None
        pictures = subjects[0].pictures
        keys = _keys(pictures)
        before = set(self._keys)
        new = [picture for picture, key in zip(pictures, keys, strict=True) if key not in before]
        gone = before.difference(keys)
        if max(len(new), len(gone)) > _MOST_CHANGED * len(self._keys) or _outdates(model, pictures, new):
            return None
        kept = np.array([key not in gone for key in self._keys])[basis.examples.pictures]
        return _extend(model, basis, basis.checks, fitter, kept, new, progress)


def _outdates(model: Model, pictures: list[Picture], new: list[Picture]) -> bool:
    """Whether a suspect label may have been mended, or a new picture is more crowded than any before."""
    unchanged = {picture.name for picture in pictures} - {picture.name for picture in new}
    mended = any(suspect.image not in unchanged for suspect in model.report.suspects)
    return mended or any(len(picture.points) > model.objects_per_image for picture in new)


def _outline(trained: Trained) -> Hashable:
    component = trained.component
    return component.class_name, trained.subject.landmarks, component.channel_mix.shape, component.pose_prior.symmetric


def _keys(pictures: list[Picture]) -> list[Hashable]:
    """What tells that a picture has changed, decoding as few files as can be."""
    # One picture's pixels are part of every key, since another channel or plane of the same files may be read.
    first = digest_of(pictures[0].load())
    return [(picture.name, picture.points.tobytes(), _stamp(picture), first) for picture in pictures]


def _stamp(picture: Picture) -> Hashable:
    if picture.source is None or not picture.source.path.is_file():
        return digest_of(picture.load())
    status = picture.source.path.stat()
    return status.st_size, status.st_mtime_ns


def _extend(
    model: Model,
    basis: Trained,
    checks: Checks,
    fitter: LandmarkFitter,
    kept: Flags,
    new: list[Picture],
    progress: Progress,
) -> Model | None:
    """Refit to the `kept` examples and those of the `new` pictures, unless one of those surprises the model."""
    prior = fitter.constellation
    samplers = [LevelSampler(level.size, model.settings) for level in fitter.levels]
    shapes = [basis.examples.shapes[kept]]
    count = basis.examples[kept].count
    digests = set(model.training_images)
    for done, picture in enumerate(new):
        progress("Sampling the parts", done, len(new))
        poses = prior.poses_of(picture.points, find_mirrored(prior.mean, picture.points, prior.weights))
        gallery = Gallery([picture], poses.sizes.min(keepdims=True), basis.component.channel_mix, {}, silent)
        first = np.zeros(len(poses), np.intp)
        examples = Examples(first, first, np.arange(len(poses)), picture.points, poses)
        if _is_surprising(model, basis.component, gallery[0], examples):
            return None
        examples = examples.with_mirror_images(basis.aligned.symmetry)
        for parts, known in zip(landmark_poses(prior, examples), np.isfinite(examples.points[..., 0]), strict=True):
            for sampler in samplers:
                sampler.add(gallery[0], parts, known, held=False)
        shapes.append(examples.shapes)
        count += len(poses)
        digests.update(gallery.digests)
    columns = np.repeat(kept, copies_for(model.settings))
    levels = tuple(
        replace(level, parts=fit_parts(model.settings, sampler.added_to(samples, columns), [])[0])
        for level, sampler, samples in zip(fitter.levels, samplers, checks.samples, strict=True)
    )
    fitter = replace(fitter, constellation=prior.refitted(np.concatenate(shapes), count), levels=levels)
    return replace(model, training_images=tuple(sorted(digests)), components=(replace(basis.component, fitter=fitter),))


def _is_surprising(model: Model, component: Component, pyramid: Pyramid, examples: Examples) -> bool:
    """Whether the search has something to learn from these examples, or their labels need checking."""
    cascade = Cascade(component, pyramid, DetectSettings())
    poses = examples.poses
    if (cascade.verify(poses).log_odds < _WELL_FOUND).any():
        return True
    found = [cascade.fit(poses[at]).points for at in range(len(poses))]
    errors = np.linalg.norm(found - examples.points, axis=-1) / poses.sizes[:, None]
    return bool(is_doubtful(errors, model.report.errors_percent / 100).any())
