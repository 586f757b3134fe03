"""Training: from labels to a model, with a component for each class and view."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Unpack

import numpy as np
from threadpoolctl import ThreadpoolController

from ..arrays import Floats, Pixels
from ..errors import ImageError, LabelsError
from ..io.images import image_info, read_image
from ..labels import ImageRef, Labels, Landmarks
from ..model import Model
from ..options import takes
from ..progress import Progress, silent
from ..report import TrainingReport
from ..rulers import Rulers, learn_rulers
from ..rulers.tables import scales_in
from ..settings import TrainOptions, TrainSettings
from .cache import TrainingCache
from .chain.component import TrainedChain, bending_of, layout_to_try, train_chain
from .component import Trained, articulated, with_grey
from .dense_curves import with_curve_refiners
from .reporting import report_on
from .subjects import Subject, TrainingImage, subject_from_arrays, subjects_from_labels
from .views import train_views

_BLAS = ThreadpoolController()
# Articulation seldom brings the loss of a rigid component down to this share.
_BEYOND_ARTICULATION = 0.5


@takes(TrainSettings)
def train(
    labels: Labels | Sequence[Pixels],
    points: Sequence[Floats] | None = None,
    *,
    names: Sequence[str] | None = None,
    load: Callable[[ImageRef], Pixels] | None = None,
    cache: TrainingCache | None = None,
    progress: Progress = silent,
    **options: Unpack[TrainOptions],
) -> Model:
    """Learn objects and their landmarks from two or more labelled ones; 5 to 20 images are usual.

    Parameters
    ----------
    labels : Labels, or a sequence of (rows, cols) or (rows, cols, channels) arrays
    points : sequence of (L, 2) or (n, L, 2) arrays, optional
        With arrays as images: the row and column of each landmark in each, NaN where missing.
    names : sequence of str, optional
        With arrays as images: the landmarks' names.
    load : callable, optional
        Gives the pixels of an `ImageRef`, in place of `read_image` with the `channel` and `plane` options.
    cache : TrainingCache, optional
        Keep one between trainings, and a few more labels update the last model in place of a full training.
    progress : callable, optional
        Called with (stage, done, total). It cancels training by raising.
    **options

    Returns
    -------
    Model
        Without a cache, the same labels and options give the same model.

    References
    ----------
    Kamarainen, J.-K. et al. (2007). Object localisation using generative probability model for spatial
    constellation and local image features. ICCV Workshop on Non-Rigid Registration and Tracking Through Learning.

    Riabchenko, E. and Kamarainen, J.-K. (2015). Generative part-based Gabor object detector. Pattern
    Recognition Letters.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen
    >>> images, points = zip(*(draw_specimen(seed) for seed in range(5)))
    >>> gp.train(images, points).report.summary
    'Learnt as a rigid object, whose points stay near their usual places.'
    """
    settings = TrainSettings(**options)
    load = load or partial(read_image, channel=settings.channel, plane=settings.plane)
    if isinstance(labels, Labels):
        subjects, warnings = subjects_from_labels(labels, load, settings.use_predicted)
        landmarks = labels.landmarks
    elif points is None:
        raise LabelsError("Train on Labels, as from read_labels, or on images together with their points.")
    else:
        subjects = [subject_from_arrays(labels, points, names)]
        warnings = []
        landmarks = subjects[0].landmarks
    # The matrices are small: BLAS's own threads only get in each other's way.
    with _BLAS.limit(limits=1, user_api="blas"):
        trained = [each for subject in subjects for each in _train_class(subject, settings, cache, progress)]
        # Reading rulers is slow, and is no help while labelling.
        rulers = _rulers(labels, load, progress) if isinstance(labels, Labels) and cache is None else Rulers()
    report = report_on(trained, landmarks, warnings)
    model = _assemble(trained, subjects, landmarks, settings, report, rulers)
    if isinstance(labels, Labels):
        with _BLAS.limit(limits=1, user_api="blas"):
            model = with_curve_refiners(model, labels, load)
    if cache is not None:
        cache.keep([each for each in trained if isinstance(each, Trained)], settings)
    return model


def _train_class(
    subject: Subject, settings: TrainSettings, cache: TrainingCache | None, progress: Progress
) -> Sequence[Trained | TrainedChain]:
    """A chain, or components that have a pose as a whole: whichever loses less on held-out labels."""
    layout = layout_to_try(subject, settings)
    chain = train_chain(subject, layout, progress) if layout else None
    # No other kind is tried if a chain beats the mean shape in its true pose, or if most bodies are
    # untraced, since the other kinds would learn those as background.
    if chain and (settings.shape == "chain" or chain.loss < bending_of(subject) or chain.is_mostly_untraced):
        return [chain]
    wholes = train_views(subject, settings, progress)
    if chain and chain.loss < _BEYOND_ARTICULATION * np.mean([each.loss for each in wholes]):
        return [chain]
    wholes = [
        articulated(each, settings, cache.earlier(each, settings) if cache else None, progress) for each in wholes
    ]
    if chain and chain.loss < np.mean([each.loss for each in wholes]):
        return [chain]
    return wholes if cache else [with_grey(each, settings, progress) for each in wholes]


def _assemble(
    trained: list[Trained | TrainedChain],
    subjects: list[Subject],
    landmarks: Landmarks,
    settings: TrainSettings,
    report: TrainingReport,
    rulers: Rulers,
) -> Model:
    images = subjects[0].images
    return Model(
        landmarks=landmarks,
        settings=settings,
        report=report,
        pixel_size=_common_pixel_size(images[:: math.ceil(len(images) / 10)]),
        objects_per_image=max(len(image.points) + len(image.other_classes) for image in images),
        training_images=tuple(sorted({digest for each in trained for digest in each.digests})),
        rulers=rulers,
        components=tuple(each.component for each in trained),
    )


def _rulers(labels: Labels, load: Callable[[ImageRef], Pixels], progress: Progress) -> Rulers:
    """The rulers in the images that have a scale, unless their files state one by themselves."""
    known = {image: scale for image, scale in scales_in(labels).items() if not _pixel_size(image)}
    objects = labels.by_image()
    return learn_rulers(known, locate=lambda image, _: objects.get(image, ()), load=load, progress=progress)


def _common_pixel_size(images: list[TrainingImage]) -> float | None:
    """The files' pixel size, if they all state about the same."""
    sizes = [size for image in images if image.source and (size := _pixel_size(image.source))]
    return float(np.median(sizes)) if len(sizes) == len(images) and max(sizes) < 1.05 * min(sizes) else None


def _pixel_size(image: ImageRef) -> float | None:
    # Pixels given by `load` need have no file behind them.
    with suppress(ImageError):
        return image_info(image.path).pixel_size
    return None
