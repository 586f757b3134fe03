"""A row belongs to its own specimen: counters are not identities, and frames and columns are checked."""

import json

import numpy as np
import pytest
import tifffile
from label_examples import NAN, assert_points, blank, imported, instance, labels_of

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.formats import deeplabcut
from napari_gabor_parts.io.label_files import import_labels, write_labels
from napari_gabor_parts.labels import ImageRef

DLC = "bodyparts,a,a\ncoords,x,y\n"
SLEAP = "track,frame_idx,instance.score,a.x,a.y\n"


def stack(path, length=4, axis="T"):
    tifffile.imwrite(path, np.zeros((length, 60, 80), np.uint8), imagej=True, metadata={"axes": f"{axis}YX"})
    return path


def wide(tmp_path, headings, *rows, **options):
    lines = [f"{headings},x1,y1,x2,y2", *(f"{row},10,20,30,40" for row in rows)]
    return imported(tmp_path, "leaves.csv", "\n".join(lines) + "\n", y_axis="down", **options).labels.instances


def images_of(instances):
    return [instance.image.path.name for instance in instances]


@pytest.mark.parametrize(
    ("headings", "rows"),
    [
        ("id,Foto", ["1,2.png", "2,1.png"]),
        ("species,Foto", ["alba,2", "alba,1"]),
        ("photo,scan", ["1,2.png", "2,1.png"]),
        ("id,image", ["1,2", "2,1"]),
        ("sex,leaf", ["1,2", "1,1"]),
    ],
)
def test_a_wide_table_is_laid_on_the_column_that_names_images(tmp_path, headings, rows):
    for number in (1, 2):
        blank(tmp_path / f"{number}.png")
    instances = wide(tmp_path, headings, *rows)
    assert images_of(instances) == ["2.png", "1.png"]
    assert instances[0].columns == {headings.partition(",")[0]: rows[0].partition(",")[0]}


def test_it_asks_when_two_columns_could(tmp_path):
    for number in (1, 2):
        blank(tmp_path / f"{number}.png")
    with pytest.raises(LabelsError, match="'id' or 'leaf'") as refusal:
        wide(tmp_path, "id,leaf", "1,2", "2,1", skip_bad=True)
    answer = {refusal.value.remedy.option: refusal.value.remedy.answers[1][1]}
    assert images_of(wide(tmp_path, "id,leaf", "1,2", "2,1", **answer)) == ["2.png", "1.png"]
    with pytest.raises(LabelsError, match="no column 'stem'"):
        wide(tmp_path, "id,leaf", "1,2", image_column="stem")


@pytest.mark.parametrize("headings", ["species,plant", "label,plant", "species,id"])
def test_without_images_a_column_that_repeats_is_not_the_specimen(tmp_path, headings):
    instances = wide(tmp_path, headings, "alba,1", "alba,2", "rubra,1")
    assert len({instance.image for instance in instances}) == 3
    assert instances[2].columns == dict(zip(headings.split(","), ("rubra", "1"), strict=True))


def test_repeats_of_an_id_alone_are_one_specimen(tmp_path):
    assert images_of(wide(tmp_path, "id", "a", "a", "b")) == ["a", "a", "b"]


def test_a_wide_table_of_a_film_keeps_its_frames(tmp_path):
    film = stack(tmp_path / "clip.tif")
    assert wide(tmp_path, "image,frame", "clip.tif,3")[0].image == ImageRef(film, 3)


def cvat_shapes(frame):
    return f'<track label="fly"><points frame="{frame}" points="1,2;3,4"/></track>'


@pytest.mark.parametrize(
    "text",
    [
        SLEAP + "".join(f",{frame},0.9,{x},9\n" for frame in (0, 1) for x in (5, 50)),
        "image,x1,y1,x2,y2\n" + "".join(f"clip.tif#{frame},{x},9,9,9\n" for frame in (0, 1) for x in (5, 50)),
        "<annotations>" + "".join(map(cvat_shapes, (0, 0, 1, 1))) + "</annotations>",
    ],
)
def test_the_order_of_untracked_animals_is_no_identity(tmp_path, text):
    stack(tmp_path / "clip.tif")
    read = imported(tmp_path, "clip.dat", text, y_axis="down")
    assert [instance.name for instance in read.labels.instances] == ["0", "1", "2", "3"]
    assert "make no tracks" in read.notes[0]


def test_untracked_animals_stay_so_in_a_sleap_project(tmp_path):
    sleap_io = pytest.importorskip("sleap_io")
    stack(tmp_path / "clip.tif")
    labels = imported(tmp_path, "clip.csv", SLEAP + ",0,,5,9\n,0,,50,9\n,1,,50,9\n,1,,5,9\n").labels
    write_labels(labels, tmp_path / "a.slp")
    assert sleap_io.load_slp(str(tmp_path / "a.slp"), open_videos=False).tracks == []
    assert len({instance.name for instance in import_labels(tmp_path / "a.slp").labels.instances}) == 4


def test_the_sole_animal_of_its_class_keeps_its_number(tmp_path):
    rows = "".join(f"clip.tif,{frame},{kind},a,5,9\n" for frame, kind in ((0, "fly"), (0, "bee"), (1, "bee")))
    labels = imported(tmp_path, "a.csv", f"image,frame,class,landmark,x,y\n{rows}").labels
    assert [instance.name for instance in labels.instances] == ["0", "1", "1"]


@pytest.mark.parametrize(
    "text",
    [
        f"{DLC}3,5,9\n4,5,9\n",
        f"{SLEAP}m,3,,5,9\nm,4,,5,9\n",
        f"<annotations>{cvat_shapes(3)}{cvat_shapes(4)}</annotations>",
        "index,axis-0,axis-1,axis-2\n0,3,9,5\n1,4,9,5\n",
        " ,X,Y,Slice\n1,5,9,4\n2,5,9,5\n",
        "image,frame,landmark,x,y\nclip.tif,3,a,5,9\nclip.tif,4,a,5,9\n",
    ],
)
def test_a_frame_past_the_end_of_its_file_is_refused(tmp_path, text):
    film = stack(tmp_path / "clip.tif")
    with pytest.raises(LabelsError, match=r"frame 4, counted from 0, but clip\.tif has only 4"):
        imported(tmp_path, "clip.dat", text)
    assert list(imported(tmp_path, "clip.dat", text, skip_bad=True).labels.by_image()) == [ImageRef(film, 3)]
    assert len(imported(tmp_path, "clip.dat", text, search=False).labels.instances) == 2


@pytest.mark.parametrize(("axis", "frames"), [("C", [None]), ("T", [0, 1])])
def test_naparis_leading_axis_is_what_the_image_has(tmp_path, axis, frames):
    stack(tmp_path / "a.tif", 2, axis)
    labels = imported(tmp_path, "a.csv", "index,axis-0,axis-1,axis-2\n0,0,9,5\n1,1,19,15\n").labels
    assert [instance.image.frame for instance in labels.instances] == frames


def test_each_task_of_a_cvat_project_has_its_own_video_and_frames(tmp_path):
    task = "<task><id>{}</id><subset>{}</subset><size>5</size>{}<source>{}.mp4</source></task>".format
    tasks = [
        task(1, "test", "", "a"),
        task(2, "train", "<start_frame>10</start_frame><frame_filter>step=2</frame_filter>", "b"),
        task(3, "train", "", "c"),
    ]
    tracks = [
        cvat_shapes(frame).replace("<track", f'<track task_id="{id}"') for id, frame in ((1, 2), (2, 12), (3, 23))
    ]
    image = '<image name="frame_000024" task_id="3"><points label="fly" points="1,2;3,4"/></image>'
    text = f"<annotations><meta><project><tasks>{''.join(tasks)}</tasks></project></meta>{''.join(tracks)}{image}"
    labels = imported(tmp_path, "a.xml", f"{text}</annotations>").labels
    places = {(image.path.stem, image.frame) for image in labels.by_image()}
    assert places == {("a", 2), ("b", 12), ("c", 3), ("c", 4)}
    with pytest.raises(LabelsError, match="which of the project's tasks"):
        imported(tmp_path, "a.xml", f"{text}{cvat_shapes(0)}</annotations>")


def test_a_table_of_tracks_is_not_one_object(tmp_path):
    blank(tmp_path / "a.png")
    with pytest.raises(LabelsError, match="'track_id' tells objects apart"):
        imported(tmp_path, "a.csv", "TRACK_ID,X,Y\n0,5,9\n1,50,9\n")


@pytest.mark.parametrize(
    "text",
    [
        "bodyparts,a,a,a,b,b,b\ncoords,x,y,visible,x,y,visible\na.png,10,20,1,30,40,0\n",
        "image,a_x,a_y,a_visible,b_x,b_y,b_visible\na.png,10,20,TRUE,30,40,FALSE\n",
        "image,x1,y1,v1,x2,y2,v2\na.png,10,20,2,30,40,0\n",
        "image,landmark,x,y,Visibility\na.png,a,10,20,1\na.png,b,30,40,0\n",
        "track,frame_idx,a.x,a.y,a.visible,b.x,b.y,b.visible\nm,0,10,20,True,30,40,False\n",
        "index,axis-0,axis-1,visible\n0,20,10,True\n1,40,30,False\n",
        "X,Y,visible\n10,20,1\n30,40,0\n",
    ],
)
def test_a_point_that_is_flagged_invisible_is_missing(tmp_path, text):
    blank(tmp_path / "a.png")
    assert_points(imported(tmp_path, "a.csv", text, y_axis="down").labels, [[[20, 10], [NAN, NAN]]])


@pytest.mark.parametrize("format", ["csv", "wide"])
def test_own_columns_that_look_like_flags_cost_no_points(tmp_path, format):
    columns = {"visible": "0", "a_v": "0", "V7": "0"}
    labels = labels_of("ab", instance(blank(tmp_path / "a.png"), [[1, 2], [30, 40]], columns=columns))
    write_labels(labels, tmp_path / "out", format=format)
    (read,) = import_labels(tmp_path / "out", y_axis="up").labels.instances
    assert (read.placed, read.columns) == ([0, 1], columns)


def test_a_stated_image_is_not_overruled_by_a_namesake_elsewhere(tmp_path):
    stated = blank(tmp_path / "raw" / "b.png")
    blank(tmp_path / "images" / "a.png")
    blank(tmp_path / "labels" / "a.png")
    shapes = [{"label": "a", "shape_type": "point", "points": [[9, 9]]}]
    text = json.dumps({"imagePath": "../raw/b.png", "shapes": shapes})
    assert imported(tmp_path / "labels", "a_points.json", text).labels.instances[0].image.path == stated


def test_a_deeplabcut_table_that_would_be_nearly_empty_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(deeplabcut, "MAX_CELLS", 100)
    film = tmp_path / "clip.mp4"
    steady = [instance(film, [1, 2], name, frame=frame) for frame in range(30) for name in "mf"]
    write_labels(labels_of("a", *steady), tmp_path / "steady.dlc.csv")
    changing = [instance(film, [1, 2], f"{name}{frame}", frame=frame) for frame in range(30) for name in "mf"]
    with pytest.raises(LabelsError, match="60 identities, of which at most 2"):
        write_labels(labels_of("a", *changing), tmp_path / "changing.dlc.csv")

    def stream():
        with deeplabcut.frame_table(tmp_path / "changing.dlc.csv", "a") as add:
            for image, animals in labels_of("a", *changing).by_image().items():
                add(image, animals)

    with pytest.raises(deeplabcut.TooManyIdentities):
        stream()
    assert not (tmp_path / "changing.dlc.csv").exists()


@pytest.mark.parametrize(
    ("tracks", "tracking_score", "expected"),
    [((), 0, "0123"), (("track_0", "track_1"), 0.9, ["track_0", "track_1"] * 2), ("mf", 0, "mfmf")],
)
def test_sleap_ios_analysis_file_has_tracks_only_if_the_animals_were_tracked(
    tmp_path, tracks, tracking_score, expected
):
    sleap_io = pytest.importorskip("sleap_io")
    video = sleap_io.Video(str(stack(tmp_path / "clip.tif")), open_backend=False)
    shared = {"skeleton": sleap_io.Skeleton(["a"]), "score": 0.9, "tracking_score": tracking_score}
    tracks = [sleap_io.Track(name) for name in tracks] or [None, None]
    frames = [sleap_io.LabeledFrame(video, frame) for frame in (0, 1)]
    for frame in frames:
        for x, track in zip((5.0, 50.0), tracks, strict=True):
            frame.instances.append(sleap_io.PredictedInstance.from_numpy(np.array([[x, 9]]), track=track, **shared))
    sleap_io.save_analysis_h5(sleap_io.Labels(frames), str(tmp_path / "clip.analysis.h5"))
    read = import_labels(tmp_path / "clip.analysis.h5")
    assert [animal.name for animal in read.labels.instances] == list(expected)
    assert any("untracked" in note for note in read.notes) == (tracks[0] is None)


@pytest.mark.parametrize(("all_frames", "first_frame"), [(True, 2), (False, 0)])
def test_an_analysis_file_that_may_have_lost_its_first_frames_says_so(tmp_path, all_frames, first_frame):
    sleap_io = pytest.importorskip("sleap_io")
    video = sleap_io.Video(str(stack(tmp_path / "clip.tif")), open_backend=False)
    animal = sleap_io.Instance.from_numpy(np.array([[5.0, 9]]), sleap_io.Skeleton(["a"]))
    project = sleap_io.Labels([sleap_io.LabeledFrame(video, 2, [animal])])
    sleap_io.save_analysis_h5(project, str(tmp_path / "clip.analysis.h5"), all_frames=all_frames)
    read = import_labels(tmp_path / "clip.analysis.h5")
    assert read.labels.instances[0].image.frame == first_frame
    assert any("start at frame 0" in note for note in read.notes) != all_frames


@pytest.mark.parametrize(("ids", "images"), [("012", "123"), ("123", "012")])
def test_a_counter_is_not_laid_on_images_that_count_from_another_start(tmp_path, ids, images):
    for name in images:
        blank(tmp_path / f"{name}.png")
    with pytest.raises(LabelsError, match="off by one"):
        imported(tmp_path, "a.tps", "".join(f"LM=2\n10 10\n30 30\nID={name}\n" for name in ids), skip_bad=True)
    with pytest.raises(LabelsError, match="off by one"):
        wide(tmp_path, "id", *ids)


@pytest.mark.parametrize("name", ["clip.tif", "missing.mp4"])
@pytest.mark.parametrize("heading", ["frame", "Frame number", "frame_idx"])
def test_frames_are_kept_under_any_usual_heading_and_without_the_film(tmp_path, name, heading):
    stack(tmp_path / "clip.tif")
    instances = wide(tmp_path, f"video,{heading}", f"{name},2", f"{name},3")
    assert [animal.image.frame for animal in instances] == [2, 3]


def test_points_on_a_film_without_a_frame_number_are_reported(tmp_path):
    stack(tmp_path / "clip.tif")
    (note,) = imported(tmp_path, "clip.csv", "index,axis-0,axis-1\n0,10,10\n1,30,30\n").notes
    assert "no frame number" in note


def test_the_subsets_of_a_cvat_project_may_use_the_same_image_name(tmp_path):
    subsets = ["Train", "Test"]
    images = ""
    for subset in subsets:
        blank(tmp_path / "images" / subset / "a.png")
        images += f'<image name="a.png" subset="{subset}"><points label="eye" points="10,10"/></image>'
    labels = imported(tmp_path, "annotations.xml", f"<annotations>{images}</annotations>").labels
    assert [animal.image.path.parent.name for animal in labels.instances] == subsets


def test_a_drawn_point_whose_flag_says_invisible_is_missing(tmp_path):
    blank(tmp_path / "a.png")
    flags = {"eye": False, "tip": True}
    cvat = "".join(
        f'<points label="{name}" points="10.5,20.5"><attribute name="visible">{flag}</attribute></points>'
        for name, flag in flags.items()
    )
    point = {"shape_type": "point", "points": [[10.5, 20.5]]}
    shapes = [{"label": name, "flags": {"visible": flag}, **point} for name, flag in flags.items()]
    files = {
        "a.xml": f'<annotations><image name="a.png">{cvat}</image></annotations>',
        "a.json": json.dumps({"imagePath": "a.png", "shapes": shapes}),
    }
    for name, text in files.items():
        assert_points(imported(tmp_path, name, text).labels, [[[NAN, NAN], [20, 10]]])


TURNED_SHAPE = {"label": "fly", "shape_type": "rotation", "points": [[1, 1], [50, 1], [50, 50], [1, 50]]}
TURNED_BOX = {"image_id": 1, "bbox": [20, 20, 30, 10], "angle": 1.2}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "0 0.5 0.5 0.4 0.2 1.52\n", "oriented box"),
        ("a.json", json.dumps({"imagePath": "a.png", "shapes": [TURNED_SHAPE]}), "'rotation'"),
        ("a.json", json.dumps({"images": [{"id": 1, "file_name": "a.png"}], "annotations": [TURNED_BOX]}), "rotated"),
    ],
    ids=["yolo", "labelme", "coco"],
)
def test_a_rotated_box_that_cannot_be_read_is_refused_by_name(tmp_path, name, text, cause):
    blank(tmp_path / "a.png")
    with pytest.raises(LabelsError, match=cause):
        imported(tmp_path, name, text)
