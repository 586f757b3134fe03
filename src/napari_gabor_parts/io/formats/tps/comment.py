"""A record's COMMENT: the user's own words, then what TPS has no keyword for. geomorph skips the whole line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ....labels import Curve, Source
from ..details import Details
from ..validation import parse_json

_PLACED_BY = "placed by: "
_DETAILS = "gabor-parts: "
_SOURCES = rf"(?:(?:{'|'.join(Source)}) ?)+?"
_PARTS = re.compile(rf"(.*?)(?:(?:^| \| ){_PLACED_BY}({_SOURCES}))?(?:(?:^| \| ){_DETAILS}(\{{.*))?")


@dataclass(kw_only=True)
class TpsDetails(Details):
    """Of one record.

    Attributes
    ----------
    instance : str
        The object's name, where its ID is another.
    curves : list of Curve
        One for each block of points after the landmarks.
    trace_sources : list of Source
    upright : bool
        Whether the points lie on the picture as its EXIF tag turns it.
    unscaled : bool
        Whether the record's SCALE is there only for geomorph's sake.
    """

    instance: str = ""
    curves: list[Curve] = field(default_factory=list)
    trace_sources: list[Source] = field(default_factory=list)
    upright: bool = False
    unscaled: bool = False


def compose(words: str, sources: Sequence[Source], details: TpsDetails) -> str:
    placed_by = _PLACED_BY + " ".join(sources) if set(sources) - {Source.HAND} else ""
    extra = details.as_json()
    return " | ".join(filter(None, [words, placed_by, extra and _DETAILS + extra]))


def parse(comment: str) -> tuple[str, list[Source], TpsDetails]:
    """The inverse of `compose`."""
    parts = _PARTS.fullmatch(comment)
    assert parts is not None
    words, sources, details = parts.groups("")
    return words, list(map(Source, sources.split())), parse_json(details, TpsDetails) if details else TpsDetails()
