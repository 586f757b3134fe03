"""Training's report on the labels and the model's accuracy."""

from dataclasses import dataclass

from .arrays import Floats


@dataclass(frozen=True)
class Suspect:
    """Landmarks of one labelled object that look misplaced, and why."""

    image: str
    instance: str
    landmarks: tuple[str, ...]
    reason: str


@dataclass(frozen=True, eq=False)
class TrainingReport:
    """Cross-validated accuracy.

    Attributes
    ----------
    errors_px, errors_percent : (L,) arrays
        Each landmark's mean error in pixels and in % of the object's size, on images that were held out. No error
        counts for more than half the size, and each point of an object that was missed counts for that much.
        Only points that a person placed or moved count, and a landmark that has none is NaN.
    curve_errors_px, curve_errors_percent : (C,) arrays
        The same for each curve: the mean distance of its found points from the trace.
    suspects : tuple of Suspect
    summary : str
        What training chose, in a sentence for each class.
    warnings : tuple of str
        What it left out, or finds wrong with the labels as a whole.
    """

    errors_px: Floats
    errors_percent: Floats
    curve_errors_px: Floats
    curve_errors_percent: Floats
    suspects: tuple[Suspect, ...]
    summary: str
    warnings: tuple[str, ...]
