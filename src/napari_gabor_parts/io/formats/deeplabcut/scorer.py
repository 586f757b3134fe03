"""The scorer of a table that we write. It is the only place for what else a reader must know of the table."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

_OURS = re.compile(r"gabor-parts(\+upright)?(\+checked)?(?:@(.+))?")


@dataclass(frozen=True)
class Scorer:
    """Written as in ``gabor-parts+upright+checked@clip.mp4``.

    Attributes
    ----------
    upright : bool
        Whether the points lie on pictures that a tag turns, as DeepLabCut sees them.
    checked : bool
        Whether a likelihood of 1 marks a point that a person placed or checked.
    video : str
        The one whose frames the rows are.
    """

    upright: bool = False
    checked: bool = False
    video: str = ""

    def __str__(self) -> str:
        video = self.video and f"@{quote(self.video, errors='replace')}"
        return "gabor-parts" + "+upright" * self.upright + "+checked" * self.checked + video

    @classmethod
    def parse(cls, text: str) -> "Scorer | None":
        """None for any other scorer."""
        ours = _OURS.fullmatch(text)
        return cls(bool(ours[1]), bool(ours[2]), unquote(ours[3] or "")) if ours else None
