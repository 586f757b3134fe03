"""The kinds of array that pass between modules."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Pixels = NDArray[Any]
"""An image in memory: (rows, cols) or (rows, cols, channels), of any real type."""


class Sliceable(Protocol):
    """An image that need not be in memory, such as a dask or zarr array. Its axes are those of `Pixels`."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: Any, /) -> Any: ...


@runtime_checkable
class Reducible(Protocol):
    """An image that is quicker to read at a smaller size."""

    def reduced(self, most: int) -> tuple[Pixels, int]:
        """The means of square blocks, and their side: a power of two up to `most`, which is one too."""


def finite_mean(values: Floats, axis: int | None = None) -> Floats:
    """The mean of the finite values, or NaN where there are none."""
    finite = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sum(values, axis, where=finite) / finite.sum(axis))
