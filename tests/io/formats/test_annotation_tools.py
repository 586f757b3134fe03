"""CVAT, Label Studio, YOLO, SLEAP and StereoMorph, and what each format that we write carries."""

import json
from dataclasses import replace

import numpy as np
import pytest
from label_examples import NAN, assert_points, blank, imported, instance, labels_of

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.formats import WRITABLE
from napari_gabor_parts.io.formats.target import Holds
from napari_gabor_parts.io.label_files import import_labels, write_labels
from napari_gabor_parts.labels import Curve, ImageRef, Labels, Landmarks, Scale, Source, Trace


@pytest.fixture
def image(tmp_path):
    return blank(tmp_path / "images" / "a.png")


@pytest.mark.parametrize("format", WRITABLE)
def test_classes_columns_scales_and_curves_come_back_or_their_loss_is_reported(tmp_path, image, format):
    columns = {"ID": "007", "sex": "=f", "stage_x": "é, 2", "class": "Insecta"}
    line = np.array([[10.0, 20], [30, 40], [50, 20]])
    fly = instance(image, [[10, 20], [30, 45]], class_name="fly", columns=columns, traces={"rim": Trace(line)})
    bee = instance(image, [[50, 60], [NAN, NAN]], "1", class_name="bee")
    labels = Labels(Landmarks(("a", "b"), curves=(Curve("rim", 3, True),)), (fly, bee), {fly.image: Scale(0.5, "mm")})
    lost = "".join(note for note in write_labels(labels, tmp_path / "out", format=format) if "no place" in note)
    read = import_labels(tmp_path / "out", y_axis="up").labels
    first = read.instances[0]
    kept = {
        Holds.CLASSES: read.classes == ("fly", "bee"),
        Holds.OWN_COLUMNS: first.columns == columns,
        Holds.SCALES: read.scale_of(first) == Scale(0.5, "mm"),
        Holds.CURVES: read.landmarks.curves == labels.landmarks.curves and (first.traces["rim"].points == line).all(),
    }
    for kind, is_kept in kept.items():
        assert is_kept == (kind in WRITABLE[format].holds) == (kind.name.lower().replace("_", " ") not in lost), kind


def test_a_wide_table_marks_its_rows_if_only_some_are_predicted(tmp_path, image):
    points = [[10, 20], [30, 40]]
    labels = labels_of("ab", instance(image, points), instance(image, points, "1", Source.PREDICTED))
    write_labels(labels, tmp_path / "a.wide.csv")
    read = import_labels(tmp_path / "a.wide.csv", y_axis="up").labels
    assert [animal.sources[0] for animal in read.instances] == [Source.HAND, Source.PREDICTED]


def test_cvat_skeletons_groups_and_attributes(tmp_path, image):
    text = """<annotations><image name="a.png" width="160" height="100">
    <skeleton label="fly"><attribute name="sex">f</attribute>
      <points label="eye" outside="1" points="1,2"/><points label="tip" outside="0" points="10.5,20.5"/></skeleton>
    <box label="bee" group_id="3" xtl="30" ytl="40" xbr="50" ybr="60"/>
    <points label="eye" group_id="3" source="auto" points="35.5,45.5"/>
    <polyline label="vein" group_id="3" points="31,41;33,43"/>
    </image></annotations>"""
    labels = imported(tmp_path, "annotations.xml", text).labels
    assert_points(labels, [[[NAN, NAN], [20, 10]], [[45, 35], [NAN, NAN]]])
    fly, bee = labels.instances
    assert (fly.class_name, fly.columns, bee.class_name, bee.sources[0]) == ("fly", {"sex": "f"}, "bee", "predicted")
    assert (bee.box.tolist(), list(bee.traces)) == ([[40, 30], [59, 49]], ["vein"])


def test_cvat_tracks(tmp_path):
    frames = "".join(f'<points frame="{n}" outside="{n // 2}" keyframe="{1 - n}" points="1,2;3,4"/>' for n in range(3))
    meta = "<meta><task><source>v.mp4</source></task></meta>"
    text = f'<annotations>{meta}<track id="7" label="fly">{frames}</track></annotations>'
    read = imported(tmp_path, "a.xml", text).labels.instances
    assert [(animal.image.path.name, animal.image.frame, animal.name, animal.sources[0]) for animal in read] == [
        ("v.mp4", 0, "7", Source.HAND),
        ("v.mp4", 1, "7", Source.PREDICTED),
    ]


@pytest.mark.parametrize("linked", [False, True])
def test_label_studio_points_join_their_boxes(tmp_path, image, linked):
    size = {"original_width": 160, "original_height": 100}
    regions = []
    for name, x in ("fly", 10), ("bee", 60):
        box = {"x": x, "y": 10, "width": 20, "height": 30, "rectanglelabels": [name]}
        regions.append({"id": name, "type": "rectanglelabels", "value": box, **size})
        point = {"x": x + 5, "y": 20, "keypointlabels": ["eye"]}
        regions.append({"id": f"{name}-eye", "type": "keypointlabels", "value": point, **size})
        regions += [{"type": "relation", "from_id": f"{name}-eye", "to_id": name}] * linked
    text = json.dumps([{"data": {"image": "/data/upload/3/0a1b2c3d-a.png"}, "annotations": [{"result": regions}]}])
    labels = imported(tmp_path, "export.json", text).labels
    assert_points(labels, [[[19.5, 23.5]], [[19.5, 103.5]]])
    assert (labels.classes, labels.instances[0].image.path) == (("fly", "bee"), image)
    assert labels.instances[0].box.tolist() == [[10, 16], [39, 47]]


@pytest.mark.parametrize(
    ("keypoints", "source"),
    [("0.25 0.5 2 0 0 0", "hand"), ("0.25 0.5 0 0", "hand"), ("0.25 0.5 0.9 0 0 0.1 0.8", "predicted")],
)
def test_a_yolo_data_set(tmp_path, keypoints, source):
    (tmp_path / "data.yaml").write_text("names:\n  0: fly\n  1: bee\nkpt_names:\n  1: [eye, tip]\n")
    images = [blank(tmp_path / "images" / split / "a.png") for split in ("train", "val")]
    for split in ("train", "val"):
        (tmp_path / "labels" / split).mkdir(parents=True)
        (tmp_path / "labels" / split / "a.txt").write_text(f"1 0.25 0.5 0.5 0.2 {keypoints}\n")
        (tmp_path / "labels" / split / "background.txt").touch()
    labels = import_labels(tmp_path / "data.yaml").labels
    assert [animal.image.path for animal in labels.instances] == images
    assert (labels.classes, labels.landmarks.names, labels.instances[0].sources[0]) == (
        ("bee",),
        ("eye", "tip"),
        source,
    )
    assert_points(labels, [[[49.5, 39.5], [NAN, NAN]]] * 2)
    np.testing.assert_allclose(labels.instances[0].box, [[40, 0], [59, 79]])


def test_a_yolo_outline_is_not_taken_for_a_box_and_key_points(tmp_path, image):
    with pytest.raises(LabelsError, match="segmentation"):
        imported(tmp_path, "a.txt", "0 0.1 0.1 0.5 0.1 0.9 0.5 0.5 0.9\n")


def test_sleaps_table_tells_people_from_predictions_by_the_score(tmp_path):
    (tmp_path / "clip.mp4").touch()
    text = "track,frame_idx,instance.score,Eye L.x,Eye L.y,Eye L.score\nann,0,0.9,1,2,0.8\nann,1,,3,4,\n"
    labels = imported(tmp_path, "labels.v001.000_clip.analysis.csv", text).labels
    found, placed = labels.instances
    assert (labels.landmarks.names, placed.image) == (("Eye L",), ImageRef(tmp_path / "clip.mp4", 1))
    assert (found.name, found.score, found.confidence[0], placed.sources) == ("ann", 0.9, 0.8, (Source.HAND,))


def test_a_sleap_project_keeps_tracks_and_doubt(tmp_path):
    sleap_io = pytest.importorskip("sleap_io")
    marks = {"score": 0.5, "confidence": np.array([0.25, 0.75])}
    found = instance(tmp_path / "clip.mp4", [[1, 2], [3, 4]], "male", Source.PREDICTED, frame=3, **marks)
    found = replace(found, sources=(Source.PREDICTED, Source.CORRECTED))
    write_labels(Labels(Landmarks(("a", "b"), skeleton=(("a", "b"),)), (found,)), tmp_path / "a.slp")
    project = sleap_io.load_slp(str(tmp_path / "a.slp"), open_videos=False)
    (frame,) = project.labeled_frames
    (theirs,) = frame.predicted_instances
    assert (frame.frame_idx, theirs.track.name, theirs.score) == (3, "male", 0.5)
    assert theirs.numpy(scores=True).tolist() == [[2, 1, 0.25], [4, 3, 1]]

    corrected = sleap_io.Instance.from_numpy(np.array([[5, 6], [7, 8.0]]), theirs.skeleton, track=theirs.track)
    frame.instances.append(corrected)
    sleap_io.save_slp(project, str(tmp_path / "b.slp"))
    sleap_io.save_analysis_h5(project, str(tmp_path / "b.h5"))
    for name in ("b.slp", "b.h5"):
        labels = import_labels(tmp_path / name).labels
        assert_points(labels, [[[6, 5], [8, 7]]])
        assert (labels.instances[0].image, labels.landmarks.skeleton) == (found.image, (("a", "b"),))
        assert labels.instances[0].sources == (Source.HAND,) * 2


SHAPES = """<shapes type=list>
\t<scaling type=vector names=FALSE length=1 as.numeric=TRUE >0.02</scaling>
\t<scaling.units type=vector names=FALSE length=1 as.numeric=FALSE >mm</scaling.units>
\t<landmarks.pixel type=matrix rownames=TRUE colnames=FALSE nrow=3 ncol=2 as.numeric=TRUE >
\t\tsnout\t10\t12
\t\teye\tNA\tNA
\t\tfin base\t40\t12
\t</landmarks.pixel>
\t<curves.control type=list>
\t\t<back type=matrix rownames=FALSE colnames=FALSE nrow=3 ncol=2 as.numeric=TRUE >
\t\t\t10\t12
\t\t\t25\t2
\t\t\t40\t12
\t\t</back>
\t</curves.control>
</shapes>
"""


def test_stereomorph_curves_come_in_and_go_out_whole(tmp_path, image):
    labels = imported(tmp_path, "a.txt", SHAPES).labels
    assert_points(labels, [[[12, 10], [NAN, NAN], [12, 40]]])
    assert labels.landmarks.curves == (Curve("back", 17, False, "snout", "fin base"),)
    line = labels.instances[0].traces["back"].points
    assert line[8].tolist() == [7, 25]  # halfway from the chord to the control point

    assert write_labels(labels, tmp_path / "Shapes", format="stereomorph") == []
    read = import_labels(tmp_path / "Shapes").labels
    assert (read.landmarks, read.scales) == (labels.landmarks, {ImageRef(image): Scale(0.02, "mm")})
    np.testing.assert_allclose(read.instances[0].traces["back"].points, line)
    with pytest.raises(LabelsError, match="cut short"):
        imported(tmp_path, "a.txt", SHAPES[: SHAPES.index("\t\t\t40")])


def test_stereomorph_keeps_an_outline_closed_and_takes_no_text_for_a_tag(tmp_path, image):
    rim = Trace(np.array([[10.0, 10], [10, 50], [40, 50], [40, 10]]))
    animal = instance(image, [[20, 30]], traces={"rim": rim}, scale=Scale(0.5, "<mm>"))
    landmarks = Landmarks(("eye",), curves=(Curve("rim", 20, closed=True),))
    write_labels(Labels(landmarks, (animal,)), tmp_path / "Shapes", format="stereomorph")
    read = import_labels(tmp_path / "Shapes").labels
    assert read.landmarks.curves[0].closed
    assert read.scales == {ImageRef(image): Scale(0.5, "_mm_")}
    with pytest.raises(LabelsError, match="Rename one"):
        write_labels(labels_of(["a<", "a>"], instance(image, rim.points[:2])), tmp_path / "Other", format="stereomorph")
