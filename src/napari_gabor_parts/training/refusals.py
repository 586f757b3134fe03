"""Labels that cannot be trained on, and what to tell the user about each kind."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..arrays import Flags, Pixels
from ..curves import point_names
from ..errors import ImageError, LabelsError, Remedy
from ..geometry import size_of
from ..labels import Landmarks
from .pictures import Subject

MOST_LANDMARKS = 500
_SMALLEST_SIZE = 2.0
_OTHER_CHANNEL = Remedy("channel", "If the objects show in another channel, choose it with {}.")


def check_names(landmarks: Landmarks) -> None:
    if (count := len(point_names(landmarks))) > MOST_LANDMARKS:
        raise LabelsError(f"There are {count} landmarks and curve points, and a model holds at most {MOST_LANDMARKS}.")
    if repeated := [name for name in landmarks.names if landmarks.names.count(name) > 1]:
        raise LabelsError(f"Two landmarks are named {repeated[0]!r}. Give each its own name.")


def check_all_used(declared: Landmarks, used: Landmarks) -> None:
    """With one class, a name that nothing uses is a slip. A curve that is yet to be traced is not."""
    if unused := [name for name in declared.names if name not in used.names]:
        raise _unlabelled(unused)


def check_not_blank(images: Iterable[Pixels]) -> None:
    if all((image == image[0, 0]).all() for image in images):
        raise ImageError("The labelled pictures are blank, so there is nothing to learn.", _OTHER_CHANNEL)


def _unlabelled(names: Sequence[str]) -> LabelsError:
    listed = ", ".join(map(repr, dict.fromkeys(names)))
    return LabelsError(f"No object with 2 or more points has {listed}. Label it at least once, or remove the name.")


def checked(subject: Subject) -> Subject:
    names = point_names(subject.landmarks)
    objects = subject.objects
    if len(names) == 1:
        raise LabelsError(
            f"Training needs at least 2 landmarks to tell size and angle, and there is only {names[0]!r}."
        )
    if len(objects) < 2:
        found = f"only {objects[0][0]} has" if objects else "no image has"
        raise LabelsError(f"Training needs at least 2 labelled objects, and {found} one with 2 or more points.")
    known = np.isfinite(subject.points[..., 0])
    if not known.any(axis=0).all():
        raise _unlabelled([names[index] for index in np.flatnonzero(~known.any(axis=0))])
    _check_linked(known, names)
    sizes = size_of(subject.points)
    if sizes.min() < 1e-6:
        picture, instance = objects[sizes.argmin()]
        raise LabelsError(f"All points of object {instance} in {picture} lie on one spot. Move or delete them.")
    if np.median(sizes) < _SMALLEST_SIZE:
        raise LabelsError(
            f"The points of a typical object lie only {np.median(sizes):.2g} pixels from their centre, as in "
            f"{objects[0][0]}. Coordinates must be in pixels."
        )
    return subject


def _check_linked(known: Flags, names: list[str]) -> None:
    """Partly labelled objects make one shape only if each shares two landmarks with the others."""
    linked = known[known.sum(axis=1).argmax()]
    while not linked.all():
        before = linked
        linked = known[(known & linked).sum(axis=1) >= 2].any(axis=0)
        if (linked == before).all():
            raise LabelsError(
                f"Nothing says where {names[linked.argmin()]!r} lies among the other landmarks. "
                "Label all of them on at least one object."
            )
