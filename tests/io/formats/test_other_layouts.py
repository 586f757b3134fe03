"""A reader takes only what it understands: each other layout is read rightly, or refused by name."""

import json

import numpy as np
import pytest
from label_examples import NAN, assert_points, blank, imported, instance, labels_of

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.label_files import import_labels, write_labels
from napari_gabor_parts.labels import Scale, Source

SIZE = {"original_width": 160, "original_height": 100}
KEY_POINT = {"x": 10, "y": 20, "keypointlabels": ["eye"]}
REGION = {"type": "keypointlabels", "to_name": "side", "value": KEY_POINT, **SIZE}


@pytest.fixture(autouse=True)
def image(tmp_path):
    return blank(tmp_path / "a.png")


def coco(*boxes, **fields):
    annotations = [{"image_id": 1, "category_id": name, "bbox": box, **fields} for name, box in boxes]
    categories = [{"id": name, "name": name} for name in dict(boxes)]
    return json.dumps(
        {"images": [{"id": 1, "file_name": "a.png"}], "annotations": annotations, "categories": categories}
    )


def voc(*objects):
    return f"<annotation>{''.join(f'<object>{content}</object>' for content in objects)}</annotation>"


def bndbox(left, top, right, bottom):
    return f"<bndbox><xmin>{left}</xmin><ymin>{top}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox>"


@pytest.mark.parametrize("layout", ["sleap", "instances", "frames", "points"])
def test_sleap_ios_tables(tmp_path, layout):
    sleap_io = pytest.importorskip("sleap_io")
    skeleton = sleap_io.Skeleton(["a", "b"])
    points = np.array([[10.0, 20], [30, 40]])
    placed = sleap_io.Instance.from_numpy(points, skeleton, track=sleap_io.Track("m"))
    found = sleap_io.PredictedInstance.from_numpy(points + 1, skeleton, score=0.5, track=sleap_io.Track("f"))
    frame = sleap_io.LabeledFrame(sleap_io.Video("clip.mp4", open_backend=False), 3, [placed, found])
    sleap_io.save_csv(sleap_io.Labels([frame]), tmp_path / "clip.csv", format=layout)
    if layout in ("frames", "points"):
        with pytest.raises(LabelsError, match=f"sleap-io's layout '{layout}'"):
            import_labels(tmp_path / "clip.csv")
        return
    (tmp_path / "clip.mp4").touch()
    labels = import_labels(tmp_path / "clip.csv").labels
    assert_points(labels, [points[:, ::-1], points[:, ::-1] + 1])
    assert [(animal.name, animal.score, animal.sources[0]) for animal in labels.instances] == [
        ("m", None, Source.HAND),
        ("f", 0.5, Source.PREDICTED),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "0 0.40 0.42 0.60 0.40 0.62 0.55 0.42 0.57",
        "0 0.40 0.42 0.60 0.40 0.62 0.55 0.42 0.57 0.9 3",
        "0 0.4 0.4 0.6 0.4 0.5 0.6",
        "0 0.4 0.4 0.5 0.4 0.6 0.5 0.5 0.6 0.4 0.5",
    ],
)
def test_yolos_oriented_boxes_and_outlines_are_refused(tmp_path, line):
    with pytest.raises(LabelsError, match=r"oriented boxes .* outlines"):
        imported(tmp_path, "a.txt", line)


@pytest.mark.parametrize(("ending", "name", "score"), [("0.8", "0", 0.8), ("7", "7", None), ("0.8 7", "7", 0.8)])
@pytest.mark.parametrize(
    ("keypoints", "settings", "format"),
    [("", "", None), ("0.25 0.5", "kpt_shape: [1, 2]", None), ("0.25 0.5 0.9", "", "yolo-pose")],
)
def test_a_yolo_line_may_end_in_a_score_and_a_track(tmp_path, ending, name, score, keypoints, settings, format):
    (tmp_path / "data.yaml").write_text(settings)
    labels = imported(tmp_path, "a.txt", f"0 0.25 0.5 0.5 0.2 {keypoints} {ending}", format=format).labels
    assert (labels.instances[0].name, labels.instances[0].score) == (name, score)
    assert labels.instances[0].points.tolist() == [[49.5, 39.5]] * bool(keypoints)


@pytest.mark.parametrize(
    "text",
    [
        '<annotations><image name="a.png"><box xtl="30" ytl="45" xbr="70" ybr="55" rotation="90"/>'
        "</image></annotations>",
        coco(("fish", [30, 45, 40, 10]), attributes={"rotation": 270.0}),
        voc(
            bndbox(31, 46, 70, 55)
            + "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
        ),
        voc("<robndbox><cx>50.5</cx><cy>50.5</cy><w>40</w><h>10</h><angle>1.5707963268</angle></robndbox>"),
    ],
)
def test_a_rotated_box_becomes_the_upright_one_around_it(tmp_path, text):
    np.testing.assert_allclose(imported(tmp_path, "a.dat", text).labels.instances[0].box, [[30, 45], [69, 54]])


@pytest.mark.parametrize(
    "text",
    [
        coco(("eye", [10, 20, 1, 1]), ("fin", [30, 40, 0, 0])),
        voc(f"<name>eye</name>{bndbox(11, 21, 11, 21)}", f"<name>fin</name>{bndbox(31, 41, 31, 41)}"),
    ],
)
def test_boxes_of_one_pixel_are_points(tmp_path, text):
    labels = imported(tmp_path, "a.dat", text).labels
    assert (labels.landmarks.names, labels.classes, labels.instances[0].box) == (("eye", "fin"), (), None)
    assert_points(labels, [[[20, 10], [40, 30]]])


def test_such_points_need_a_box_around_each_object_if_there_are_several(tmp_path):
    eyes = ("eye", [10, 20, 1, 1]), ("eye", [70, 20, 1, 1])
    labels = imported(tmp_path, "a.json", coco(*eyes, ("fish", [0, 0, 50, 50]), ("fish", [60, 0, 50, 50]))).labels
    assert_points(labels, [[[20, 10]], [[20, 70]]])
    assert [fish.box[0].tolist() for fish in labels.instances] == [[0, 0], [0, 60]]
    with pytest.raises(LabelsError, match=r"boxes of one pixel .* comes twice"):
        imported(tmp_path, "a.json", coco(*eyes))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ([{"img": "a.png", "kp": [KEY_POINT | SIZE]}], "JSON-MIN"),
        ({"result": [REGION], "task": {"data": {"image": "a.png"}}}, "single task"),
        ('id,img,kp\n1,a.png,"[{""x"": 10, ""keypointlabels"": [""eye""]}]"\n', "CSV"),
        ([{"annotations": [{"result": [{"type": "videorectangle"}]}]}], "on a video"),
        ([{"data": {"left": "a.png", "right": "b.png"}, "annotations": [{"result": [REGION]}]}], "several images"),
    ],
)
def test_label_studios_other_layouts_are_refused_by_name(tmp_path, content, name):
    with pytest.raises(LabelsError, match=f"Label Studio's .*{name}"):
        imported(tmp_path, "a.dat", content if isinstance(content, str) else json.dumps(content))


@pytest.mark.parametrize("data", [{"species": "cod", "photo": "a.png"}, {"top": "b.png", "side": "a.png"}])
@pytest.mark.parametrize("key", ["annotations", "completions"])
def test_a_label_studio_task_may_have_other_data(tmp_path, image, data, key):
    labels = imported(tmp_path, "export.json", json.dumps([{"data": data, key: [{"result": [REGION]}]}])).labels
    assert labels.instances[0].image.path == image


def test_y_runs_up_in_stereomorphs_scaled_blocks(tmp_path, image):
    labels = labels_of("ab", instance(image, [[20, 10], [NAN, NAN]], scale=Scale(0.5, "mm")))
    write_labels(labels, tmp_path / "Shapes", format="stereomorph")
    pixels, scaled = (tmp_path / "Shapes" / "a.txt").read_text().split("<landmarks.scaled")
    assert "a\t10\t20\n" in pixels
    assert "a\t5\t-10\n" in scaled


@pytest.mark.parametrize(
    ("count", "steps_left", "anchored", "closed"),
    [(40, 0, False, True), (40, 1, False, True), (40, 4, False, False), (4, 1, False, False), (40, 1, True, False)],
)
def test_a_trace_that_ends_a_step_from_its_start_is_an_outline(tmp_path, count, steps_left, anchored, closed):
    angles = np.linspace(0, 2 * np.pi, count + steps_left)[:count]
    points = [f"{80 + 40 * np.cos(angle):.1f} {50 + 40 * np.sin(angle):.1f}" for angle in angles]
    landmarks = ["LM=2", points[0], points[-1]] if anchored else ["LM=0"]
    text = "\n".join([*landmarks, "CURVES=1", f"POINTS={count}", *points, "IMAGE=a.png"])
    assert imported(tmp_path, "a.tps", text).labels.landmarks.curves[0].closed == closed


def test_an_infinite_stated_size_is_unknown(tmp_path):
    text = coco(("fish", [1, 2, 30, 40])).replace('"file_name"', '"height": 100, "width": Infinity, "file_name"')
    assert imported(tmp_path, "a.json", text).labels.instances[0].box.tolist() == [[2, 1], [41, 30]]


def test_a_full_stop_makes_no_second_landmark(tmp_path):
    read = imported(tmp_path, "a.csv", "image,instance,landmark,x,y\na.png,0,eye,10,20\na.png,1,eye.,30,40\n")
    assert read.labels.landmarks.names == ("eye",)
    assert "'eye.' is read as" in read.notes[0]
