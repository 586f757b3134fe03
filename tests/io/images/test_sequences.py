import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

from napari_gabor_parts.io.images import Series, is_film, open_image, series_of
from napari_gabor_parts.samples.synthetic import draw_specimen


@pytest.fixture(scope="module")
def stacks():
    wing = draw_specimen(100)[0]
    noise = np.random.default_rng(0).normal(0, 3, (8, *wing.shape))
    clean = {
        "pages": [draw_specimen(seed, angle=0, scale=1)[0] for seed in range(8)],
        "film": [draw_specimen(100, centre=(190, 200 + 12 * step))[0] for step in range(8)],
        "focal": [gaussian_filter(wing, 1.5 * abs(plane - 3)) for plane in range(8)],
        "scattered": [
            np.hstack([gaussian_filter(part, abs(plane - depth)) for depth, part in enumerate(np.hsplit(wing, 8))])
            for plane in range(8)
        ],
        "still": [wing] * 8,
        "fading": [wing * 0.7**step for step in range(8)],
        "aligned": [gaussian_filter(np.roll(wing, 9 * (step % 2), 0), step % 3) for step in range(8)],
    }
    return {name: (pages + noise).clip(0, 255).astype(np.uint8) for name, pages in clean.items()}


def series_in(path, kind=None, **choices):
    with open_image(path, **choices) as file:
        return series_of(file, kind)


@pytest.mark.parametrize("options", [{}, {"imagej": True, "metadata": {"axes": "ZYX"}}], ids=["plain", "slices"])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("pages", "pages"),
        ("film", "film"),
        ("focal", "focal"),
        ("scattered", "focal"),
        ("still", "film"),
        ("fading", "film"),
    ],
)
def test_pages_without_a_trusted_axis_are_known_by_their_content(tmp_path, stacks, name, kind, options):
    tifffile.imwrite(tmp_path / "a.tif", stacks[name], **options)
    assert series_in(tmp_path / "a.tif") == [Series(range(8), kind)]
    assert is_film(tmp_path / "a.tif") == (kind == "film")


def test_pages_that_differ_in_sharpness_but_also_in_layout_are_no_focal_stack(tmp_path, stacks):
    tifffile.imwrite(tmp_path / "a.tif", stacks["aligned"])
    assert series_in(tmp_path / "a.tif")[0].kind != "focal"


def test_each_scene_is_a_series_of_the_kind_that_it_states(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        for axes, shape in [("ZYX", (5,)), ("TZYX", (2, 5)), ("YX", ())]:
            file.write(np.zeros((*shape, 8, 8), np.uint8), metadata={"axes": axes})
    assert series_in(path) == [(range(5), "focal"), (range(5, 7), "film"), (range(7, 8), "pages")]
    assert [series.kind for series in series_in(path, plane=0)] == ["pages", "film", "pages"]
    assert {series.kind for series in series_in(path, "film")} == {"film"}
