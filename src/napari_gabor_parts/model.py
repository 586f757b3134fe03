"""A trained model, and what it can do with an image."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Unpack

from .appearance.channels import count_channels, digest_of
from .arrays import Flags, Floats, Sliceable
from .detection import Detection, Detections, Pose
from .io.image_names import PathLike
from .labels import Landmarks, Trace
from .options import takes
from .progress import Progress, silent
from .report import TrainingReport
from .rulers import Rulers
from .search.chain.component import Chain
from .search.component import Component
from .search.dense_curves import CurveRefiner
from .search.finder import checked_start
from .search.image import Detector
from .search.maps import PartMaps, likelihood_maps
from .search.subsets import Subset
from .settings import DetectOptions, DetectSettings, TrainSettings
from .storage.records import fingerprint, read_model, write_model

_UPRIGHT = Pose()


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Finds objects and their landmarks. Made by `train` or `load_model`; safe to share between threads.

    Attributes
    ----------
    landmarks : Landmarks
        Those of all the classes. A model trained on boxes has none.
    settings : TrainSettings
    report : TrainingReport
    pixel_size : float or None
        Of the training images, in micrometres, if their files said.
    objects_per_image : int
        The largest number that were labelled in one image.
    training_images : tuple of str
        A hash of each.
    rulers : Rulers
        Those seen in training images that had a scale.
    curve_refiners : tuple of CurveRefiner
        Each moves the points of one found curve onto its edge or ridge.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen
    >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
    >>> image, truth = draw_specimen(100, angle=2.0)
    >>> (wing,) = model.detect(image)
    >>> bool(abs(wing.points - truth).max() < 2)
    True

    Two rough clicks are enough to place all the landmarks:

    >>> clicks = np.full((12, 2), np.nan)
    >>> clicks[[0, 3]] = truth[[0, 3]].round()
    >>> bool(abs(model.refine(image, clicks).points - truth).max() < 2)
    True

    In the next frame of a film, the object is followed from where it was:

    >>> moved = model.follow(np.roll(image, 5, axis=1), wing)
    >>> round(float((moved.points - wing.points)[:, 1].mean()))
    5
    >>> model.likelihood_maps(image, wing.pose).candidates(3).shape
    (12, 3, 2)
    """

    landmarks: Landmarks
    settings: TrainSettings
    report: TrainingReport
    pixel_size: float | None
    objects_per_image: int
    training_images: tuple[str, ...]
    rulers: Rulers
    components: tuple[Component | Chain, ...]
    curve_refiners: tuple[CurveRefiner, ...] = ()

    def __repr__(self) -> str:
        return f"<Model of {len(self.landmarks)} landmarks, for objects of about {self.size:.0f} px>"

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes that it tells apart; none if the labels had none."""
        return tuple(dict.fromkeys(component.class_name for component in self.components if component.class_name))

    @property
    def is_grey(self) -> bool:
        """Whether it was trained on one channel. It then searches the mean of an image's colours or channels."""
        return bool(self._first.channel_mix.shape[1] == 1)

    @property
    def size(self) -> float:
        """The median training object's root-mean-square distance of landmarks from their centre, in pixels.

        With several classes, this and the next two describe the first that has landmarks.
        """
        return self._first.size

    @property
    def mean_shape(self) -> Floats:
        """(L, 2) pixels from the object's centre, at the median size."""
        return Subset(self.landmarks, self._first.landmarks).padded(self._first.mean) * self.size

    @property
    def spread(self) -> Floats:
        """(L, 2, 2) covariance of each landmark about `mean_shape`."""
        return Subset(self.landmarks, self._first.landmarks).padded(self._first.spread) * self.size**2

    @property
    def spare_resolution(self) -> float:
        """How many times an image like those in training can be reduced before detail that is used is lost."""
        return self.detector().largest_reduction

    @cached_property
    def identity(self) -> str:
        """A hash of the model's content."""
        return fingerprint(self)

    def was_trained_on(self, image: Sliceable) -> bool:
        """Whether exactly these pixels were a training image. Always false for a model of format 1."""
        count_channels(image)
        return digest_of(image) in self.training_images

    def save(self, path: PathLike) -> None:
        """Write the model to one file, atomically.

        Parameters
        ----------
        path : path
            By convention it ends in ``.gparts``. A file that is already there is replaced.
        """
        write_model(self, Path(path))

    def detector(self, settings: DetectSettings | None = None) -> Detector:
        """The search with these settings, whose steps a large job can give to different workers."""
        return Detector(self.landmarks, self.components, settings or DetectSettings(), self.curve_refiners)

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
        """
        return self.detector(DetectSettings(**options)).search(image, progress)

    @takes(DetectSettings)
    def refine(
        self,
        image: Sliceable,
        points: Floats,
        *,
        pinned: Flags | None = None,
        traces: Mapping[str, Trace] | None = None,
        class_name: str | None = None,
        **options: Unpack[DetectOptions],
    ) -> Detection:
        """Place all landmarks and curves of one object, starting from rough ones.

        Parameters
        ----------
        image : array
        points : (L, 2) array
            A hypothesis's points, or at least two rough landmarks with NaN for the others.
        pinned : (L,) bool array, optional
            Points that are right, and stay exactly where they are.
        traces : mapping of str to Trace, optional
            Rough traces of its curves, in either direction and from any start. With one, no landmark is needed.
        class_name : str, optional
            By default, whichever class has these landmarks and fits best.
        **options

        Returns
        -------
        Detection
            Whatever its score.
        """
        detector = self.detector(DetectSettings(**options)).of_class(class_name)
        return detector.fit_from(image, checked_start(self.landmarks, points, pinned, traces or {}))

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
        """
        return self.detector(DetectSettings(**options)).follow(image, previous)

    def likelihood_maps(
        self, image: Sliceable, pose: Pose = _UPRIGHT, *, confidence: bool = False, class_name: str | None = None
    ) -> PartMaps:
        """The likelihood of each landmark at each position in the image, for an object in `pose`.

        If the class has several components, the maps are those of the one that finds the best object.
        For an articulated class they are its heat maps, around each object that is found.

        Parameters
        ----------
        image : array
        pose : Pose, optional
            That of a detection; by default, that of the typical training object.
        confidence : bool, optional
            Replace each value by the share of true landmarks that have a lower likelihood.
        class_name : str, optional
            By default, the first class that has landmarks.

        Returns
        -------
        PartMaps
            One map for each landmark of the class and each point of its curves or, for boxes, each automatic part.
        """
        detector = self.detector().of_class(self._first.class_name if class_name is None else class_name)
        return likelihood_maps(detector, image, pose, confidence)

    @cached_property
    def _first(self) -> Component | Chain:
        return max(self.components, key=lambda component: len(component.mean) > 0)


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
    return read_model(Path(path), Model)
