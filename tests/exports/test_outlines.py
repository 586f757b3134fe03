"""Sizes, semilandmarks and Fourier coefficients of curves."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from label_examples import instance

import napari_gabor_parts as gp
from napari_gabor_parts import curves, exports
from napari_gabor_parts.labels import Curve, Labels, Landmarks, Scale, Source, Trace

CORNERS = np.array([[10.0, 10], [10, 50], [40, 50], [40, 10]])
RIM = Curve("rim", 20, closed=True)
COEFFICIENTS = [f"{letter}{number}" for letter in "ABCD" for number in range(1, 7)]


def shell():
    """An outline with no symmetry, as x + iy with y up. It runs anticlockwise from near the end of its long axis."""
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    return np.exp(1j * angles[:, None] * [1, -1, 2, -3]) @ [100, 30, 8 + 12j, -4 + 8j]


def outlined(*outlines, source=Source.HAND):
    traces = ({"rim": Trace(np.column_stack([300 - line.imag, 300 + line.real]), source)} for line in outlines)
    objects = (instance(Path(f"/absent/{at}.png"), [], traces=own) for at, own in enumerate(traces))
    return Labels(Landmarks((), curves=(RIM,)), tuple(objects))


def framed(folder):
    landmarks = Landmarks(tuple("abcd"), curves=(Curve("edge", 5, start="a", end="b"),))
    traces = {"edge": Trace(np.array([[10.0, 10], [0, 30], [10, 50]]))}
    return Labels(landmarks, tuple(instance(folder / f"{name}.png", CORNERS, traces=traces) for name in "xy"))


def test_the_number_of_semilandmarks_changes_their_rows_and_not_the_size(tmp_path):
    for count in (5, 60):
        tables, _ = exports.tabulate(framed(tmp_path), semilandmarks=count)
        assert tables["measurements"]["centroid_size_px"].tolist() == [50, 50]
        assert len(tables["coordinates"]) == 2 * (4 + count - 2)
        assert len(tables["sliders"]) == count - 2
    circle = outlined(40 * np.exp(1j * np.linspace(0, 2 * np.pi, 720, endpoint=False)))
    sizes = [exports.tabulate(circle, semilandmarks={"rim": n})[0]["measurements"]["centroid_size_px"] for n in (8, 90)]
    np.testing.assert_allclose(sizes, 40, rtol=1e-4)


def test_chosen_points_make_up_the_size_the_shape_and_the_tps(tmp_path):
    exports.export(framed(tmp_path), tmp_path / "out", points=["d", "edge"], semilandmarks=3)
    chosen = np.array([*CORNERS[[0, 1, 3]], [0, 30]])
    sizes = pd.read_csv(tmp_path / "out/measurements.csv")["centroid_size_px"]
    np.testing.assert_allclose(sizes, np.linalg.norm(chosen - chosen.mean(axis=0)))
    assert list(pd.read_csv(tmp_path / "out/procrustes.csv").filter(like="_x")) == ["a_x", "b_x", "d_x", "edge_02_x"]
    assert pd.read_csv(tmp_path / "out/sliders.csv").to_numpy().tolist() == [[1, 4, 2]]
    assert (tmp_path / "out/semilandmarks.tps").read_text().startswith("LM=4\n10 -10\n50 -10\n10 -40\n30 0\n")


@pytest.mark.filterwarnings("ignore:.*images not found")
def test_the_tps_needs_no_images_and_has_the_tables_ids(tmp_path):
    labels = framed(tmp_path)
    labels = replace(labels, instances=(replace(labels.instances[0], columns={"ID": "F-07"}), labels.instances[1]))
    exports.export(labels, tmp_path / "out")
    written = gp.read_labels(tmp_path / "out/semilandmarks.tps", need_images=False).instances
    np.testing.assert_allclose(written[0].points[:4], CORNERS)
    ids = pd.read_csv(tmp_path / "out/measurements.csv")["ID"].tolist()
    assert ids == [record.columns["ID"] for record in written] == ["F-07", "y"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": ["z"]}, "no landmark or curve 'z'"),
        ({"semilandmarks": {"z": 9}}, "no curve 'z'"),
        ({"semilandmarks": 10**9}, "from 3 to"),
        ({"harmonics": 0}, "from 1 to"),
        ({"fps": 0}, "above 0"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(gp.GaborPartsError, match=message):
        exports.tabulate(framed(tmp_path), **options)


@pytest.mark.parametrize("aspect", [1, 1.3])
def test_a_staircase_of_pixels_has_the_length_and_area_of_the_smooth_outline(aspect):
    scale = Scale(1, "mm", aspect)
    fine = np.interp(np.arange(0, 400, 0.1), np.arange(400), shell(), period=400)
    labels = outlined(fine, fine.round())
    labels = replace(labels, instances=tuple(replace(each, scale=scale) for each in labels.instances))
    smooth, stepped = exports.tabulate(labels)[0]["measurements"][["rim_perimeter_real", "rim_area_real"]].to_numpy()
    np.testing.assert_allclose(stepped, smooth, rtol=0.005)


def test_fourier_coefficients_are_those_of_the_slow_formula():
    line = shell()
    even = curves.resample(np.column_stack([line.real, line.imag]), 4000, closed=True)
    waves = np.arange(1, 7)[:, None] * np.linspace(0, 2 * np.pi, len(even), endpoint=False)

    def series(points):
        return np.array([2 * wave(waves) @ axis / len(axis) for axis in points.T for wave in (np.cos, np.sin)])

    # Start where the first ellipse is furthest from its centre, and turn and scale that point to (1, 0).
    a, b, c, d = series(even)[:, 0]
    ellipse = (a + 1j * c) * np.cos(waves[0]) + (b + 1j * d) * np.sin(waves[0])
    start = np.where(np.cos(waves[0]) > 0, abs(ellipse), 0).argmax()
    moved = np.roll(even @ [1, 1j], -start) / ellipse[start]
    table = exports.tabulate(outlined(line), harmonics=6)[0]["fourier"]
    np.testing.assert_allclose(
        table[COEFFICIENTS].T[0], series(np.column_stack([moved.real, moved.imag])).ravel(), atol=1e-3
    )
    assert table.loc[0, ["A1", "B1", "C1"]].tolist() == [1, 0, 0]


@pytest.mark.parametrize("first_start", [0, 95, 105, 200])
def test_fourier_coefficients_depend_on_neither_pose_nor_start_nor_direction(first_start):
    rng = np.random.default_rng(0)
    copies = [np.roll(shell(), rng.integers(400))[:: (-1) ** at] * complex(*rng.normal(size=2)) for at in range(8)]
    table = exports.tabulate(outlined(np.roll(shell(), first_start), *copies), harmonics=6)[0]["fourier"]
    assert np.ptp(table[COEFFICIENTS].to_numpy(), axis=0).max() < 1e-6
    assert not table["mirrored"].any()


def test_no_outline_is_upside_down_where_they_start_near_the_minor_axis():
    labels = outlined(*(np.roll(shell(), -start) for start in range(80, 120, 4)), source=Source.PREDICTED)
    anchored = tuple(
        replace(each, points=each.traces["rim"].points[:1], sources=(Source.HAND,)) for each in labels.instances
    )
    table = exports.tabulate(Labels(Landmarks(("a",), curves=(replace(RIM, start="a"),)), anchored))[0]["fourier"]
    assert np.ptp(table[COEFFICIENTS].to_numpy(), axis=0).max() < 1e-6


def test_a_mirror_image_that_a_model_found_is_reflected_and_marked():
    table = exports.tabulate(outlined(shell(), shell(), shell().conj(), source=Source.PREDICTED))[0]["fourier"]
    assert table["mirrored"].tolist() == [0, 0, 1]
    assert np.ptp(table[COEFFICIENTS].to_numpy(), axis=0).max() < 1e-6
