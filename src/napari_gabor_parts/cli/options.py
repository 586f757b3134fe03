"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

import typer

ImagesOption = Annotated[
    Path | None,
    typer.Option("--images", metavar="DIR", help="Where the labelled pictures are, if not beside the labels file."),
]
YAxisOption = Annotated[
    Literal["up", "down"] | None, typer.Option("--y-axis", help="Which way y runs, for a labels file that cannot say.")
]
SkipBadOption = Annotated[
    bool, typer.Option("--skip-bad", help="Leave out a faulty record or file of the labels, and read the rest.")
]
