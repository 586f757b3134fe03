"""Reading each photograph's scale from the ruler, checkerboard or scale card in it.

A Gabor bank proposes places that look periodic (`proposals`). From each, a row of identical marks is followed and its
period measured (`runs`). A picture of known scale gives the real period of its runs (`graduations`), and a run
in another picture takes that period only if it looks the same (`looks`) and no other reading comes close (`matching`).
"""

from .matching import Reading
from .reader import Rulers, learn_rulers, read_rulers
from .tables import read_scales, scale_for, write_scales

__all__ = ["Reading", "Rulers", "learn_rulers", "read_rulers", "read_scales", "scale_for", "write_scales"]
