"""Fields in the names of folders and files, such as a species or a well."""

import re
from pathlib import Path

from ..errors import SettingsError

_PART = re.compile(r"\{(\w[\w ]*)\}|(\*)|([^{}*]+)")
_WELL = r"[a-z]{1,2}\d{1,2}|r\d+c\d+"
_SUFFIX = r"(?:\.ome)?(?:\.[a-z]\w*)?"
_MOST_FIELDS = 12


class NamePattern:
    """A pattern for the end of a path, such as ``{species}/{ID}_*``, in any letter case.

    ``{name}`` is a field and ``*`` is anything to pass over; neither crosses a folder, and each takes as little as
    it can. ``{well}`` takes only a well, as in B07 or r02c07. The suffix may be left out. A regular expression with
    named groups may stand in for all this.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._headings: dict[str, str] = {}
        try:
            self._regex = re.compile(text if "(?P<" in text else self._translated(), re.IGNORECASE)
        except re.error as error:
            raise SettingsError(f"The pattern {text} is not a sound regular expression: {error}.") from error

    def fields(self, path: Path) -> dict[str, str]:
        """The fields in a path, or none if it does not match."""
        match = self._regex.search(path.as_posix())
        groups = match.groupdict() if match else {}
        return {self._headings.get(group, group): value for group, value in groups.items() if value}

    def _translated(self) -> str:
        text = self.text.replace("\\", "/")
        parts = _PART.findall(text)
        wild = [field for field, _, literal in parts if not literal]
        if _PART.sub("", text) or not any(wild) or len(wild) > _MOST_FIELDS:
            raise SettingsError(
                f"A pattern has 1 to {_MOST_FIELDS} fields in braces, as in {{species}}/{{ID}}_*, unlike {self.text}."
            )
        pieces = []
        for field, star, literal in parts:
            if field:
                group = f"field{len(self._headings)}"
                self._headings[group] = field
                pieces.append(f"(?P<{group}>{_WELL if field.casefold() == 'well' else '[^/]+?'})")
            else:
                pieces.append("[^/]*?" if star else re.escape(literal))
        return f"(?:^|/){''.join(pieces)}{_SUFFIX}$"
