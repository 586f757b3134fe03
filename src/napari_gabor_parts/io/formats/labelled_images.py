"""The images that a label file means, and their headers."""

import os
import re
from collections import defaultdict
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

from ...errors import ImageError, LabelsError
from ...labels import ImageRef
from ..image_names import IMAGE_FOLDERS, ImageFinder, differ_by_number, folded, is_image_path, may_show
from ..images import SUFFIXES, ImageInfo, open_image, walk_images

_ADDED_TO_NAME = re.compile(
    r"(?<=.)(DLC.*|DeepCut_.*|[-_. ](?i:dlc|roiset|results|analysis|landmarks?|points|coord(inate)?s|shapes|lm|xy))$"
)
_SLEAP_EXPORT = re.compile(r".+\.\d{3}_(?=.+\.analysis$)")
_LABEL_FOLDERS = {"annotations", "json", "labels", "landmarks", "points", "pts", "rois", "shapes", "tps", "xml"}


class Headers:
    """The headers of labelled images. Each file is opened once, however many objects and frames it has."""

    def __init__(self) -> None:
        self._read = cache(_read_headers)

    def of(self, image: ImageRef) -> ImageInfo:
        """The header, with the size of this frame. Raises `ImageError`."""
        known = self._read(image.path)
        if isinstance(known, ImageError):
            raise known.with_traceback(None)
        return known[min(image.frame or 0, len(known) - 1)]

    def if_any(self, image: ImageRef) -> ImageInfo | None:
        """The header, or None if the image cannot be read."""
        return None if isinstance(self._read(image.path), ImageError) else self.of(image)


class LabelledImages:
    """The images that the label files in `folder` may lie on. `images` is their folder, or the only one.

    Images go by names as in a label file in `folder`.
    """

    def __init__(self, folder: Path, images: Path | None, *, search: bool) -> None:
        self.folder = folder
        self.search = search
        self.headers = Headers()
        self.only = images if images is not None and is_image_path(images) else None
        self._images = images
        self._finder = ImageFinder(folder, None if self.only else images, search=search)
        self._listing = cache(_listing)
        self._homes = cache(_homes)
        self._unstated: set[str] = set()

    def find(self, name: str) -> Path | None:
        """The image of this name, if it is there."""
        return self.only or self._finder.find(name)

    def header(self, name: str) -> ImageInfo | None:
        """The header of the image that `locate` would give, if it can be read."""
        path = self.find(name) or self._lone_image(name)
        return self.headers.if_any(ImageRef(path)) if path else None

    def of_file(self, file: Path, stated: str = "", *, by_name: bool = False) -> str:
        """The image that a file labels: the one `stated` in it, or else its namesake, as wing.png is of wing_xy.txt.

        A stated name goes stale when both files are renamed. So an image of just the file's name comes first if it
        is in the same folder, or if the tool pairs its files with images `by_name`.
        """
        homes = self._homes(file.parent)
        stem = _ADDED_TO_NAME.sub("", _SLEAP_EXPORT.sub("", file.stem))
        if beside := self._in_folders(homes[:1], file.stem):
            return beside
        first = file.stem if by_name and Path(stated).stem != file.stem else ""
        for name in filter(None, (first, stated, file.stem, stem)):
            if near := self._in_folders(homes, name):
                return near
            if self.find(named := self.named_in(file, name)):
                return named
        if not stated:
            self._unstated.add(self.named_in(file, stem))
        return self.named_in(file, stated or stem)

    def named_in(self, file: Path, stated: str) -> str:
        """The image that `file` names, which may be in a sub-folder of `folder`."""
        if file.parent == self.folder or not stated:
            return stated
        path = file.parent / stated.replace("\\", "/")
        if is_image_path(path):
            return self._name_of(path, stated)
        beside = self._in_folders([file.parent], path.name)
        if beside and may_show(stated, file.parent / path.name, file.parent):
            return beside
        if path.parent != file.parent:
            return stated
        # day1/a and day2/a stay apart.
        folders = [part for part in file.parent.relative_to(self.folder).parts if folded(part) not in _LABEL_FOLDERS]
        return "/".join([*folders, stated])

    def locate(self, names: list[str]) -> tuple[dict[str, Path], list[str]]:
        """The path of each name, and notes."""
        if self.only:
            if len(names) > 1:
                raise LabelsError(f"it labels {len(names)} images, so give their folder and not {self.only.name}.")
            return dict.fromkeys(names, self.only), []
        paths = self._finder.find_all(names)
        if len(names) == 1 and not is_image_path(paths[names[0]]) and (lone := self._lone_image(names[0])):
            return {names[0]: lone}, [f"the file names no image; it is laid on the only one, {lone.name}"]
        return paths, []

    def _lone_image(self, name: str) -> Path | None:
        """The only image there is, for a file that names none. But wing2.pts does not label wing1.png."""
        candidates = self._first_two if name in self._unstated else []
        if len(candidates) == 1 and not differ_by_number(folded(Path(name).name), folded(candidates[0].stem)):
            return candidates[0]
        return None

    @cached_property
    def _first_two(self) -> list[Path]:
        return list(islice(walk_images(self._images or self.folder), 2))

    def _name_of(self, path: Path, fallback: str) -> str:
        """Where the user gave a folder of images, its copy of the image is the one that counts."""
        name = Path(os.path.relpath(path, self.folder)).as_posix()
        if self._images and not self.only and not path.is_relative_to(self._images):
            return name if self.find(name) else fallback
        return name if is_image_path(self.folder.resolve() / name) else path.as_posix()

    def _in_folders(self, folders: list[Path], name: str) -> str | None:
        """The image of this name or stem in the first of the folders that has just one."""
        listed = (self._listing(folder).get(folded(name), []) for folder in folders)
        return next((self._name_of(namesakes[0], name) for namesakes in listed if len(namesakes) == 1), None)


def _homes(folder: Path) -> list[Path]:
    """`folder`, and the images' place in a data set: images/train for labels/train, or Images for Shapes."""
    homes = [folder]
    for above in (folder, folder.parent):
        if folded(above.name) in _LABEL_FOLDERS:
            siblings = sorted(path for path in above.parent.glob("*") if folded(path.name) in IMAGE_FOLDERS)
            homes += [sibling / folder.relative_to(above) for sibling in siblings]
    return homes


def _listing(folder: Path) -> dict[str, list[Path]]:
    """The images right in a folder, by name and by stem."""
    listing = defaultdict(list)
    for path in folder.glob("*"):
        if path.name.lower().endswith(SUFFIXES):
            listing[folded(path.name)].append(path)
            listing[folded(path.stem)].append(path)
    return listing


def _read_headers(path: Path) -> list[ImageInfo] | ImageError:
    """A header for each frame, or just one if the frames are alike."""
    try:
        with open_image(path) as file:
            return [file.info_of(frame) for frame in range(file.info.frames if len(file.stacks) > 1 else 1)]
    except ImageError as error:
        return error
