"""What users compute next from labels or results: measures, Procrustes coordinates, shape space, crops and tables.

Inferred points count as missing throughout, for nobody saw them.
"""

from .angles import headings, joint_angles
from .crops import aligned_crops
from .files import export
from .lengths import centroid_sizes, distances
from .principal_components import ShapeSpace, shape_space
from .regions import label_image
from .superimposition import Procrustes, procrustes
from .tables import tabulate, tabulate_results

__all__ = [
    "Procrustes",
    "ShapeSpace",
    "aligned_crops",
    "centroid_sizes",
    "distances",
    "export",
    "headings",
    "joint_angles",
    "label_image",
    "procrustes",
    "shape_space",
    "tabulate",
    "tabulate_results",
]
