from collections import Counter

import pytest

from napari_gabor_parts.errors import ImageError
from napari_gabor_parts.io.images import left_out_note, list_images


def test_images_are_listed_in_natural_order_without_clutter(tmp_path):
    images = ["2.png", "10.JPG", "b/img744.tif", "b/img0777.ome.tiff", "C.mp4", "křídlo.jpeg"]
    clutter = ["Thumbs.db", "._2.png", ".DS_Store", "notes.txt", "__MACOSX/2.png", ".cache/1.png"]
    for name in images + clutter:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_images(tmp_path) == [tmp_path / name for name in images]


def test_other_kinds_of_file_are_counted_but_not_labels_and_tables(tmp_path):
    for name in ["a.png", "a.heic", "b.CR2", "c.cr2", "labels.csv", "Thumbs.db", ".a.heic", "a.overlay.jpg"]:
        (tmp_path / name).touch()
    left_out = Counter()
    assert list_images(tmp_path, left_out) == [tmp_path / "a.png"]
    assert left_out_note(left_out).endswith("left out: 2 .cr2, 1 .heic.")


def test_links_are_followed_but_not_in_circles(tmp_path):
    for folder in ("here", "there"):
        (tmp_path / folder).mkdir()
    (tmp_path / "there/a.png").touch()
    (tmp_path / "here/link").symlink_to(tmp_path / "there")
    (tmp_path / "there/back").symlink_to(tmp_path / "here")
    assert list_images(tmp_path / "here") == [tmp_path / "here/link/a.png"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ImageError, match="gone"):
        list_images(tmp_path / "gone")
