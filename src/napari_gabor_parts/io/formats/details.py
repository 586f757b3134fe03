"""What an object carries beyond its points, as JSON for the formats that have only a comment or a spare key."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from ...labels import Scale
from .entry import Entry
from .values import checked_scale, parse_unit


@dataclass(kw_only=True)
class Details:
    """A format adds fields of its own. Those that are empty are not written."""

    class_name: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    scale: Scale | None = None

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value}

    def as_json(self) -> str:
        """One line of ASCII; empty if there is nothing to say."""
        return json.dumps(filled) if (filled := self.as_dict()) else ""

    def give_to(self, entry: Entry) -> None:
        entry.class_name = entry.class_name or self.class_name
        entry.columns |= self.columns
        if self.scale:
            entry.scale = checked_scale(self.scale.per_pixel, parse_unit(self.scale.unit), self.scale.aspect)
