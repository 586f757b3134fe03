"""Options that choose what to read from an image file."""

from typing import Annotated, Any, Literal

import typer

PANEL = "Stacks and videos"


def _channel(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _plane(text: str) -> int | str:
    if not text.isdecimal() and text.lower() != "max":
        raise typer.BadParameter(f"'{text}' is neither a number from 0 nor max.")
    return _channel(text.lower())


def _frames(text: str) -> slice:
    try:
        bounds = [int(part) if part.strip() else None for part in text.split(":")]
        return slice(int(text), int(text) + 1 or None) if len(bounds) == 1 else slice(*bounds)
    except (ValueError, TypeError):
        raise typer.BadParameter(f"'{text}' is not a frame or a range, such as 7, 0:300 or ::10.") from None


# typer takes no unions, so the parsers settle these types.
ChannelOption = Annotated[
    Any,
    typer.Option(
        parser=_channel,
        metavar="N|NAME",
        help="Use only this channel, counted from 0 or named. A model remembers it.",
        rich_help_panel=PANEL,
    ),
]
PlaneOption = Annotated[
    Any,
    typer.Option(
        parser=_plane,
        metavar="N|max",
        help="Use only this focal plane, counted from 0, or the maximum over all. A model remembers it.",
        rich_help_panel=PANEL,
    ),
]
StackOption = Annotated[
    Literal["film", "focal", "pages"] | None,
    typer.Option(
        help="Take each file's frames as a film, a focal stack or unrelated pages. By default the file tells.",
        rich_help_panel=PANEL,
    ),
]
FramesOption = Annotated[
    Any,
    typer.Option(
        parser=_frames,
        metavar="START:STOP:STEP",
        help="Search only these frames, counted from 0 and leaving out STOP.",
        rich_help_panel=PANEL,
    ),
]
