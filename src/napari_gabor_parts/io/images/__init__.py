"""The one image loader: photographs, TIFF stacks and slides, OME-Zarr, microscopes' own files and video.

Pixels come as they are stored. EXIF orientation is never applied, which is also napari's rule.
"""

# Every name imported here is exported.
# mypy: implicit-reexport
# ruff: noqa: F401

from .files import (
    TRACKED,
    Headers,
    ImageFile,
    Loader,
    Series,
    focal_stacks,
    header_if_any,
    image_info,
    is_film,
    leaves_kind_open,
    open_image,
    read_image,
    series_of,
)
from .folders import (
    SUFFIXES,
    VENDOR_SUFFIXES,
    VIDEO_SUFFIXES,
    PlateField,
    left_out_note,
    list_images,
    place_in_plate,
    short_name,
    walk_images,
)
from .header import MICROMETRES, ImageInfo
from .stack import Frame, Plane
