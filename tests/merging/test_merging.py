from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import napari_gabor_parts as gp
from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.formats import FORMATS
from napari_gabor_parts.labels import Scale, Source

IMAGE = gp.ImageRef(Path("/a.png"))
NAMES = gp.Landmarks(("a", "b", "c"))
TRIANGLE = np.array([[5.0, 5.0], [5.0, 45.0], [50.0, 10.0]])
SOURCES = {source.value[0]: source for source in Source}


def specimen(sources="hhh", moved=(), shift=0, name="0", **fields):
    """An object whose `moved` points are 3 px off. A source of "-" is a missing point."""
    points = TRIANGLE + shift + 3 * np.isin(range(3), moved)[:, None]
    points[[letter == "-" for letter in sources]] = np.nan
    return gp.Instance(IMAGE, name, points, tuple(SOURCES.get(letter, Source.HAND) for letter in sources), **fields)


def labels(*objects, **fields):
    return gp.Labels(NAMES, objects, **fields)


@pytest.mark.parametrize("order", [1, -1])
def test_two_people_s_corrections_of_one_prediction_are_both_kept(order):
    merged = gp.merge_labels(*[labels(specimen("cap", [0])), labels(specimen("pcp", [1]))][::order])
    (result,) = merged.labels.instances
    np.testing.assert_array_equal(result.points, specimen(moved=[0, 1]).points)
    assert (result.sources, merged.conflicts) == (specimen("ccp").sources, ())


def test_only_a_point_that_both_placed_differently_is_a_conflict():
    merged = gp.merge_labels(labels(specimen("ccp", [0])), labels(specimen("ccc", [0, 1, 2])))
    (conflict,) = merged.conflicts
    assert conflict.parts == ("b",)
    np.testing.assert_array_equal(merged.labels.instances[0].points, specimen(moved=[0, 2]).points)
    np.testing.assert_array_equal(conflict.theirs.points, specimen(moved=[0, 1, 2]).points)


def test_the_base_tells_who_moved_or_deleted_what():
    base = labels(specimen(), specimen(shift=200, name="1"))
    merged = gp.merge_labels(labels(specimen(moved=[0]), base.instances[1]), labels(specimen("hh-", [1])), base=base)
    (result,) = merged.labels.instances
    np.testing.assert_array_equal(result.points, specimen("hh-", [0, 1]).points)
    assert merged.conflicts == ()
    assert gp.merge_labels(labels(specimen(moved=[2])), labels(specimen("hh-")), base=labels(specimen())).conflicts[
        0
    ].parts == ("c",)


def test_objects_are_matched_by_place_and_not_by_name():
    merged = gp.merge_labels(labels(specimen("ppp")), labels(specimen(shift=200), specimen(name="1")))
    assert [(each.name, each.points[0, 0], each.sources[0]) for each in merged.labels.instances] == [
        ("0", 5, Source.HAND),
        ("1", 205, Source.HAND),
    ]


def test_a_rejection_beats_a_prediction_and_conflicts_with_a_label():
    assert gp.merge_labels(labels(specimen("ppp")), labels(specimen("---"))).labels.instances[0].placed == []
    (conflict,) = gp.merge_labels(labels(specimen("---")), labels(specimen())).conflicts
    assert (conflict.ours, conflict.theirs.placed) == (None, [0, 1, 2])


def test_classes_columns_traces_and_scales_are_merged_too():
    trace = gp.Trace(TRIANGLE[:2])
    ours = labels(specimen(columns={"ID": "7", "sex": "f"}), scales={IMAGE: Scale(1, "mm")})
    theirs = specimen(columns={"sex": "m", "site": "x"}, class_name="fish", traces={"edge": trace})
    theirs = gp.Labels(replace(NAMES, curves=(gp.Curve("edge", 5),)), (theirs,), {IMAGE: Scale(2, "mm")})
    merged = gp.merge_labels(ours, theirs)
    (result,) = merged.labels.instances
    assert (result.columns, result.class_name) == ({"ID": "7", "sex": "f", "site": "x"}, "fish")
    assert (result.traces, merged.labels.landmarks) == ({"edge": trace}, theirs.landmarks)
    assert [conflict.parts for conflict in merged.conflicts] == [("sex",), ("scale",)]


@pytest.mark.parametrize("seed", range(5))
def test_merging_with_itself_or_a_second_time_changes_nothing(seed):
    rng = np.random.default_rng(seed)

    def made():
        kinds = ("".join(rng.choice(list("hpac"), 3)) for _ in range(3))
        return labels(*(specimen(kind, rng.choice(3, 1), 200 * at, str(at)) for at, kind in enumerate(kinds)))

    ours = made()
    theirs = made()
    assert gp.merge_labels(ours, ours).labels.instances == ours.instances
    once = gp.merge_labels(ours, theirs).labels
    assert gp.merge_labels(once, theirs).labels.instances == once.instances


@pytest.fixture
def two_schemes(tmp_path):
    Image.new("L", (60, 60)).save(tmp_path / "a.png")
    for count in (8, 11):
        points = "".join(f"{3 * at + count} {at + 5}\n" for at in range(count))
        (tmp_path / f"set{count}.tps").write_text(f"LM={count}\n{points}IMAGE=a.png\nID=fish1\n")
    return tmp_path / "set8.tps", tmp_path / "set11.tps"


def test_numbered_landmarks_of_two_schemes_are_not_mixed_unasked(two_schemes):
    eight, eleven = map(gp.read_labels, two_schemes)
    with pytest.raises(LabelsError, match="`landmarks`"):
        gp.merge_labels(eight, eleven)
    merged = gp.merge_labels(eight, eleven, landmarks="separate")
    (result,) = merged.labels.instances
    np.testing.assert_array_equal(
        result.points, np.concatenate([eight.instances[0].points, eleven.instances[0].points])
    )
    assert (len(merged.labels.landmarks), merged.conflicts) == (19, ())


def test_the_command_lists_the_conflicts(cli, two_schemes, tmp_path):
    refused = cli("merge", *two_schemes, "-o", tmp_path / "both.csv")
    assert (refused.code, "--landmarks" in refused.err) == (1, True)
    done = cli("merge", *two_schemes, "-o", tmp_path / "both.csv", "--landmarks", "same")
    assert (done.code, "Conflict:" in done.err, "L08" in done.err, "L09" in done.err) == (0, True, True, False)
    assert gp.read_labels(tmp_path / "both.csv").instances[0].placed == list(range(11))


def test_a_further_landmark_is_kept_when_one_file_counts_from_0():
    ours = gp.Labels(gp.Landmarks(("1", "2")), (gp.Instance(IMAGE, "0", TRIANGLE[:2], (Source.HAND,) * 2),))
    merged = gp.merge_labels(ours, gp.Labels(gp.Landmarks(("0", "1", "2")), (specimen(),)), landmarks="same").labels
    assert merged.landmarks.names == ("1", "2", "other_2")
    np.testing.assert_array_equal(merged.instances[0].points, TRIANGLE)


def test_a_landmark_typed_in_another_case_is_the_same_one():
    merged = gp.merge_labels(labels(specimen("hh-")), gp.Labels(gp.Landmarks(("a", "b", "C")), (specimen(),))).labels
    assert (merged.landmarks, merged.instances[0].placed) == (NAMES, [0, 1, 2])


def test_each_object_of_a_crowd_finds_its_own():
    ours = [specimen("ppp", shift=40 * at, name=str(at)) for at in range(30)]
    theirs = [specimen(shift=40 * at + 2, name=str(29 - at)) for at in reversed(range(30))]
    merged = gp.merge_labels(labels(*ours), labels(*theirs)).labels
    assert [each.points[0, 0] for each in merged.instances] == [7 + 40 * at for at in range(30)]


@pytest.fixture
def study(tmp_path):
    """A wing with a curve and columns, a bare box, and an object that is only a curve."""
    (tmp_path / "ours").mkdir()
    image = gp.ImageRef(tmp_path / "ours/a.png")
    Image.new("L", (400, 400)).save(image.path)
    edge = {"edge": gp.Trace(np.array([[9.0, 9], [9, 30], [30, 30], [31, 9]]))}
    wing = specimen("hac", traces=edge, columns={"sex": "f"}, class_name="wing")
    box = specimen("---", name="1", box=TRIANGLE[[0, 2]] + 100, class_name="egg")
    vein = specimen("---", name="2", traces={"edge": gp.Trace(TRIANGLE + 200)}, class_name="wing")
    objects = tuple(replace(item, image=image) for item in (wing, box, vein))
    return gp.Labels(replace(NAMES, curves=(gp.Curve("edge", 5),)), objects, {image: Scale(0.0123456, "mm", 1.5)})


def contents(labels):
    def plain(item):
        traces = {name: trace.points.tolist() for name, trace in item.traces.items()}
        return np.nan_to_num(item.points).tolist(), traces, item.columns.get("sex"), item.class_name, item.name

    return labels.landmarks.names, sorted(map(plain, labels.instances), key=repr), labels.scales


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("format", ["csv", "sleap", "dlc", "tps", "coco", "dlib", "roi", "wide", "morphoj"])
def test_what_a_format_cannot_hold_is_not_taken_as_deleted(study, tmp_path, format, order):
    if format == "sleap":
        pytest.importorskip("sleap_io")
    wing, *others = study.instances
    edited = replace(study, instances=(replace(wing, points=specimen(moved=[1]).points), *others))
    path = tmp_path / f"ours/theirs{(FORMATS[format].suffixes or ['.csv'])[0]}"
    gp.write_labels(edited, path, format=format)
    merged = gp.merge_labels(*[study, gp.read_labels(path, y_axis="up")][::order], base=study)
    assert (contents(merged.labels), merged.conflicts) == (contents(edited), ())


def test_a_part_that_they_have_elsewhere_can_be_deleted():
    base = labels(specimen(columns={"sex": "f"}), specimen(shift=200, name="1", columns={"sex": "m"}))
    merged = gp.merge_labels(base, labels(specimen(), base.instances[1]), base=base).labels
    assert [item.columns for item in merged.instances] == [{}, {"sex": "m"}]


def test_an_inferred_point_and_who_placed_each_outlast_a_format_that_drops_them():
    base = labels(specimen("acp", inferred=np.array([False, False, True])))
    (result,) = gp.merge_labels(base, labels(specimen("hh-")), base=base).labels.instances
    assert (result.placed, result.sources) == ([0, 1, 2], base.instances[0].sources)


def test_numbered_landmarks_follow_the_order_of_the_base():
    reordered = gp.Labels(gp.Landmarks(("c", "b", "a")), (replace(specimen(), points=TRIANGLE[::-1]),))
    numbered = gp.Labels(gp.Landmarks(("L01", "L02", "L03")), (specimen(moved=[0]),))
    (result,) = gp.merge_labels(reordered, numbered, base=labels(specimen())).labels.instances
    np.testing.assert_array_equal(result.points, specimen(moved=[0]).points[::-1])


def in_folder(folder, shades, moved=()):
    """Labels of an image for each letter in `shades`; a shade of None has no file."""
    folder.mkdir(exist_ok=True)
    for name, shade in shades.items():
        if shade is not None:
            Image.new("L", (60, 60), shade).save(folder / f"{name}.png")
    return labels(*(replace(specimen(moved=moved), image=gp.ImageRef(folder / f"{name}.png")) for name in shades))


def test_copies_of_a_folder_hold_the_same_specimens(tmp_path):
    in_folder(tmp_path / "ours", {"c": 3})
    ours = in_folder(tmp_path / "ours", {"a": 1, "b": 2})
    base = in_folder(tmp_path / "base", {"a": None})
    theirs = in_folder(tmp_path / "theirs", {"a": 1, "b": 99, "c": 3}, moved=[0])
    merged = gp.merge_labels(ours, theirs, base=base)
    found = {item.image.path.relative_to(tmp_path).as_posix(): item.points[0, 0] for item in merged.labels.instances}
    assert (found, merged.conflicts) == ({"ours/a.png": 8, "ours/b.png": 5, "theirs/b.png": 8, "ours/c.png": 8}, ())


def test_names_alone_count_only_for_labels_that_came_without_images(tmp_path):
    ours = in_folder(tmp_path / "ours", {"a": 1})
    assert len(gp.merge_labels(ours, in_folder(tmp_path / "sent", {"a": None})).labels.instances) == 1
    assert len(gp.merge_labels(ours, in_folder(tmp_path / "other", {"a": None, "b": 2})).labels.instances) == 3


@pytest.mark.parametrize(("names", "expected"), [("ba", "ba"), ("xb", "xb"), ("01", "ab")])
def test_the_base_tells_who_renamed_an_animal(names, expected):
    base, theirs = (labels(specimen(name=first), specimen(shift=200, name=second)) for first, second in ("ab", names))
    assert "".join(item.name for item in gp.merge_labels(base, theirs, base=base).labels.instances) == expected
