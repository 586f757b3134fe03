"""Options that several commands take."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

ImagesOption = Annotated[
    Path | None,
    Option("--images", metavar="DIR", help="Where the labelled pictures are, if not beside the labels file."),
]
YAxisOption = Annotated[
    Literal["up", "down"] | None, Option("--y-axis", help="Which way y runs, for a labels file that cannot say.")
]
SkipBadOption = Annotated[
    bool, Option("--skip-bad", help="Leave out a faulty record or file of the labels, and read the rest.")
]
OverwriteOption = Annotated[
    bool, Option("--overwrite", help="Replace the output even if it was edited, or was made in another way.")
]

_Specimens = partial(Option, rich_help_panel="Specimens")
SpecimensOption = Annotated[
    Path | None, _Specimens(metavar="TABLE", help="A CSV or Excel table of your own data, by image name, ID or well.")
]
KeyOption = Annotated[
    str | None, _Specimens(metavar="COLUMN", help="The table's column to match. Needed only where it is in doubt.")
]
PatternOption = Annotated[
    str | None, _Specimens(help="Fields in folder and file names, such as `{plate}/{well}_f{field}`.")
]
GroupByOption = Annotated[
    list[str] | None, _Specimens(metavar="COLUMN", help="Give figures for each group. May be repeated.")
]
