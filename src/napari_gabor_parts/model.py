"""A trained model, and what it can do with an image."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Unpack

import numpy as np

from .appearance.channels import build_pyramid, count_channels, digest_of, halvings
from .arrays import Flags, Floats, Sliceable
from .detection import Detection, Detections, Pose
from .errors import ImageError, LabelsError, SettingsError
from .geometry import Frames
from .io.image_names import PathLike
from .labels import Landmarks
from .options import takes
from .progress import Progress, silent
from .report import TrainingReport
from .rulers import Rulers
from .search.component import Component
from .search.fit.landmarks import LandmarkFitter
from .search.following import follow, start_from
from .search.image import Detector
from .search.maps import PartMaps, choose_levels, context_maps, level_maps
from .search.widening import is_wanted
from .settings import DetectOptions, DetectSettings, TrainSettings
from .storage import fingerprint, read_model, write_model

_UPRIGHT = Pose()


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Finds objects and their landmarks. Made by `train` or `load_model`; safe to share between threads.

    Attributes
    ----------
    landmarks : Landmarks
        Of all the classes. Without names for a model trained on boxes.
    settings : TrainSettings
    report : TrainingReport
    pixel_size : float or None
        Of the training images, in micrometres, if their files said.
    objects_per_image : int
        The most that were labelled in one image.
    training_images : tuple of str
        A hash of each.
    rulers : Rulers
        Those seen in training images that had a scale.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen
    >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
    >>> len(model.landmarks), model.mean_shape.shape
    (12, (12, 2))
    """

    landmarks: Landmarks
    settings: TrainSettings
    report: TrainingReport
    pixel_size: float | None
    objects_per_image: int
    training_images: tuple[str, ...]
    rulers: Rulers
    components: tuple[Component, ...]

    def __repr__(self) -> str:
        return f"<Model of {len(self.landmarks)} landmarks, for objects of about {self.size:.0f} px>"

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes that it tells apart; none if the labels had none."""
        return tuple(dict.fromkeys(each.class_name for each in self.components if each.class_name))

    @property
    def size(self) -> float:
        """The median training object's root-mean-square distance of landmarks from their centre, in pixels.

        With several classes, this and the next two describe the first that has landmarks.
        """
        return self._first.poses.size

    @property
    def mean_shape(self) -> Floats:
        """(L, 2) pixels from the object's centre, at the median size."""
        return self.detector().widened(self._first.fitter.mean, self._first) * self.size

    @property
    def spread(self) -> Floats:
        """(L, 2, 2) covariance of each landmark about `mean_shape`."""
        fitter = self._first.fitter
        spread = fitter.constellation.spread if isinstance(fitter, LandmarkFitter) else np.empty((0, 2, 2))
        return self.detector().widened(spread, self._first) * self.size**2

    @property
    def spare_resolution(self) -> float:
        """How many times an image like those in training can be reduced before detail that is used is lost."""
        return self.detector().largest_reduction

    @cached_property
    def identity(self) -> str:
        """A hash of the model's content."""
        return fingerprint(self)

    def was_trained_on(self, image: Sliceable) -> bool:
        """Whether these very pixels were among the training images. A model of format 1 cannot tell, and says no."""
        return digest_of(image) in self.training_images

    def save(self, path: PathLike) -> None:
        """Write the model to one file, atomically.

        Parameters
        ----------
        path : path
            By custom it ends in ``.gparts``. A file that is already there is replaced.
        """
        write_model(self, Path(path))

    def detector(self, settings: DetectSettings | None = None) -> Detector:
        """The search under some settings, in the steps that a large job shares out."""
        return Detector(self.landmarks, self.components, settings or DetectSettings())

    @takes(DetectSettings)
    def detect(self, image: Sliceable, *, progress: Progress = silent, **options: Unpack[DetectOptions]) -> Detections:
        """Find every object in an image.

        Parameters
        ----------
        image : (rows, cols) or (rows, cols, channels) array
            Of any real type. A large one is searched in tiles, and a lazy one read only as needed.
        progress : callable, optional
            Called with (stage, done, total) for each tile.
        **options

        Returns
        -------
        Detections
            A list of `Detection`, best first; empty when there is none.

        Examples
        --------
        >>> import napari_gabor_parts as gp
        >>> from napari_gabor_parts.samples.synthetic import draw_specimen
        >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
        >>> image, truth = draw_specimen(100, angle=2.0)
        >>> (wing,) = model.detect(image)
        >>> bool(abs(wing.points - truth).max() < 2)
        True
        """
        detector = self.detector(DetectSettings(**options))
        count_channels(image)
        tiles = detector.tiles(image.shape)
        found = []
        for done, tile in enumerate(tiles):
            progress("Searching", done, len(tiles))
            found.append(detector.search_tile(image, tile))
        progress("Searching", len(tiles), len(tiles))
        if len(found) == 1:
            return found[0]
        hypotheses = [one for each in found for one in each.hypotheses]
        return detector.merge_tiles([one for each in found for one in each], hypotheses)

    @takes(DetectSettings)
    def refine(
        self,
        image: Sliceable,
        points: Floats,
        *,
        pinned: Flags | None = None,
        class_name: str | None = None,
        **options: Unpack[DetectOptions],
    ) -> Detection:
        """Place all landmarks of one object, starting from rough ones.

        Parameters
        ----------
        image : array
        points : (L, 2) array
            A hypothesis's points, or at least two rough landmarks with NaN for the others.
        pinned : (L,) bool array, optional
            Points that are right, and stay exactly where they are.
        class_name : str, optional
            By default, whichever class has these landmarks and fits best.
        **options

        Returns
        -------
        Detection
            Whatever its score.

        Examples
        --------
        >>> import numpy as np
        >>> import napari_gabor_parts as gp
        >>> from napari_gabor_parts.samples.synthetic import draw_specimen
        >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
        >>> image, truth = draw_specimen(100)
        >>> clicks = np.full((12, 2), np.nan)
        >>> clicks[[0, 3]] = truth[[0, 3]].round()
        >>> bool(abs(model.refine(image, clicks).points - truth).max() < 2)
        True
        """
        detector = self.detector(DetectSettings(**options))
        points, known = self._checked_points(points, pinned)
        _check_not_empty(image)
        fits = []
        for component in self._of_class(class_name):
            fitter = component.fitter
            columns = detector.columns(component)
            if isinstance(fitter, LandmarkFitter) and known[columns].sum() == known.sum():
                curves = len(fitter.mean) - len(columns)
                own = np.pad(points[columns], [(0, curves), (0, 0)], constant_values=np.nan)
                held = None if pinned is None else np.pad((np.asarray(pinned, bool) & known)[columns], (0, curves))
                handed = not component.poses.symmetric and detector.settings.mirror != "never"
                frames = fitter.constellation.frames_of(own, np.array([False, True][: 1 + handed]))
                fits.append((start_from(detector.around(component, image, frames), fitter, frames, own, held), held))
        if not fits:
            raise LabelsError("No class of the model has all of these landmarks.")
        return detector.finish(*max(fits, key=lambda fit: fit[0].log_odds))

    @takes(DetectSettings)
    def follow(self, image: Sliceable, previous: Detection, **options: Unpack[DetectOptions]) -> Detection | None:
        """Find again, close to where it was, the object detected in the previous frame.

        Parameters
        ----------
        image : array
        previous : Detection
        **options

        Returns
        -------
        Detection or None
            None if the object is lost. One that has moved little and still shows clearly keeps its score.

        Examples
        --------
        >>> import numpy as np
        >>> import napari_gabor_parts as gp
        >>> from napari_gabor_parts.samples.synthetic import draw_specimen
        >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
        >>> image, _ = draw_specimen(100)
        >>> (wing,) = model.detect(image)
        >>> moved = model.follow(np.roll(image, 5, axis=1), wing)
        >>> round(float((moved.points - wing.points)[:, 1].mean()))
        5
        """
        detector = self.detector(DetectSettings(**options))
        _check_not_empty(image)
        component, frame = detector.place(previous)
        found = follow(detector.around(component, image, frame), frame, detector.narrowed(previous, component))
        return detector.finish(found) if is_wanted(found, detector.settings) else None

    def likelihood_maps(
        self, image: Sliceable, pose: Pose = _UPRIGHT, *, confidence: bool = False, class_name: str | None = None
    ) -> PartMaps:
        """How much each place in the image looks like each landmark of an object in `pose`.

        For an articulated object they are the maps of its wide search, around each one that is found.

        Parameters
        ----------
        image : array
        pose : Pose, optional
            That of a detection; by default, that of the typical training object.
        confidence : bool, optional
            Make each value the share of true landmarks that look less likely than that place.
        class_name : str, optional
            By default, the first class that has landmarks.

        Returns
        -------
        PartMaps
            One map for each landmark of the class and each point of its curves or, for boxes, each automatic part.

        Examples
        --------
        >>> import napari_gabor_parts as gp
        >>> from napari_gabor_parts.samples.synthetic import draw_specimen
        >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
        >>> model.likelihood_maps(draw_specimen(100)[0]).candidates(3).shape
        (12, 3, 2)
        """
        count_channels(image)
        if not 0 < pose.scale < math.inf:
            raise SettingsError(f"A pose's scale must be above 0, not {pose.scale!r}.")
        component = self._first if class_name is None else self._of_class(class_name)[0]
        fitter = component.fitter
        size = component.poses.size * pose.scale
        levels = choose_levels(fitter.levels or [component.parts.level], math.prod(image.shape[:2]), size)
        if not levels or not math.prod(image.shape):
            raise ImageError(f"Cannot make likelihood maps of an image of shape {image.shape}. Use a part of it.")
        pyramid = build_pyramid(image, component.channel_mix, reduction=halvings(size / levels[-1].size / 2))
        maps = level_maps(levels, pyramid, Frames.turned(pose.angle, size, pose.mirrored).axes[0], confidence)
        if confidence or not isinstance(fitter, LandmarkFitter) or fitter.articulation is None:
            return maps
        found = [one for one in self.detect(image, zoom=pose.scale) if one.class_name == component.class_name]
        frames = Frames.join(self.detector().place(one)[1] for one in found)
        return context_maps(maps, fitter.articulation, pyramid, frames) if found else maps

    @cached_property
    def _first(self) -> Component:
        return max(self.components, key=lambda each: isinstance(each.fitter, LandmarkFitter))

    def _of_class(self, name: str | None) -> list[Component]:
        if own := [each for each in self.components if name in (None, each.class_name)]:
            return own
        raise SettingsError(f"The model has no class {name!r}. Its classes are: {', '.join(self.classes) or 'none'}.")

    def _checked_points(self, points: Floats, pinned: Flags | None) -> tuple[Floats, Flags]:
        points = np.array(points, dtype=float)
        if points.shape != (len(self.landmarks), 2):
            raise LabelsError(f"Expected points of shape ({len(self.landmarks)}, 2), not {points.shape}.")
        known = np.all(np.isfinite(points), axis=1)
        points[~known] = np.nan
        if pinned is not None and np.shape(pinned) != known.shape:
            raise LabelsError(f"`pinned` needs a true or false for each of {len(known)} landmarks, not {pinned!r}.")
        if len(np.unique(points[known], axis=0)) < 2:
            raise LabelsError("At least two landmarks, in different places, are needed to place the rest.")
        return points, known


def load_model(path: PathLike) -> Model:
    """Read a model written by `Model.save`, by this release or an earlier one.

    Parameters
    ----------
    path : path

    Returns
    -------
    Model

    Raises
    ------
    GaborPartsError
        If the file is missing, damaged, or from a newer release.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen
    >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
    >>> model.save("wings.gparts")
    >>> gp.load_model("wings.gparts").identity == model.identity
    True
    """
    return Model(**read_model(Path(path)))


def _check_not_empty(image: Sliceable) -> None:
    count_channels(image)
    if not math.prod(image.shape):
        raise ImageError(f"The image is empty: its shape is {image.shape}.")
