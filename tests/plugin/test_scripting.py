"""The scripted calls, on a viewer with no window."""

from dataclasses import replace

import dask.array
import numpy as np
import pytest
from napari.layers import Image, Points, Shapes, Tracks
from skimage.transform import downscale_local_mean

from napari_gabor_parts.detection import Detections
from napari_gabor_parts.errors import SettingsError
from napari_gabor_parts.plugin import detect_in_viewer, track_in_viewer, train_in_viewer
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.samples.synthetic import LANDMARKS, draw_slide, draw_specimen


def in_pixels(points_layer, image_layer):
    return np.array([image_layer.world_to_data(points_layer.data_to_world(p)) for p in points_layer.data])


def error(points, truth):
    return np.linalg.norm(points - truth, axis=1).mean()


def test_detection_makes_its_layers_and_a_second_run_updates_them(viewer_model, model, unseen):
    placement = {"scale": (0.5, 0.5), "translate": (100, -30), "rotate": 20, "units": "um"}
    layers = []
    for pixels, truth in unseen[:2]:
        image = viewer_model.add_image(pixels, **placement)
        findings = detect_in_viewer(viewer_model, model, image)
        layers.append(
            [viewer_model.layers[name] for name in ("likelihood", "part likelihood", "hypotheses", "landmarks")]
        )
        _, parts, shapes, points = layers[-1]
        assert [type(layer) for layer in layers[-1]] == [Image, Image, Shapes, Points]
        assert error(in_pixels(points, image), truth) < 1.5
        assert points.units == image.units
        assert list(points.features["name"]) == list(LANDMARKS.names)
        np.testing.assert_array_equal(points.features["confidence"], findings.objects[0].confidence)
        assert list(shapes.features["score"]) == sorted(
            (hypothesis.score for hypothesis in findings.hypotheses), reverse=True
        )
        assert len(parts.data) == 12
        assert viewer_model.layers.index(layers[-1][0]) > viewer_model.layers.index(image)
    assert all(first is second for first, second in zip(*layers, strict=True))


@pytest.mark.parametrize(
    "as_layer",
    [
        lambda pixels: Image(np.stack([pixels] * 3 + [np.full_like(pixels, 255)], axis=-1)),
        lambda pixels: Image(pixels.astype(np.uint16) * 257),
        lambda pixels: Image(dask.array.from_array(np.stack([pixels * 0, pixels, pixels * 0]), (1, 99, 99))),
        lambda pixels: Image([pixels, downscale_local_mean(pixels, 2).astype(np.uint8)]),
    ],
    ids=["rgba", "16-bit", "lazy stack", "pyramid"],
)
def test_every_kind_of_layer_gives_the_same_landmarks(viewer_model, model, unseen, as_layer):
    """DeepLabCut 1608 and 1885, SLEAP 1538."""
    pixels = unseen[0][0]
    detect_in_viewer(viewer_model, model, viewer_model.add_layer(as_layer(pixels)))
    assert error(viewer_model.layers["landmarks"].data[:, -2:], model.detect(pixels)[0].points) < 0.3


def test_a_blank_image_empties_the_layers(viewer_model, model, unseen):
    """DeepLabCut 518."""
    detect_in_viewer(viewer_model, model, viewer_model.add_image(unseen[0][0]))
    findings = detect_in_viewer(viewer_model, model, viewer_model.add_image(np.zeros((200, 300))))
    assert findings.objects == []
    assert len(viewer_model.layers["landmarks"].data) == len(viewer_model.layers["error ellipses"].data) == 0


def test_threshold_picking_and_parts_need_no_new_search(viewer_model, model, unseen, monkeypatch):
    findings = detect_in_viewer(viewer_model, model, viewer_model.add_image(unseen[0][0]), min_score=1.0)
    monkeypatch.setattr(type(model), "detect", None)
    layers = viewer_model.layers
    findings.set_threshold(0.5)
    assert len(layers["landmarks"].data) == 12
    findings.pick(1)
    assert error(layers["landmarks"].data, unseen[0][1]) < 1.5
    findings.show_likelihood("L3_tip")
    assert (layers["likelihood"].visible, layers["part likelihood"].visible) == (False, True)
    assert viewer_model.dims.point[0] == LANDMARKS.names.index("L3_tip")
    findings.show_candidates()
    best = layers["part candidates"].data[layers["part candidates"].features["rank"] == 1]
    assert np.median(np.linalg.norm(best - unseen[0][1], axis=1)) < 15
    with pytest.raises(SettingsError, match="rank"):
        findings.pick(0)


def test_posterior_samples_are_a_layer(viewer_model, model, unseen):
    detect_in_viewer(viewer_model, model, viewer_model.add_image(unseen[0][0]), refine="mcmc")
    samples = viewer_model.layers["posterior samples"].data.reshape(-1, 12, 2)
    assert len(samples) > 20
    assert error(samples.mean(axis=0), unseen[0][1]) < 2


def test_only_the_field_of_view_is_searched(viewer_model, model):
    pixels, wings = draw_slide(0, (1, 3))
    image = viewer_model.add_image(pixels, scale=(2, 2))
    viewer_model.scene.camera.center = 2 * wings[2].mean(axis=0)
    viewer_model.scene.camera.zoom = viewer_model.canvas.size[1] / (2 * 400)
    (found,) = detect_in_viewer(viewer_model, model, image, field_of_view=True).objects
    assert error(found.points, wings[2]) < 1.5
    np.testing.assert_allclose(viewer_model.scene.camera.center[-2:], 2 * wings[2].mean(axis=0))


def test_tracks_follow_an_object_through_a_stack(viewer_model, model):
    frames, truths = zip(*(draw_specimen(100, centre=(180 + 4 * t, 250)) for t in range(4)), strict=True)
    image = viewer_model.add_image(np.stack(frames), scale=(0.1, 2, 2), translate=(0, 5, 5))
    assert [list(found) for found in track_in_viewer(viewer_model, model, image)] == [["0"]] * 4
    tracks = viewer_model.layers["tracks"]
    assert isinstance(tracks, Tracks)
    for frame, (row, truth) in enumerate(zip(tracks.data, truths, strict=True)):
        centre = image.data_to_world((frame, *truth.mean(axis=0)))
        np.testing.assert_allclose(tracks.data_to_world(row[1:]), centre, atol=2)
    assert error(viewer_model.layers["landmarks"].data[:, 1:], np.concatenate(truths)) < 1.5


def test_training_from_rectangles_on_a_stack(viewer_model, unseen):
    frames, truths = zip(*(draw_specimen(seed) for seed in range(6)), strict=True)
    image = viewer_model.add_image(np.stack(frames))
    boxes = [(truth.min(axis=0), truth.max(axis=0)) for truth in truths]
    corners = [[(t, a, b), (t, a, d), (t, c, d), (t, c, b)] for t, ((a, b), (c, d)) in enumerate(boxes)]
    model = train_in_viewer(viewer_model, viewer_model.add_shapes(corners, shape_type="rectangle"), image)
    found = detect_in_viewer(viewer_model, model, viewer_model.add_image(unseen[0][0])).objects[0]
    np.testing.assert_allclose(found.box, [unseen[0][1].min(axis=0), unseen[0][1].max(axis=0)], atol=25)
    np.testing.assert_array_equal(viewer_model.layers["boxes"].data[0][[0, 2]], found.box.astype(np.float32))


@pytest.mark.parametrize(("found", "shown"), [(True, [0.9, 0.2]), (False, [0.9, 0.2, 0.02])])
def test_hopeless_hypotheses_are_shown_only_when_nothing_is_found(viewer_model, model, unseen, found, shown):
    findings = detect_in_viewer(viewer_model, model, viewer_model.add_image(unseen[0][0]))
    hypotheses = [replace(findings.hypotheses[0], score=score) for score in (0.9, 0.2, 0.02, 0.01)]
    Workspace.of(viewer_model).show(findings.search, Detections(findings.objects if found else [], hypotheses))
    assert list(viewer_model.layers["hypotheses"].features["score"]) == shown


def test_tracking_takes_the_zoom_from_the_layer_s_pixel_size(viewer_model, model):
    image, points = draw_specimen(100, scale=4, shape=(1300, 1700))
    layer = viewer_model.add_image(np.stack([image] * 2), scale=(1, 0.5, 0.5), units=("s", "um", "um"))
    for found in track_in_viewer(viewer_model, replace(model, pixel_size=2.0), layer):
        np.testing.assert_allclose(found["0"].points, points, atol=12)


def test_lines_on_a_slide_are_thin_beside_its_objects(viewer_model, model, unseen):
    slide = dask.array.tile(dask.array.from_array(unseen[0][0]), (50, 50))
    layer = viewer_model.add_image(slide, contrast_limits=(0, 255), multiscale=False)
    findings = detect_in_viewer(viewer_model, model, layer, region=(0, 0, 384, 1024))
    findings.show_candidates()
    layers = viewer_model.layers
    assert len(findings.objects) == 2
    assert max(*layers["hypotheses"].edge_width, layers["outlines"].edge_width, layers["error ellipses"].edge_width) < 5
    assert layers["part candidates"].size.max() < 30
