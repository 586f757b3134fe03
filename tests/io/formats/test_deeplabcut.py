import numpy as np
import pytest
from label_examples import NAN, assert_points, blank, imported, instance, labels_of

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.label_files import import_labels, write_labels
from napari_gabor_parts.labels import ImageRef, Source


@pytest.mark.parametrize(("index", "gap"), [("labeled-data\\v\\a.png", ""), ("labeled-data,v,a.png", ",,")])
def test_both_index_styles(tmp_path, index, gap):
    image = blank(tmp_path / "a.png")
    text = f"scorer{gap},s,s,s,s\nbodyparts{gap},nose,nose,tail,tail\ncoords{gap},x,y,x,y\n{index},1,2,,\n"
    labels = imported(tmp_path, "c.csv", text).labels
    assert (labels.landmarks.names, labels.instances[0].image.path) == (("nose", "tail"), image)
    assert_points(labels, [[[2, 1], [NAN, NAN]]])


def test_several_animals_and_unique_parts(tmp_path):
    blank(tmp_path / "a.png")
    text = (
        "scorer,s,s,s,s,s,s\nindividuals,m,m,f,f,single,single\nbodyparts,nose,nose,nose,nose,door,door\n"
        "coords,x,y,x,y,x,y\na.png,1,2,3,4,5,6\nb.png,,,,\n"
    )
    read = imported(tmp_path, "c.csv", text)
    assert [animal.name for animal in read.labels.instances] == ["m", "f"]
    assert_points(read.labels, [[[2, 1]], [[4, 3]]])
    assert read.notes == (
        "unique body parts belong to no animal and are left out: door",
        "rows with no points are left out (1)",
    )


def test_predictions_have_a_row_for_every_frame(tmp_path):
    video = tmp_path / "clip.mp4"
    video.touch()
    found = instance(video, [1, 2], source=Source.PREDICTED, frame=1, confidence=np.array([0.5]))
    path = tmp_path / "clip.dlc.csv"
    write_labels(labels_of("a", found, instance(video, [NAN, NAN], frame=2)), path)
    assert path.read_text().splitlines()[2:] == ["coords,x,y,likelihood", "0,,,0", "1,2,1,0.5", "2,,,0"]
    (read,) = import_labels(path).labels.instances
    assert (read.image, read.sources, read.confidence.tolist()) == (ImageRef(video, 1), (Source.PREDICTED,), [0.5])


def test_inside_a_project_paths_start_at_labeled_data(tmp_path):
    image = blank(tmp_path / "labeled-data" / "v" / "a.png")
    path = image.with_name("CollectedData_me.csv")
    write_labels(labels_of("a", instance(image, [1, 2])), path, format="dlc")
    assert path.read_text().splitlines()[-1] == "labeled-data/v/a.png,2,1"
    assert import_labels(path).labels.instances[0].image.path == image


@pytest.mark.parametrize("index", [["labeled-data/v/a.png"], ["labeled-data", "v", "a.png"]])
@pytest.mark.parametrize("seed", range(8))
def test_columns_may_come_in_any_order(tmp_path, index, seed):
    image, _ = (blank(tmp_path / "labeled-data" / video / "a.png") for video in "vw")
    gap = [""] * (len(index) - 1)
    table = np.array(
        [
            ["scorer", *gap, *"ssss", "note"],
            ["bodyparts", *gap, "nose", "nose", "tail", "tail", "note"],
            ["coords", *gap, *"xyxy", "note"],
            [*index, *"1234", "blurred"],
        ]
    )
    shuffled = np.random.default_rng(seed).permutation(table, axis=1)
    labels = imported(tmp_path, "c.csv", "Mice\n" + "\n".join(map(",".join, shuffled))).labels
    (animal,) = labels.instances
    assert animal.image.path == image
    assert dict(zip(labels.landmarks.names, animal.points.tolist(), strict=True)) == {"nose": [2, 1], "tail": [4, 3]}


def test_joined_files_must_agree_on_their_columns(tmp_path):
    table = "scorer,{0},{0},{0},{0}\nbodyparts,{1},{1},{2},{2}\ncoords,x,y,x,y\n{0}.png,1,2,3,4\n".format
    assert_points(imported(tmp_path, "c.csv", table(*"apq") + table(*"bpq")).labels, [[[2, 1], [4, 3]]] * 2)
    with pytest.raises(LabelsError, match="line 6: the header comes again with other columns"):
        imported(tmp_path, "c.csv", table(*"apq") + table(*"bqp"))


def test_a_lost_heading_is_named(tmp_path):
    with pytest.raises(LabelsError, match="header rows named 'bodyparts' and 'coords'"):
        imported(tmp_path, "c.csv", "parts,nose,nose,tail,tail\ncoords,x,y,x,y\na.png,1,2,3,4\n")


@pytest.mark.parametrize(
    ("name", "scorer", "coords", "source"),
    [
        ("CollectedData_me.csv", "me", "x,y,likelihood", Source.HAND),
        ("found.csv", "net", "x,y,likelihood", Source.PREDICTED),
        ("found.csv", "DLC_resnet50_finsJan1shuffle1_500", "x,y,note", Source.PREDICTED),
        ("mine.csv", "me", "x,y,note", Source.HAND),
    ],
)
def test_who_placed_a_point_follows_the_kind_of_file(tmp_path, name, scorer, coords, source):
    text = f"scorer{f',{scorer}' * 3}\nbodyparts,a,a,a\ncoords,{coords}\na.png,1,2,0.9\n"
    assert imported(tmp_path, name, text).labels.instances[0].sources == (source,)


def test_a_film_keeps_its_animals_names_its_video_and_what_was_checked(tmp_path):
    video = tmp_path / "clip.mp4"
    video.touch()
    found = instance(video, [1, 2], "male", Source.PREDICTED, frame=0, confidence=np.ones(1))
    write_labels(labels_of("a", instance(video, [3, 4], "male", frame=2), found), tmp_path / "tracks.dlc.csv")
    read = import_labels(tmp_path / "tracks.dlc.csv").labels.instances
    assert [(animal.image, animal.name, *animal.sources) for animal in read] == [
        (ImageRef(video, 0), "male", Source.PREDICTED),
        (ImageRef(video, 2), "male", Source.HAND),
    ]


@pytest.mark.parametrize("given", [".", "labeled-data", "config.yaml"])
def test_a_whole_project(tmp_path, given):
    (tmp_path / "config.yaml").write_text("skeleton:\n- - a\n  - b\n")
    images = [blank(tmp_path / "labeled-data" / video / "img.png") for video in ("v1", "v2")]
    for image in images:
        text = f"bodyparts,a,a,b,b\ncoords,x,y,x,y\nlabeled-data\\{image.parent.name}\\img.png,1,2,3,4\n"
        image.with_name("CollectedData_me.csv").write_text(text)
        image.with_name("CollectedData_me.h5").write_bytes(b"\x89HDF\r\n")
    labels = import_labels(tmp_path / given).labels
    assert [animal.image.path for animal in labels.instances] == images
    assert labels.landmarks.skeleton == (("a", "b"),)
    with pytest.raises(LabelsError, match=r"pickles.*Give CollectedData_me\.csv"):
        import_labels(images[0].with_name("CollectedData_me.h5"))


def test_deeplabcuts_own_file_name_chooses_its_format(tmp_path):
    path = tmp_path / "CollectedData_me.csv"
    write_labels(labels_of("a", instance(blank(tmp_path / "a.png"), [1, 2])), path)
    assert path.read_text().startswith("scorer,")


@pytest.mark.parametrize("ending", [".wide.csv", ".labels.csv", ".predicted.csv"])
def test_a_longer_ending_counts_for_more_than_deeplabcuts_file_name(tmp_path, ending):
    labels = labels_of("a", instance(blank(tmp_path / "a.png"), [1, 2]))
    for name in ("CollectedData_me", "plain"):
        write_labels(labels, tmp_path / f"{name}{ending}")
    assert (tmp_path / f"CollectedData_me{ending}").read_text() == (tmp_path / f"plain{ending}").read_text()
