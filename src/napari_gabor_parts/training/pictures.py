"""The training images and the objects marked on them. Pixels are read only when needed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..arrays import Flags, Floats, Pixels
from ..labels import ImageRef, Landmarks


def no_boxes() -> Floats:
    return np.empty((0, 2, 2))


@dataclass(frozen=True, eq=False)
class Picture:
    """One training image, as one component sees it.

    Attributes
    ----------
    name : str
        For messages.
    load : callable
        Returns its pixels.
    instances : tuple of str
        The names of the component's own n objects. There may be none.
    points : (n, P, 2) array
        Their landmarks and semilandmarks, NaN where missing; or, for boxes, two opposite corners.
    manual : (n, P) bool array
        Which of those a person placed. A model agrees with its own accepted points even where they are wrong.
    source : ImageRef, optional
    other_classes, other_views : (m, 2, 2) arrays
        Boxes around the objects of other classes, and around those of this class that are another component's.
    """

    name: str
    load: Callable[[], Pixels]
    instances: tuple[str, ...]
    points: Floats
    manual: Flags
    source: ImageRef | None = None
    other_classes: Floats = field(default_factory=no_boxes)
    other_views: Floats = field(default_factory=no_boxes)

    @property
    def is_empty(self) -> bool:
        """Whether it shows neither what the component is to find nor what it is not to."""
        return not (self.instances or len(self.other_classes))

    def usable(self) -> Self:
        """Without the objects that have too few points to give a pose. A lone landmark is refused later."""
        known = np.isfinite(self.points.sum(axis=-1))
        whole_points = replace(self, points=np.where(known[..., None], self.points, np.nan))
        return whole_points.keeping(known.sum(axis=1) >= np.clip(known.shape[1], 1, 2))

    def keeping(self, kept: Flags) -> Self:
        """With only some of its objects as its own. The others are then neither right nor wrong to find."""
        names = tuple(name for name, keep in zip(self.instances, kept, strict=True) if keep)
        left = np.concatenate([self.other_views, boxes_around(self.points[~kept])])
        return replace(self, instances=names, points=self.points[kept], manual=self.manual[kept], other_views=left)


@dataclass(frozen=True, eq=False)
class Subject:
    """What one component learns: a class, the `landmarks` and curves that it uses, and the pictures.

    One that is `in_grey` is learnt from the mean of the channels, however much the colours would tell.
    """

    class_name: str
    landmarks: Landmarks
    pictures: list[Picture]
    in_grey: bool = False

    @property
    def is_of_boxes(self) -> bool:
        return not (self.landmarks.names or self.landmarks.curves)

    @property
    def points(self) -> Floats:
        """(N, P, 2) of all its objects."""
        return np.concatenate([picture.points for picture in self.pictures])

    @property
    def manual(self) -> Flags:
        """(N, P) which of those a person placed."""
        return np.concatenate([picture.manual for picture in self.pictures])

    @property
    def objects(self) -> list[tuple[str, str]]:
        """The names of each object's picture and of the object."""
        return [(picture.name, instance) for picture in self.pictures for instance in picture.instances]

    def split(self, values: Any) -> list[Any]:
        """An array with a row for each object, picture by picture."""
        return np.split(values, np.cumsum([len(picture.points) for picture in self.pictures])[:-1])


def boxes_around(points: Floats) -> Floats:
    """(n, 2, 2) around (n, P, 2) points, passing over NaN and over objects that have no point."""
    marked = points[np.isfinite(points).any(axis=(1, 2))]
    return np.stack([np.nanmin(marked, axis=1), np.nanmax(marked, axis=1)], axis=1) if marked.size else no_boxes()
