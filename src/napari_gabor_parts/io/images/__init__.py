"""The one image loader: photographs, TIFF stacks and slides, OME-Zarr, microscopes' own files and video.

Pixels come as they are stored. EXIF orientation is never applied, which is also napari's rule.
"""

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
from .stack import Channel, Frame, Plane

__all__ = [
    "MICROMETRES",
    "SUFFIXES",
    "TRACKED",
    "VENDOR_SUFFIXES",
    "VIDEO_SUFFIXES",
    "Channel",
    "Frame",
    "Headers",
    "ImageFile",
    "ImageInfo",
    "Loader",
    "Plane",
    "PlateField",
    "Series",
    "focal_stacks",
    "header_if_any",
    "image_info",
    "is_film",
    "leaves_kind_open",
    "left_out_note",
    "list_images",
    "open_image",
    "place_in_plate",
    "read_image",
    "series_of",
    "short_name",
    "walk_images",
]
