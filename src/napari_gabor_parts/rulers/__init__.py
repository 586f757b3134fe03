"""Reading each photograph's scale from the ruler, checkerboard or scale card in it.

A Gabor bank proposes periodic places (`proposals`). From each, a run of identical marks is followed and its period
measured (`runs`). Images of known scale give the real periods (`graduations`). A run in another image takes one only
if their `descriptors` match, no other fits as well, and the specimen's size is then plausible (`reader`).
"""

from .graduations import Reading
from .reader import Rulers, learn_rulers, read_rulers
from .tables import read_scales, scale_for, write_scales

__all__ = ["Reading", "Rulers", "learn_rulers", "read_rulers", "read_scales", "scale_for", "write_scales"]
