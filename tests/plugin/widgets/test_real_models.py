"""Classes, curves, channels and pixel sizes in the widgets, with models that were really trained."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from npe2 import PluginManager
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

import napari_gabor_parts as gp
from napari_gabor_parts import exports
from napari_gabor_parts.curves import resample
from napari_gabor_parts.labels import Source
from napari_gabor_parts.plugin import annotate_in_viewer, detect_in_viewer, review_in_viewer
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.widgets.detect import DetectWidget
from napari_gabor_parts.plugin.widgets.train import TrainWidget
from napari_gabor_parts.samples.synthetic import draw_specimen

PARTS = gp.Landmarks(("tip", "notch", "heel"), curves=(gp.Curve("rim", 16, closed=True),))
TURNS = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def rim(angles=TURNS):
    points = (1 + 0.25 * np.cos(angles) + 0.2 * np.cos(2 * angles) + 0.1 * np.sin(3 * angles)) * np.exp(1j * angles)
    return 30 * np.column_stack([points.imag, points.real])


def scene(folder, seed):
    """A pebble with an outline, a pale triangle with landmarks, and a ring that has only a box."""
    rng = np.random.default_rng(seed)
    outline = rim() + rng.uniform(55, 65, 2)
    corners = np.array([[30, 150], [45, 215], [95, 170]]) + rng.normal(0, 2, (3, 2))
    box = np.array([[130, 90], [175, 135]]) + rng.integers(-9, 9, 2)
    canvas = Image.fromarray(rng.normal(150, 5, (210, 250)).astype(np.uint8))
    pen = ImageDraw.Draw(canvas)
    pen.polygon(outline[:, ::-1].ravel().tolist(), fill=50)
    pen.polygon(corners[:, ::-1].ravel().tolist(), fill=230)
    pen.ellipse(box[:, ::-1].ravel().tolist(), outline=30, width=5)
    image = gp.ImageRef(folder / f"{seed}.png")
    Image.fromarray(gaussian_filter(np.array(canvas), 0.7)).save(image.path)
    blank = gp.Instance(image, "", np.full((3, 2), np.nan), (Source.HAND,) * 3)
    return (
        replace(blank, name="0", class_name="ring", box=box.astype(float)),
        replace(blank, name="1", class_name="pebble", traces={"rim": gp.Trace(outline)}),
        replace(blank, name="2", class_name="triangle", points=corners),
    )


@pytest.fixture(scope="module")
def three_kinds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    return gp.train(gp.Labels(PARTS, tuple(each for seed in range(4) for each in scene(folder, seed))), shape="rigid")


def test_each_kind_of_object_can_be_picked_mapped_and_drawn(make, viewer_model, three_kinds, tmp_path):
    panel = make(TrainWidget).model
    layer = viewer_model.add_image(gp.read_image(scene(tmp_path, 9)[0].image))
    assert len(detect_in_viewer(viewer_model, three_kinds, layer).objects) == 3
    assert np.isfinite(panel.sketch.drawing.dots[:, 0]).sum() == 16
    expected = {
        "pebble": ((20, 20, 100, 100), ("rim",)),
        "triangle": ((20, 140, 100, 220), PARTS.names),
        "ring": ((120, 80, 185, 145), ("part 1", "part 2", "part 3")),
    }
    for name, (region, parts) in expected.items():
        findings = detect_in_viewer(viewer_model, three_kinds, layer, region=region)
        findings.show_candidates()
        picked = findings.pick(1)
        assert (picked.class_name, list(picked.traces)) == (name, ["rim"] * (name == "pebble"))
        assert findings.part_names[:3] == parts
        assert len(viewer_model.layers["part likelihood"].data) == len(findings.part_names)


def test_an_outline_from_a_smaller_level_is_refined_at_full_resolution(three_kinds, tmp_path):
    _, pebble, _ = scene(tmp_path, 9)
    image = gp.read_image(pebble.image)
    large = image.repeat(8, axis=0).repeat(8, axis=1)
    shifted = np.roll(large, 8, axis=1)[::2, ::2]
    (found,) = (each for each in gp.detect_levels(three_kinds, [large, shifted], zoom=8) if each.traces)
    (direct,) = (each for each in three_kinds.detect(large, zoom=8) if each.traces)
    assert np.abs(found.box - direct.box).max() < 4


def test_the_landmarks_of_another_class_are_not_counted_as_missing(tmp_path):
    ring, pebble, triangle = scene(tmp_path, 0)
    chipped = replace(triangle, name="3", points=triangle.points * [[1], [1], [np.nan]] + 5)
    exports.export(gp.Labels(PARTS, (ring, pebble, triangle, chipped)), tmp_path / "out")
    with (tmp_path / "out/measurements.csv").open(newline="", encoding="utf-8") as file:
        assert [row["points_missing"] for row in csv.DictReader(file)] == ["0", "0", "0", "1"]


def test_where_a_model_starts_an_outline_makes_no_difference_of_shape(tmp_path):
    fine = np.linspace(0, 2 * np.pi, 1600, endpoint=False)
    even = resample(rim(fine), 1600, closed=True)
    traces = [{"rim": gp.Trace(np.roll(even, shift, axis=0)[::100], Source.PREDICTED)} for shift in (0, 25, -40)]
    instances = (gp.Instance(gp.ImageRef(tmp_path), "0", np.empty((0, 2)), (), traces=each) for each in traces)
    shapes = exports.procrustes(gp.Labels(replace(PARTS, names=()), tuple(instances))).points
    assert shapes.var(axis=0).sum() < 1e-4


def test_a_folder_is_searched_by_its_pixel_size_unless_the_zoom_is_set(make, viewer_model, model, tmp_path):
    image, _ = draw_specimen(100, scale=0.3, shape=(120, 160))
    for name in "ab":
        tifffile.imwrite(tmp_path / f"{name}.tif", image, ome=True, metadata={"PhysicalSizeX": 10.0})
    zoom = make(DetectWidget).settings.controls["zoom"]
    models = Workspace.of(viewer_model).models
    for value in (1, ""):
        zoom.value = value
        assert models.detect_settings.zoom == (value or None)
    annotate_in_viewer(viewer_model, tmp_path, assist=False)
    calibrated = replace(model, pixel_size=3.0)
    assert all(row.score > 0.5 for row in review_in_viewer(viewer_model, calibrated))
    assert {row.problem for row in review_in_viewer(viewer_model, calibrated, zoom=1)} == {"nothing found"}


def test_a_grey_model_tracks_the_channel_on_view(make, qtbot, viewer_model, model, unseen, tmp_path):
    film = np.array([[np.full_like(unseen[0][0], 9), np.roll(unseen[0][0], step, axis=1)] for step in range(3)])
    tifffile.imwrite(tmp_path / "film.tif", film, imagej=True, metadata={"axes": "TCYX"})
    search = make(DetectWidget).search
    workspace = Workspace.of(viewer_model)
    workspace.models.use(model)
    PluginManager.instance().discover()
    viewer_model.open(tmp_path / "film.tif")
    viewer_model.dims.set_current_step(1, 1)
    search.track.native.click()
    qtbot.waitUntil(lambda: workspace.session is not None and not search.job.running, timeout=60_000)
    qtbot.waitUntil(lambda: not workspace.session.search.running, timeout=60_000)
    assert [each.image.frame for each in workspace.session.project.results().instances] == [0, 1, 2]


def test_tracking_tells_that_plain_pages_are_a_film(make, qtbot, viewer_model, model, unseen, tmp_path):
    film = np.array([np.roll(unseen[0][0], step, axis=1) for step in range(2)])
    tifffile.imwrite(path := tmp_path / "film.tif", film, photometric="minisblack")
    search = make(DetectWidget).search
    workspace = Workspace.of(viewer_model)
    workspace.models.use(model)
    PluginManager.instance().discover()
    viewer_model.open(path)
    search.track.native.click()
    qtbot.waitUntil(lambda: workspace.session is not None and not search.job.running, timeout=60_000)
    qtbot.waitUntil(lambda: not workspace.session.search.running, timeout=60_000)
    assert workspace.session.project.films == {path}


def test_the_review_s_tabs_get_their_room_back_in_the_next_folder(hands, wings, blanks, model):
    tabs = hands.open("Review").panel.tabs
    for folder in (blanks, wings):
        annotate_in_viewer(hands.viewer, folder, assist=False)
        review_in_viewer(hands.viewer, model)
        hands.wait()
    assert tabs.tabBar().tabRect(2).width() > 0
