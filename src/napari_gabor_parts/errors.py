"""The errors that a user can cause and correct. Each message names the cause and, where it can, a remedy."""

from collections.abc import Callable
from dataclasses import dataclass

_AS_KEYWORD = "`{}`".format


@dataclass(frozen=True)
class Remedy:
    """The option that would help. Each interface names it in its own way: as a keyword, a flag or a control.

    Attributes
    ----------
    option : str
        Its keyword in Python.
    advice : str
        A sentence with ``{}`` where the option is named. It holds none of the user's text.
    answers : tuple of (str, object)
        Where the option has only a few values that would help: each one, after its meaning in a few words.
        The window asks with a button for each.
    """

    option: str
    advice: str
    answers: tuple[tuple[str, object], ...] = ()

    def worded(self, name_option: Callable[[str], str] = _AS_KEYWORD) -> str:
        """The advice, with the option as `name_option` calls it."""
        return self.advice.format(name_option(self.option))


class GaborPartsError(ValueError):
    """Bad input. The command line and the widgets show the message and no traceback.

    Attributes
    ----------
    cause : str
    remedy : Remedy, optional
    """

    def __init__(self, cause: str, remedy: Remedy | None = None) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return self.worded(_AS_KEYWORD)

    def worded(self, name_option: Callable[[str], str]) -> str:
        """The message, with the option that would help as `name_option` calls it."""
        return f"{self.cause} {self.remedy.worded(name_option)}" if self.remedy else self.cause


class LabelsError(GaborPartsError):
    """Labels cannot be read, written or trained on."""


class ImageError(GaborPartsError):
    """An image cannot be found, decoded or used."""


class DoubtfulScaleError(ImageError):
    """A ruler was found in an image, but it gives an implausible scale."""

    @staticmethod
    def advice(images: str) -> str:
        """The message about these images, for the command line and the widgets."""
        return (
            f"The ruler gives a doubtful scale, which is not used, in {images}. It may be another ruler: the "
            "specimen's size, or the magnification, is unlike those of known scale. Measure some, and read again."
        )


class ModelError(GaborPartsError):
    """A model file cannot be read."""


class SettingsError(GaborPartsError):
    """An option has a value that it cannot take."""
