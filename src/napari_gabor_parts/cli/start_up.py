"""Starting a search quickly. Until its workers run, all cores but one are idle."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from .steps import explaining_waits

if TYPE_CHECKING:
    from ..model import Model

_OBJECTS_LOADED = 500_000


@contextmanager
def long_lived_objects() -> Iterator[None]:
    """What is made here stays to the end. Searching it for garbage would add half to the time to start and exit."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_LOADED)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)


def load_kernels(model: "Model") -> None:
    """Load or compile the engine once, for all the workers that are forked from here."""
    import numpy as np

    from ..compiled import noticing_compilation

    compilations: list[None] = []
    with explaining_waits(), noticing_compilation(lambda: compilations.append(None)):
        model.detect(np.eye(32))
        if compilations:  # A blank picture needs only the first stages.
            from ..training import warm_up

            warm_up()
