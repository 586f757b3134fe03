import unicodedata

import pytest
import zarr

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.image_names import ImageFinder, is_image_path, name_in


def find_images(names, folder, images=None, **options):
    return ImageFinder(folder, images, **options).find_all(names)


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    "name",
    [
        "left/é.png",
        "left\\é.png",
        "D:\\Data\\LEFT\\É.PNG",
        "/home/someone/left/é.png",
        unicodedata.normalize("NFD", "left/é.png"),
        "left/é",
    ],
)
def test_the_folders_in_a_name_choose_among_namesakes(tmp_path, name):
    make(tmp_path, "left/é.png", "right/é.png")
    assert find_images([name], tmp_path)[name].samefile(tmp_path / "left/é.png")


def test_two_candidates_is_an_error_that_the_images_folder_settles(tmp_path):
    make(tmp_path, "left/a.png", "right/a.png")
    with pytest.raises(LabelsError, match=r"'a\.png' could be .*left.* or .*right"):
        find_images(["a.png"], tmp_path)
    assert find_images(["a.png"], tmp_path, tmp_path / "right") == {"a.png": tmp_path / "right/a.png"}


def test_two_names_cannot_share_one_image(tmp_path):
    make(tmp_path, "a.png")
    with pytest.raises(LabelsError, match="both match"):
        find_images(["C:/left/a.png", "C:/right/a.png"], tmp_path)


@pytest.mark.parametrize(
    ("present", "names", "search"),
    [
        (["left/other.png"], ["left/a.png"], True),
        ([], ["left/a.png", "right/a.png"], True),
        ([], ["left/a.png"], False),
    ],
)
def test_labels_of_a_deleted_image_do_not_move_to_its_namesake(tmp_path, present, names, search):
    make(tmp_path, "right/a.png", *present)
    assert find_images(names, tmp_path, search=search)["left/a.png"] == tmp_path / "left/a.png"


def test_a_name_leads_back_to_its_image_from_a_linked_folder(tmp_path):
    make(tmp_path, "images/a.png", "deep/down/x")
    link = tmp_path / "link"
    link.symlink_to(tmp_path / "deep/down")
    name = name_in(link, tmp_path / "images/a.png")
    assert name == "../../images/a.png"
    assert find_images([name], link)[name] == tmp_path / "images/a.png"


@pytest.mark.parametrize("name", ["day1/a.png", "D:\\study\\day1\\a.png", "day1/images/a.png", "north/a.png"])
@pytest.mark.parametrize("present", ["day2/a.png", "day2/images/a.png"])
def test_an_image_is_not_its_namesake_in_another_folder(tmp_path, name, present):
    make(tmp_path, present)
    assert not find_images([name], tmp_path)[name].exists()


def test_nor_is_it_when_that_folder_is_given(tmp_path):
    make(tmp_path, "day2/a.png", "right/a.png", "right/b.png")
    assert not find_images(["day1/a.png"], tmp_path, tmp_path / "day2")["day1/a.png"].exists()
    assert not find_images(["left/a.png", "right/b.png"], tmp_path, tmp_path / "right")["left/a.png"].exists()


def test_a_folder_whose_name_says_nothing_may_hold_any_image(tmp_path):
    make(tmp_path, "Photos/a.png")
    assert find_images(["C:/Bay 2018/a.png"], tmp_path) == {"C:/Bay 2018/a.png": tmp_path / "Photos/a.png"}


def test_a_zarr_folder_is_an_image_whatever_its_name(tmp_path):
    zarr.create_array(tmp_path / "scans" / "embryo", shape=(8, 8), dtype="u1")
    assert find_images(["embryo"], tmp_path) == {"embryo": tmp_path / "scans" / "embryo"}
    assert [is_image_path(tmp_path / name) for name in ("scans/embryo", "scans")] == [True, False]
