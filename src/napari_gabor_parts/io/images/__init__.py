"""The one image loader: photographs, TIFF stacks and slides, OME-Zarr and video.

Pixels come as they are stored. EXIF orientation is never applied, which is also napari's rule.
"""

from .files import ImageFile, header_if_any, image_info, open_image, read_image
from .folders import SUFFIXES, list_images, walk_images
from .header import MICROMETRES, ImageInfo
from .stack import Channel, Frame, Plane

__all__ = [
    "MICROMETRES",
    "SUFFIXES",
    "Channel",
    "Frame",
    "ImageFile",
    "ImageInfo",
    "Plane",
    "header_if_any",
    "image_info",
    "list_images",
    "open_image",
    "read_image",
    "walk_images",
]
