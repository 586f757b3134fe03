"""What an object looks like inside, which tells animals apart and shows where found is in focus."""

from typing import Any

import numpy as np

from ..arrays import Floats, Pixels, Sliceable
from ..detection import Detection
from ..places import outline_points

# From the centre to each outer point; the outer points themselves often lie on the background.
_DEPTHS = np.array([0.2, 0.4, 0.6, 0.8])
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_CHANNELS = 3


def inner_points(found: Detection) -> Floats:
    """(n, 2) points spread over the inside of an object."""
    points = outline_points(found)
    centre = points.mean(axis=0)
    return (centre + _DEPTHS[:, None, None] * (points - centre)).reshape(-1, 2)


def window_around(image: Sliceable, points: Floats, margin: int = 0) -> tuple[Pixels, tuple[Any, Any]]:
    """The part of an image that holds the points, and their indices in it. Points outside go to the border."""
    indices = np.clip(np.round(points), 0, np.subtract(image.shape[:2], 1)).astype(int)
    top, left = np.maximum(indices.min(axis=0) - margin, 0).tolist()
    bottom, right = (indices.max(axis=0) + margin + 1).tolist()
    return np.asarray(image[top:bottom, left:right]), (indices[:, 0] - top, indices[:, 1] - left)


def describe_appearance(image: Sliceable, found: Detection) -> Floats:
    """An object's size and the quantiles of its colour, which tell individuals apart whichever way they face."""
    points = inner_points(found)
    window, indices = window_around(image, points)
    colours = np.nan_to_num(window[indices].reshape(len(points), -1).astype(float))
    if colours.shape[1] > _MOST_CHANNELS:
        colours = colours.mean(axis=1)
    size = np.sqrt(points.var(axis=0).sum())
    return np.append(np.quantile(colours, _QUANTILES, axis=0), size)
