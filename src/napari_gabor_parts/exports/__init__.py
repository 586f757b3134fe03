"""Measures, Procrustes coordinates, shape space, crops and tables, from labels or results.

Inferred points count as missing throughout, since they were not seen in the image.
"""

from .crops import aligned_crops
from .files import export
from .measures import centroid_sizes, distances, headings, joint_angles
from .regions import label_image
from .shapes import Procrustes, ShapeSpace, procrustes, shape_space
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
