"""Reading each photograph's scale from the ruler, checkerboard or scale card in it.

A Gabor bank proposes places that look periodic (`proposals`). From each, a row of identical marks is followed and its
period measured (`runs`). Images of known scale give the real periods (`graduations`). A run in another image takes
one only if it looks the same (`looks`), no other fits as well (`matching`), and the specimen agrees (`specimens`).
"""

from .matching import Reading
from .reader import Rulers, learn_rulers, read_rulers
from .tables import read_scales, scale_for, write_scales

__all__ = ["Reading", "Rulers", "learn_rulers", "read_rulers", "read_scales", "scale_for", "write_scales"]
