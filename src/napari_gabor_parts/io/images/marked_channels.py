"""Telling frames from channels, among pages that are marked as channels only by their writer's default."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from .stack import MOST_UNNAMED_CHANNELS, Stack

_LARGEST_WINDOW = 1024
_BLOCK = 4
_FEWEST_BLOCKS = 8
# Averaging over blocks leaves a picture at least this share of its deviation, and noise a quarter.
_STRUCTURED = 0.5
# Pages differ by at least this share of their deviation, unless they are the colours of a grey scene.
_DIFFERENT = 0.1
# Between frames, the change of tones is at most this share of the whole change.
_SAME_TONES = 0.2


def with_plausible_channels(stack: Stack) -> Stack:
    """Such pages are frames if there are many, if each is in colour, or if they look like frames."""
    if "C" not in stack.doubtful_axes:
        return stack
    if stack.size("C") > MOST_UNNAMED_CHANNELS or stack.size("S") > 1 or _look_like_frames(stack):
        return replace(stack, axes=stack.axes.replace("C", "I"), channel_names=(), doubtful_axes="")
    return stack


def _look_like_frames(stack: Stack) -> bool:
    """From frame to frame things move, and the tones stay. Each stain or colour has tones of its own."""
    rows, cols = (min(stack.size(axis), _LARGEST_WINDOW) // _BLOCK for axis in "YX")
    if min(rows, cols) < _FEWEST_BLOCKS:
        return False
    top = (stack.size("Y") - rows * _BLOCK) // 2
    left = (stack.size("X") - cols * _BLOCK) // 2
    window = np.s_[:, top : top + rows * _BLOCK, left : left + cols * _BLOCK]
    pixels = np.nan_to_num(np.asarray(stack.levels[0][window], np.float32), posinf=0, neginf=0)
    pages = pixels.reshape(-1, rows, _BLOCK, cols, _BLOCK).mean(axis=(2, 4), dtype=float).reshape(len(pixels), -1)
    deviations = pages.std(axis=1)
    if (deviations <= _STRUCTURED * pixels.std(axis=(1, 2), dtype=float)).any():
        return False
    changes = np.array([np.std(one - other) for one, other in pairwise(pages)])
    # No arrangement of two pages' values differs less than their sorted ones do.
    of_tones = np.sqrt(np.mean(np.diff(np.sort(pages, axis=1), axis=0) ** 2, axis=1))
    return bool(changes.max() > _DIFFERENT * deviations.mean() and of_tones.max() < _SAME_TONES * changes.max())
