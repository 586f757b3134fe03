"""Which image a label file refers to, where the file names none, or lies in a data set's folder of labels."""

import os
import re
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

from ...errors import LabelsError
from ...labels import ImageRef
from ..image_names import IMAGE_FOLDERS, ImageFinder, ImageIndex, differ_by_number, folded, folders_match, is_image_path
from ..images import SUFFIXES, Headers, ImageInfo, walk_images

# What tools and people add to an image's name to name its label file.
_ADDED_TO_NAME = re.compile(
    r"^.+\.\d{3}_(?=.+\.analysis$)|"
    r"(?<=.)(DLC.*|DeepCut_.*|[-_. ](?i:dlc|roiset|results|analysis|landmarks?|points|coord(inate)?s|shapes|lm|xy))$"
)
_LABEL_FOLDERS = {"annotations", "json", "labels", "landmarks", "points", "pts", "rois", "shapes", "tps", "xml"}


class LabelledImages(ImageFinder):
    """The images of the label files in `folder`, named relative to it. `images` is their folder, or the `only` one."""

    def __init__(self, folder: Path, images: Path | None, *, search: bool) -> None:
        self.only = images if images and is_image_path(images) else None
        super().__init__(folder, None if self.only else images, search=search)
        self.headers = Headers()
        self._listing = cache(_index_folder)
        self._image_folders = cache(_image_folders)
        self._inferred: set[str] = set()  # names that come from a label file's own name

    def header(self, name: str) -> ImageInfo | None:
        path = self.only or self.find(name) or self._lone_image(name)
        return self.headers.get(ImageRef(path)) if path else None

    def of_file(self, file: Path, stated: str = "", *, by_name: bool = False) -> str:
        """The image that a file labels: the one `stated` in it, or else wing.png for wing_xy.txt.

        Renaming both files outdates the stated name. So an image with exactly the file's stem comes first if it is in
        the same folder, or if the tool pairs its files with images `by_name`.
        """
        if beside := self._in_folders([file.parent], file.stem):
            return beside
        stem = _ADDED_TO_NAME.sub("", file.stem)
        first = file.stem if by_name and Path(stated).stem != file.stem else ""
        for name in filter(None, (first, stated, file.stem, stem)):
            if near := self._in_folders(self._image_folders(file.parent), name):
                return near
            if self.only or self.find(self.named_in(file, name)):
                return self.named_in(file, name)
        if not stated:
            self._inferred.add(self.named_in(file, stem))
        return self.named_in(file, stated or stem)

    def named_in(self, file: Path, stated: str) -> str:
        """The image that `file`, which may be in a sub-folder, calls `stated`."""
        if file.parent == self.folder or not stated:
            return stated
        path = file.parent / stated.replace("\\", "/")
        if is_image_path(path):
            return self._name_of(path, stated)
        beside = self._in_folders([file.parent], path.name)
        if beside and folders_match(stated, file.parent / path.name, file.parent):
            return beside
        if path.parent != file.parent:
            return stated
        # Keep day1/a and day2/a apart.
        folders = [part for part in file.parent.relative_to(self.folder).parts if folded(part) not in _LABEL_FOLDERS]
        return "/".join([*folders, stated])

    def locate(self, names: list[str]) -> tuple[dict[str, Path], list[str]]:
        """The path of each name, and notes."""
        if self.only and len(names) > 1:
            raise LabelsError(f"it labels {len(names)} images, so give their folder and not {self.only.name}.")
        paths = dict.fromkeys(names, self.only) if self.only else self.find_all(names)
        if len(names) == 1 and not is_image_path(paths[names[0]]) and (lone := self._lone_image(names[0])):
            return {names[0]: lone}, [f"the file names no image, so the only one is used, {lone.name}"]
        return paths, []

    def _lone_image(self, name: str) -> Path | None:
        """The only image there is, for a file that names none. But wing2.pts does not label wing1.png."""
        images = self._first_two if name in self._inferred else []
        is_lone = len(images) == 1 and not differ_by_number(folded(Path(name).name), folded(images[0].stem))
        return images[0] if is_lone else None

    @cached_property
    def _first_two(self) -> list[Path]:
        return list(islice(walk_images(self.images or self.folder), 2))

    def _name_of(self, path: Path, fallback: str) -> str:
        """If the user gave a folder of images, its copy of the image is used."""
        name = Path(os.path.relpath(path, self.folder)).as_posix()
        if self.images and not path.is_relative_to(self.images):
            return name if self.find(name) else fallback
        return name if is_image_path(self.folder.resolve() / name) else path.as_posix()

    def _in_folders(self, folders: list[Path], name: str) -> str | None:
        """The image of this name or stem in the first of the folders that has exactly one."""
        listed = (self._listing(folder).by_name.get(folded(name), []) for folder in folders)
        return next((self._name_of(paths[0], name) for paths in listed if len(paths) == 1), None)


def _image_folders(folder: Path) -> list[Path]:
    """`folder` and its counterparts in a data set: images/train for labels/train, or Images for Shapes."""
    folders = [folder]
    for above in (folder, folder.parent):
        if folded(above.name) in _LABEL_FOLDERS:
            siblings = sorted(path for path in above.parent.glob("*") if folded(path.name) in IMAGE_FOLDERS)
            folders += [sibling / folder.relative_to(above) for sibling in siblings]
    return folders


def _index_folder(folder: Path) -> ImageIndex:
    return ImageIndex(path for path in folder.glob("*") if path.name.lower().endswith(SUFFIXES))
