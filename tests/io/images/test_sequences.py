import numpy as np
import pytest
import tifffile

from napari_gabor_parts.io.images import is_film, leaves_kind_open, open_image, series_of

PAGES = np.zeros((8, 20, 30), np.uint8)


def series_in(path, kind=None, **choices):
    with open_image(path, **choices) as file:
        return series_of(file, kind)


def saved_by_imagej(entries=""):
    return {"description": f"ImageJ=1.54f\nimages=8\nslices=8\n{entries}", "metadata": None, "resolution": (4, 4)}


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, None),
        ({"metadata": None}, None),
        (saved_by_imagej(), None),
        (saved_by_imagej("unit=um\nspacing=0.25\n"), None),
        (saved_by_imagej("unit=um\nspacing=2\n"), "focal"),
        ({"imagej": True, "metadata": {"axes": "ZYX"}}, "focal"),
        ({"imagej": True, "metadata": {"axes": "TYX"}}, "film"),
        ({"metadata": {"axes": "TYX"}}, "film"),
    ],
)
def test_pages_are_what_the_file_says_and_otherwise_separate(tmp_path, options, kind):
    tifffile.imwrite(path := tmp_path / "a.tif", PAGES, **options)
    assert series_in(path) == [(range(8), kind or "pages")]
    assert is_film(path) == (kind == "film")
    with open_image(path) as file:
        assert leaves_kind_open(file) == (kind is None)


def test_each_scene_is_a_series_of_the_kind_that_it_states(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        for axes, shape in [("ZYX", (5,)), ("TZYX", (2, 5)), ("YX", ())]:
            file.write(np.zeros((*shape, 8, 8), np.uint8), metadata={"axes": axes})
    assert series_in(path) == [(range(5), "focal"), (range(5, 7), "film"), (range(7, 8), "pages")]
    assert [series.kind for series in series_in(path, plane=0)] == ["pages", "film", "pages"]
    assert {series.kind for series in series_in(path, "film")} == {"film"}
