"""A whole working day in a real window, through mouse and key events alone."""

import csv

import numpy as np
import pytest
from napari.layers import Image, Points, Shapes
from PIL import Image as PillowImage
from qtpy.QtCore import QPoint

import napari_gabor_parts as gp
from napari_gabor_parts.labels import Source
from napari_gabor_parts.plugin.state.results import State
from napari_gabor_parts.samples.synthetic import LANDMARKS

CLICK = 1.0  # A click lands on a whole screen pixel, which is less than this in the image.
FOUND = 4.0


def on_view(hands):
    (instance,) = hands.editor.objects
    return instance


def distance(points, others):
    return np.linalg.norm(points - others, axis=-1)


def test_from_the_first_click_to_a_checked_table(hands, answer, notices, wings, truth, tmp_path):
    PillowImage.fromarray(np.full((300, 400), 200, np.uint8)).save(wings / "z_empty.png")
    true = lambda: truth[hands.editor.image.path.name]  # noqa: E731

    # Open the folder and name the landmarks.
    annotate = hands.open("Annotate landmarks")
    answer(wings)
    hands.press(annotate.files.folder)
    hands.wait(annotate.files.job)
    hands.type(", ".join(LANDMARKS.names))
    hands.key("Enter")
    project = hands.editor.project
    assert project.landmarks.names == LANDMARKS.names
    assert hands.editor.image.path.name == "synthetic_000.png"

    # Two wings by hand, with a slip that is undone, and a ruler.
    hands.click((20, 20))
    hands.key("Ctrl+Z")
    for point in true():
        hands.click(point)
    assert distance(on_view(hands).points, true()).max() < CLICK
    hands.press(annotate.folds["Scale"].heading)
    hands.press(annotate.scale.measure)
    hands.click((350, 50))
    hands.click((350, 450))
    hands.press(annotate.scale.for_folder)
    hands.key("F")
    for point in true():
        hands.click(point)
    hands.key("Enter")

    # The third is proposed. One point is dragged and stays; the rest are accepted.
    hands.wait()
    assert project.state(hands.editor.image) is State.PREDICTED
    assert np.median(distance(on_view(hands).points, true())) < FOUND
    moved = true()[3] + (0, 8)
    hands.drag(on_view(hands).points[3], moved)
    hands.wait()
    assert distance(on_view(hands).points[3], moved) < 2 * CLICK
    hands.drag(on_view(hands).points[3], true()[3])
    hands.wait()
    third = hands.editor.image
    hands.key("Enter")
    assert [source is Source.CORRECTED for source in project.objects(third)[0].sources] == [
        index == 3 for index in range(12)
    ]

    # The fourth proposal is rejected. One landmark is hidden, and two clicks place the others.
    hands.wait()
    hands.key("R")
    assert hands.editor.objects == ()
    hands.click(true()[0])
    hands.key("H")
    hands.click(true()[2])
    hands.wait()
    assert on_view(hands).placed == [0, *range(2, 12)]
    assert np.nanmedian(distance(on_view(hands).points, true())) < FOUND
    hands.key("Enter")
    hands.wait()

    # Train, save, and search the fifth wing.
    train = hands.open("Train model")
    hands.press(train.train)
    hands.wait(train.job)
    answer(tmp_path / "wings.gparts")
    hands.press(train.save)
    assert gp.load_model(tmp_path / "wings.gparts").landmarks.names == LANDMARKS.names
    detect = hands.open("Detect")
    hands.press(detect.search.detect)
    hands.wait(detect.search.job, detect.search.maps_job)
    layers = hands.viewer.layers
    kinds = [type(layers[name]) for name in ("likelihood", "part likelihood", "hypotheses", "landmarks")]
    assert kinds == [Image, Image, Shapes, Points]
    assert list(layers["landmarks"].features["name"]) == list(LANDMARKS.names)
    assert np.median(distance(layers["landmarks"].data, true())) < FOUND / 2
    assert distance(layers["hypotheses"].data[0].mean(axis=0), true().mean(axis=0)) < 50
    part = layers["part likelihood"]
    peaks = [
        part.data_to_world((i, *np.unravel_index(each.argmax(), each.shape)))[1:] for i, each in enumerate(part.data)
    ]
    assert np.median(distance(np.array(peaks), true())) < 15

    # Search the folder. The empty image comes first; the hand's points are as they were.
    by_hand = dict(project.document.objects)
    hands.press(detect.search.folder)
    hands.wait(hands.workspace.session.search)
    review = hands.open("Review").panel
    assert len(review.sheet.rows) == 11
    assert project.document.objects == by_hand
    hands.choose_row(review.sheet.view, 0)
    assert hands.editor.image.path.name == "z_empty.png"
    assert len(layers["landmarks"].data) == 0
    assert hands.viewer.dims.nsteps[0] == 1
    hands.key("Enter")
    accepted = hands.editor.image
    assert accepted == review.sheet.rows[1].image
    hands.key("Enter")
    rejected = hands.editor.image
    hands.key("R")
    assert set(project.training_labels().by_image()) == {*by_hand, accepted}

    # A point of the shape plot opens its image.
    hands.wait()
    review.tabs.setCurrentWidget(review.shapes)
    plot = review.shapes.plot
    hands.qtbot.waitUntil(lambda: plot.figure is not None, timeout=60_000)
    ((x, y),) = plot.on_screen(hands.workspace.session.reviewer.overview.space.scores[:1, :2])
    hands.press(plot, QPoint(round(x), round(y)))
    assert hands.editor.image != rejected

    # The export says who placed each point, and has the scale.
    answer(tmp_path / "table.csv")
    exporter = hands.open("Export")
    hands.press(exporter.export)
    hands.wait(exporter.job)
    with (tmp_path / "table.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["x"]]
    assert len(rows) == 9 * 12 - 1
    assert {row["source"] for row in rows} == {"hand", "corrected", "accepted", "predicted"}
    assert all(float(row["units_per_pixel"]) == pytest.approx(1 / 400, rel=0.01) for row in rows)
    saved = gp.read_labels(wings / "landmarks.labels.csv")
    assert len(saved.by_image()) == 7
    hands.wait()
    assert [text for text in notices if not text.startswith(("Saved", "Searched", "Wrote"))] == []
