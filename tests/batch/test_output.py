import csv
import json
import shutil
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import tifffile
from PIL import Image

import napari_gabor_parts as gp
from napari_gabor_parts.batch import tasks
from napari_gabor_parts.batch.searcher import Searcher
from napari_gabor_parts.errors import GaborPartsError, LabelsError
from napari_gabor_parts.io.formats import WRITABLE
from napari_gabor_parts.labels import Source
from napari_gabor_parts.samples.synthetic import draw_specimen


@pytest.fixture
def folder(unseen_path, tmp_path):
    return shutil.copytree(unseen_path.parent, tmp_path / "wings")


def rows(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def searched(model, folder, output, **options):
    """Run, and return the names of the files that were opened."""
    with patch.object(tasks, "open_image", wraps=tasks.open_image) as opened:
        gp.detect_to_file(model, folder, output, workers=1, **options)
    return [call.args[0].name for call in opened.call_args_list]


def tables(output):
    return output.read_bytes(), output.with_suffix(".objects.csv").read_bytes()


def test_a_broken_run_resumes_and_ends_as_an_unbroken_one(model, folder, tmp_path):
    def interrupt(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    output = tmp_path / "found.csv"
    with pytest.raises(KeyboardInterrupt):
        gp.detect_to_file(model, folder, output, workers=1, progress=interrupt)
    assert not json.loads((tmp_path / "found.run.json").read_text())["complete"]
    with pytest.raises(LabelsError, match=r"found\.csv"):
        gp.read_labels(output)
    assert len(searched(model, folder, output)) == 3
    gp.detect_to_file(model, folder, tmp_path / "unbroken.csv")
    assert tables(output) == tables(tmp_path / "unbroken.csv")


def test_only_what_has_changed_is_searched_again(model, folder, tmp_path):
    output = tmp_path / "found.csv"
    gp.detect_to_file(model, folder, output)
    assert searched(model, folder, output) == []
    shutil.copy2(folder / "synthetic_100.png", folder / "synthetic_101.png")
    (folder / "synthetic_104.png").rename(folder / "a.png")
    assert searched(model, folder, output) == ["a.png", "synthetic_101.png"]
    gp.detect_to_file(model, folder, tmp_path / "fresh.csv")
    assert tables(output) == tables(tmp_path / "fresh.csv")


def test_another_model_or_setting_reuses_nothing(model, sample_labels, folder, tmp_path):
    output = tmp_path / "found.csv"
    gp.detect_to_file(model, folder, output)
    assert len(searched(model, folder, output, min_score=0.6)) == 5
    other = gp.train(gp.Labels(sample_labels.landmarks, sample_labels.instances[:4]))
    assert len(searched(other, folder, output, min_score=0.6)) == 5
    record = json.loads((tmp_path / "found.run.json").read_text())
    assert (record["model"], record["settings"]["min_score"], record["complete"]) == (other.identity, 0.6, True)


def test_two_runs_cannot_write_the_same_results(model, folder, tmp_path):
    def start_another(stage, done, total):
        gp.detect_to_file(model, folder, tmp_path / "found.csv")

    with pytest.raises(GaborPartsError, match="Another run"):
        gp.detect_to_file(model, folder, tmp_path / "found.csv", progress=start_another)


@pytest.mark.parametrize("name", ["synthetic.labels.csv", "synthetic_100.png"])
def test_labels_and_images_are_never_replaced(model, folder, name):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(LabelsError, match=name):
        gp.detect_to_file(model, folder, folder / name, format="csv")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "old", "new"), [("a.csv", b"predicted", b"corrected"), ("a.csv", b",0.", b",0.1"), ("a.tps", b".", b".1")]
)
def test_results_that_a_person_has_corrected_are_kept(model, folder, name, old, new):
    gp.detect_to_file(model, folder, folder / name)
    (folder / "a.resume").unlink()
    corrected = (folder / name).read_bytes().replace(old, new, 1)
    (folder / name).write_bytes(corrected)
    with pytest.raises(LabelsError, match="placed by hand"):
        gp.detect_to_file(model, folder, folder / name)
    assert (folder / name).read_bytes() == corrected


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", WRITABLE)
def test_any_format_can_be_written_and_written_again(model, folder, unseen, format):
    image = folder / "synthetic_100.png"
    output = folder / f"found{WRITABLE[format].suffixes[0] if WRITABLE[format].suffixes else '.txt'}"
    for _ in range(2):
        gp.detect_to_file(model, image, output, format=format)
    (found,) = gp.read_labels(output, images=image, y_axis="up").instances
    np.testing.assert_allclose(found.points, model.detect(unseen[0][0])[0].points, atol=0.51)


def test_a_folder_of_results_is_written_again_unless_a_person_has_corrected_one(model, folder, tmp_path):
    for _ in range(2):
        assert gp.detect_to_file(model, folder, tmp_path / "shapes", format="stereomorph").objects == 5
    corrected = tmp_path / "shapes/synthetic_103.txt"
    corrected.write_bytes(corrected.read_bytes().replace(b".", b".1", 1))
    with pytest.raises(LabelsError, match=r"synthetic_103\.txt exists"):
        gp.detect_to_file(model, folder, tmp_path / "shapes", format="stereomorph")


def test_overlays_can_lie_beside_their_film(model, unseen, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([unseen[0][0]] * 2), metadata={"axes": "TYX"})
    gp.detect_to_file(model, tmp_path, tmp_path / "found.csv", overlays=tmp_path)
    assert len(list(tmp_path.glob("a.tif.overlays/*.overlay.jpg"))) == 2


def test_a_model_of_boxes_gives_boxes_and_resumes(sample_labels, folder, unseen, tmp_path):
    def box_of(points):
        return np.array([points.min(axis=0), points.max(axis=0)])

    boxes = [
        gp.Instance(specimen.image, "0", np.empty((0, 2)), (), box_of(specimen.points))
        for specimen in sample_labels.instances
    ]
    model = gp.train(gp.Labels(gp.Landmarks(()), tuple(boxes)), box_parts="grid")
    output = tmp_path / "found.csv"
    gp.detect_to_file(model, folder, output, max_objects=1, overlays=tmp_path / "drawn")
    found = [specimen.box for specimen in gp.read_labels(output).instances]
    np.testing.assert_allclose(found, [box_of(points) for _, points in unseen], atol=30)
    assert gp.detect_to_file(model, folder, tmp_path / "boxes.json").notes == []
    with pytest.raises(LabelsError, match="TPS has no place for boxes"):
        gp.detect_to_file(model, folder, tmp_path / "early.tps")
    assert not list(tmp_path.glob("early.*"))
    before = tables(output)
    assert searched(model, folder, output, max_objects=1, overlays=tmp_path / "drawn") == []
    assert tables(output) == before


def test_overlays_mark_the_landmarks_and_never_become_inputs(model, folder, unseen, tmp_path):
    Image.fromarray(np.full((40, 2500), 900, np.uint16)).save(folder / "blank.tif")
    overlays = folder / "overlays"
    gp.detect_to_file(model, folder, tmp_path / "found.csv", overlays=overlays)
    drawn = gp.read_image(overlays / "synthetic_100.png.overlay.jpg").astype(int)
    assert (np.ptp(drawn[tuple(np.round(unseen[0][1]).astype(int).T)], axis=1) > 100).all()
    sheet = gp.read_image(overlays / "worst.overlay.jpg")
    assert sheet[:100, :400].max() < 30 < sheet[:100, 400:800].mean()  # the blank strip comes first
    (overlays / "synthetic_103.png.overlay.jpg").unlink()
    again = searched(model, folder, tmp_path / "found.csv", overlays=overlays)
    assert [name for name in again if name != "blank.tif"] == ["synthetic_103.png"]


def test_a_video_gives_one_identity_and_a_row_for_every_frame(model, tmp_path, monkeypatch):
    av = pytest.importorskip("av")
    monkeypatch.setattr(tasks, "_FRAMES_OF_VIDEO", 16)
    drawn = [draw_specimen(100, centre=(190, 220 + 3 * n)) for n in range(20)]
    blank = np.full_like(drawn[0][0], 200)
    with av.open(tmp_path / "clip.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "veryfast"}, width=512, height=384)
        for image in [blank, *(image for image, _ in drawn), blank, blank]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
        container.mux(stream.encode())

    summary = gp.detect_to_file(model, tmp_path / "clip.mp4", tmp_path / "found.csv")
    assert (summary.images, summary.objects, summary.empty) == (23, 20, 3)
    found = gp.read_labels(tmp_path / "found.csv").instances
    assert [(prediction.image.frame, prediction.name) for prediction in found] == [(n, "0") for n in range(1, 21)]
    assert rows(tmp_path / "found.objects.csv")[-1][-3:] == ["22", "0.88", ""]
    _, _, coords, *frames = rows(tmp_path / "found.dlc/clip.mp4.dlc.csv")
    assert coords[:4] == ["coords", "x", "y", "likelihood"]
    assert [row[0] for row in frames] == [str(n) for n in range(23)]
    values = np.array([row[1:] for row in frames[1:21]], float).reshape(20, -1, 3)
    assert np.linalg.norm(values[..., 1::-1] - [points for _, points in drawn], axis=2).mean() < 1.5
    before = tables(tmp_path / "found.csv")
    gp.detect_to_file(model, tmp_path / "clip.mp4", tmp_path / "found.csv")
    assert tables(tmp_path / "found.csv") == before
    gp.detect_to_file(model, tmp_path / "clip.mp4", tmp_path / "alone.dlc.csv")
    # The first row names the video, from each file's own folder.
    assert rows(tmp_path / "alone.dlc.csv")[1:] == rows(tmp_path / "found.dlc/clip.mp4.dlc.csv")[1:]
    corrected = tmp_path / "found.dlc/clip.mp4.dlc.csv"
    corrected.write_bytes(corrected.read_bytes().replace(b".", b".1", 1))
    with pytest.raises(LabelsError, match=r"clip\.mp4\.dlc\.csv exists"):
        gp.detect_to_file(model, tmp_path / "clip.mp4", tmp_path / "found.csv")


def test_classes_and_curves_are_written_and_recalled(model, folder, tmp_path, monkeypatch):
    def with_an_edge(searcher, frame, tile):
        found = search(searcher, frame)
        edges = [
            {"edge": gp.Trace(prediction.points[:3] + 1, Source.PREDICTED, prediction.confidence[:3])}
            for prediction in found
        ]
        return [
            replace(detection, class_name="wing", traces=edge) for detection, edge in zip(found, edges, strict=True)
        ]

    search = Searcher.search
    monkeypatch.setattr(Searcher, "search", with_an_edge)
    curved = replace(model, landmarks=replace(model.landmarks, curves=(gp.Curve("edge", 3, closed=True),)))
    output = tmp_path / "found.csv"
    gp.detect_to_file(curved, folder, output, overlays=tmp_path / "drawn")
    found = gp.read_labels(output)
    assert (found.classes, found.landmarks.curves, found.column_names) == (("wing",), curved.landmarks.curves, ())
    for specimen in found.instances:
        np.testing.assert_allclose(specimen.traces["edge"].points, specimen.points[:3] + 1)
    headings, first, *_ = rows(tmp_path / "found.objects.csv")
    assert first[headings.index("class")] == "wing"
    before = tables(output)
    assert searched(curved, folder, output, overlays=tmp_path / "drawn") == []
    assert tables(output) == before


def test_a_run_in_another_format_leaves_the_files_beside_the_first(model, folder, tmp_path):
    gp.detect_to_file(model, folder, tmp_path / "found.csv")
    before = {name: (tmp_path / name).read_bytes() for name in ("found.objects.csv", "found.run.json")}
    gp.detect_to_file(model, folder / "synthetic_100.png", tmp_path / "found.tps")
    assert {name: (tmp_path / name).read_bytes() for name in before} == before
    assert len(rows(tmp_path / "found.tps.objects.csv")) == 2
