"""Options that give specimens the user's own data."""

from pathlib import Path
from typing import Annotated

from typer import Option

PANEL = "Specimens"

SpecimensOption = Annotated[
    Path | None,
    Option(metavar="TABLE", help="A CSV of your own data, by image name, ID or well.", rich_help_panel=PANEL),
]
KeyOption = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The table's column to match. By default, the one that does.", rich_help_panel=PANEL),
]
PatternOption = Annotated[
    str | None,
    Option(help="Fields in folder and file names, such as `{plate}/{well}_f{field}`.", rich_help_panel=PANEL),
]
