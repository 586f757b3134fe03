"""Moved to `io.stamps`."""

from ...io.stamps import Stamp, renewed
from ...io.stamps import portable_stamp as stamp_of

__all__ = ["Stamp", "renewed", "stamp_of"]
