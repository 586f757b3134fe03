"""The first stage of training: from images to aligned examples, whether they carry landmarks or boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..errors import LabelsError
from ..geometry import MINIMUM_POINTS, Poses, fit_transform
from ..progress import Progress
from ..search.verify import WindowDescriptor
from ..settings import TrainSettings, Transform
from ..shape.alignment import align
from ..shape.correspondence import correspond
from ..shape.symmetry import Symmetry
from .boxes import box_poses, congeal, grid_parts, mean_corners
from .colour import GREY, learn_mix
from .examples import Examples, group_objects
from .gallery import Gallery, read_images
from .limbs import find_limbs
from .mirroring import box_reflection, box_symmetry, find_symmetry, is_isotropic
from .screening import Slip, find_misnamed, find_slips
from .subjects import Subject, check_not_blank
from .verifier import plan_descriptor


@dataclass(frozen=True, eq=False)
class Aligned:
    """The labelled objects in one object space. For boxes, the landmarks are the corners of the object's own box."""

    labelled: Examples
    gallery: Gallery
    mean: Floats  # (L, 2)
    weights: Floats  # (L,) of each landmark in fitting a pose
    descriptor: WindowDescriptor
    symmetry: Symmetry | None
    slips: Sequence[Slip] = ()  # labelling errors, which are left out of the examples
    limbs: Sequence[Slip] = ()  # points that lie as far from their usual positions, but which the images confirm


def align_landmarks(subject: Subject, settings: TrainSettings, progress: Progress) -> Aligned:
    points = correspond(subject.points, subject.landmarks)
    named = len(subject.landmarks)
    slips = find_slips(points[:, :named])
    trusted = _without(points, slips)
    alignment = align(trusted)
    mean = alignment.mean
    _check_transform(settings.transform, mean)
    examples, gallery = _read(subject, trusted, alignment.poses, settings, progress)
    limbs = find_limbs(slips, points, mean, examples, gallery)
    slips = [slip for slip in slips if slip not in limbs]
    examples = replace(examples, points=_without(points, slips))
    slips += find_misnamed(examples.points[:, :named], mean[:named])

    descriptor = plan_descriptor(mean, settings, in_colour=len(gallery.mix) > 1)
    symmetry = find_symmetry(subject.landmarks, alignment, descriptor, gallery, examples)
    if symmetry is not None and (flipped := examples.poses.mirrored).any():
        paired = tuple(np.flatnonzero(symmetry.partners[:named] != np.arange(named)).tolist())
        swapped = np.flatnonzero(flipped).tolist() if paired else []
        slips += [Slip(index, paired, "seem to have left and right swapped") for index in swapped]
        points = np.where(flipped[:, None, None], examples.points[:, symmetry.partners], examples.points)
        poses = Poses.of(fit_transform("similarity", mean, points, alignment.weights))
        examples = replace(examples, points=points, poses=poses)
    return Aligned(examples, gallery, mean, alignment.weights, descriptor, symmetry, slips, limbs)


def align_boxes(subject: Subject, settings: TrainSettings, progress: Progress) -> Aligned:
    boxes = subject.points
    poses = box_poses(boxes)
    corners = mean_corners(boxes, poses)
    examples, gallery = _read(subject, poses.place(grid_parts(corners)), poses, settings, progress)
    descriptor = plan_descriptor(corners, settings, in_colour=len(gallery.mix) > 1)
    if is_isotropic(corners, descriptor, gallery, examples):
        examples = replace(examples, points=poses.place(corners), isotropic=True)
        return Aligned(examples, gallery, corners, np.ones(4), descriptor, box_reflection(corners))
    if settings.box_parts == "auto":
        poses = congeal(descriptor, gallery, examples, progress)
        corners = mean_corners(boxes, poses)
        descriptor = plan_descriptor(corners, settings, in_colour=len(gallery.mix) > 1)
    symmetry = box_symmetry(corners, descriptor, gallery, replace(examples, poses=poses))
    if symmetry is not None or poses.mirrored.mean() > 0.5:
        poses = poses.then(Poses.turned(0.0, 1.0, poses.mirrored | (symmetry is None)))
    examples = replace(examples, points=poses.place(corners), poses=poses)
    return Aligned(examples, gallery, corners, np.ones(4), descriptor, symmetry)


def _without(points: Floats, slips: list[Slip]) -> Floats:
    trusted = points.copy()
    for slip in slips:
        trusted[slip.example, slip.landmarks] = np.nan
    return trusted


def _read(
    subject: Subject, points: Floats, poses: Poses, settings: TrainSettings, progress: Progress
) -> tuple[Examples, Gallery]:
    """Read the images, in the mix of channels that shows these objects best in up to ten of them."""
    images = subject.images
    owners = np.repeat(np.arange(len(images)), [len(image.points) for image in images])
    examples = Examples(owners, group_objects(owners, poses), np.arange(len(points)), points, poses)
    decoded = read_images(images, examples.some_images(most=10).tolist())
    check_not_blank(decoded.values())
    # The papers' part models describe one channel.
    mix = GREY if subject.in_grey else learn_mix(decoded, examples)[: 2 if settings.parts == "gaussian" else 1]
    smallest = np.array([sizes.min(initial=np.median(poses.sizes)) for sizes in subject.split(poses.sizes)])
    gallery = Gallery(images, smallest, mix, decoded, progress)
    # Copies of one image, as when it is digitised twice, must be held out together.
    distinct = np.unique(gallery.digests, return_inverse=True)[1]
    return replace(examples, groups=group_objects(distinct[owners], poses)), gallery


def _check_transform(transform: Transform, mean: Floats) -> None:
    needed = MINIMUM_POINTS[transform]
    if len(mean) < needed:
        raise LabelsError(
            f"The transform {transform!r} needs {needed} landmarks, and there are {len(mean)}. Use 'similarity'."
        )
    # A projective transform needs four points of which no three are in line: any one may be taken away.
    subsets = [np.delete(mean, index, axis=0) for index in range(len(mean))] if needed == 4 else [mean]
    if needed > 2 and min(np.linalg.eigvalsh(np.cov(subset.T))[0] for subset in subsets) < 0.03**2:
        raise LabelsError(
            f"The landmarks are collinear, or too nearly so for the transform {transform!r}. Use 'similarity'."
        )
