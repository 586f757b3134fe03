"""An array over a library that reads one page at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ....arrays import Pixels


@dataclass(frozen=True, eq=False)
class PagedArray:
    """Of which only the pages that are sliced are read.

    Attributes
    ----------
    sizes : mapping of str to int
        The length of each axis, by its letter. The axes of a page come last.
    dtype : dtype
    page_axes : int
        How many those are.
    read : callable
        Takes an index on each other axis, by its letter, and a key for the page's axes. It gives that part of the page.
    """

    sizes: Mapping[str, int]
    dtype: np.dtype[Any]
    page_axes: int
    read: Callable[[dict[str, int], tuple[Any, ...]], Pixels]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    def __getitem__(self, key: tuple[Any, ...]) -> Pixels:
        leading = len(self.sizes) - self.page_axes
        chosen = [np.arange(size)[part] for size, part in zip(self.shape[:leading], key, strict=False)]
        indices = product(*(np.ravel(each).tolist() for each in chosen))
        pages = [self.read(dict(zip(self.sizes, index, strict=False)), key[leading:]) for index in indices]
        pages = list(np.broadcast_arrays(*pages))  # a grey channel may lie beside one in colour
        return np.reshape(pages, [len(each) for each in chosen if each.ndim] + list(pages[0].shape))
