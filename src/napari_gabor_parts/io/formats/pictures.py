"""Which picture a label file means, when it names none or may name the wrong one."""

import os
import re
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from ...errors import LabelsError
from ...labels import ImageRef
from ..image_names import PICTURE_FOLDERS, ImageFinder, differ_by_number, folded, is_image_path, may_show
from ..images import SUFFIXES, ImageInfo, walk_images
from .headers import Headers

_ADDED_TO_NAME = re.compile(
    r"(?<=.)(DLC.*|DeepCut_.*|[-_. ](?i:dlc|roiset|results|analysis|landmarks?|points|coord(inate)?s|shapes|lm|xy))$"
)
_SLEAP_EXPORT = re.compile(r".+\.\d{3}_(?=.+\.analysis$)")
_LABEL_FOLDERS = {"annotations", "json", "labels", "landmarks", "points", "pts", "rois", "shapes", "tps", "xml"}


class Pictures:
    """The pictures that the label files in `folder` may lie on. `images` is their folder, or the only one.

    Pictures go by names as in a label file in `folder`.
    """

    def __init__(self, folder: Path, images: Path | None, *, search: bool) -> None:
        self.folder = folder
        self.headers = Headers()
        self.only = images if images is not None and is_image_path(images) else None
        self._images = images
        self._finder = ImageFinder(folder, None if self.only else images, search=search)
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._homes: dict[Path, list[Path]] = {}
        self._guessed: set[str] = set()

    def find(self, name: str) -> Path | None:
        """The picture of this name, if it is there."""
        return self.only or self._finder.find(name)

    def header(self, name: str) -> ImageInfo | None:
        """The header of the picture that `locate` would give, if it can be read."""
        path = self.find(name) or self._lone_picture(name)
        return self.headers.if_any(ImageRef(path)) if path else None

    def of_file(self, file: Path, stated: str = "") -> str:
        """The picture that a file labels: wing.pts, wing_RoiSet.zip and wingDLC_x.csv all label wing.png.

        A picture of the file's own name beside it outranks the one that is `stated` inside, which goes stale when
        both files are renamed.
        """
        stem = _ADDED_TO_NAME.sub("", _SLEAP_EXPORT.sub("", file.stem))
        stated_name = re.split(r"[/\\]", stated)[-1]
        for home in self._homes_near(file.parent):
            for own in (file.stem, stem):
                namesakes = self._listing(home).get(folded(own), [])
                best = [path for path in namesakes if folded(path.name) == folded(stated_name)] or namesakes
                if len(best) == 1:
                    return self._name_of(best[0], stated_name or own)
        stated = self.named_in(file, stated)
        if stated and (self.find(stated) or not self.find(stem)):
            return stated
        own = file.stem if stem != file.stem and self.find(file.stem) else stem
        own = own if file.parent == self.folder else self._with_folders(file.parent, own)
        self._guessed.add(own)
        return own

    def named_in(self, file: Path, stated: str) -> str:
        """The picture that `file` names, which may be in a sub-folder of `folder`."""
        if file.parent == self.folder or not stated:
            return stated
        path = file.parent / stated.replace("\\", "/")
        if is_image_path(path):
            return self._name_of(path, stated)
        namesakes = self._listing(file.parent).get(folded(path.name), [])
        if len(namesakes) == 1 and may_show(stated, namesakes[0], file.parent):
            return self._name_of(namesakes[0], stated)
        return self._with_folders(file.parent, stated) if path.parent == file.parent else stated

    def locate(self, names: list[str]) -> tuple[dict[str, Path], list[str]]:
        """The path of each name, and notes."""
        if self.only:
            if len(names) > 1:
                raise LabelsError(f"it labels {len(names)} images, so give their folder and not {self.only.name}.")
            return dict.fromkeys(names, self.only), []
        paths = self._finder.find_all(names)
        if len(names) == 1 and not is_image_path(paths[names[0]]) and (lone := self._lone_picture(names[0])):
            return {names[0]: lone}, [f"the file names no image; it is laid on the only one, {lone.name}"]
        return paths, []

    def _lone_picture(self, name: str) -> Path | None:
        """The only picture there is, for a file that names none. But wing2.pts does not label wing1.png."""
        candidates = self._first_two if name in self._guessed else []
        if len(candidates) == 1 and not differ_by_number(folded(Path(name).name), folded(candidates[0].stem)):
            return candidates[0]
        return None

    @cached_property
    def _first_two(self) -> list[Path]:
        return list(islice(walk_images(self._images or self.folder), 2))

    def _name_of(self, path: Path, fallback: str) -> str:
        """Where the user gave a folder of images, its copy of the picture is the one that counts."""
        name = Path(os.path.relpath(path, self.folder)).as_posix()
        if self._images and not self.only and not path.is_relative_to(self._images):
            return name if self.find(name) else fallback
        return name if is_image_path(self.folder.resolve() / name) else path.as_posix()

    def _with_folders(self, home: Path, name: str) -> str:
        """Keep day1/a and day2/a apart. Folders such as "labels" or "Shapes" have no twin among the pictures."""
        folders = [part for part in home.relative_to(self.folder).parts if folded(part) not in _LABEL_FOLDERS]
        return "/".join([*folders, name])

    def _homes_near(self, folder: Path) -> list[Path]:
        """Where the pictures of the label files in `folder` may be: in it, or in its twin, as for Shapes and Images."""
        if folder not in self._homes:
            self._homes[folder] = [folder]
            for above in (folder, folder.parent):
                if folded(above.name) in _LABEL_FOLDERS:
                    with suppress(OSError):
                        twins = sorted(path for path in above.parent.iterdir() if folded(path.name) in PICTURE_FOLDERS)
                        self._homes[folder] += [twin / folder.relative_to(above) for twin in twins]
        return self._homes[folder]

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        """The pictures right in a folder, by name and by stem."""
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError):
                for path in folder.iterdir():
                    if path.name.lower().endswith(SUFFIXES):
                        listing.setdefault(folded(path.name), []).append(path)
                        listing.setdefault(folded(path.stem), []).append(path)
        return self._listings[folder]
