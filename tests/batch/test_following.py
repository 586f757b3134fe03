from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import scipy
import tifffile
from results import error_px, records

import napari_gabor_parts as gp
from napari_gabor_parts.batch import tasks
from napari_gabor_parts.batch.searcher import Searcher
from napari_gabor_parts.labels import Source
from napari_gabor_parts.samples.synthetic import draw_specimen
from napari_gabor_parts.settings import DetectSettings

SHAPE = (420, 520)


@pytest.fixture(scope="module")
def scene():
    """A wing drifts along the top. Another is there from frame 7 on. The first is hidden in 20 and 21."""
    frames = []
    truth = []
    for n in range(26):
        seeds = {100: (105, 200 + 4 * n)} if n not in (20, 21) else {}
        seeds |= {101: (315, 320 - 3 * n)} if n >= 7 else {}
        drawn = [draw_specimen(seed, angle=n / 200, shape=SHAPE, centre=at) for seed, at in seeds.items()]
        frames.append(np.min([image for image, _ in drawn], axis=0))
        truth.append({str(seed - 100): points for seed, (_, points) in zip(seeds, drawn, strict=True)})
    return frames, truth


@pytest.mark.parametrize("search_every", [1, 15])
def test_objects_keep_their_identity_from_the_frame_they_enter(model, scene, search_every):
    frames, truth = scene
    for found, expected in zip(gp.track(model, frames, search_every=search_every), truth, strict=True):
        assert found.keys() == expected.keys()
        for name, detection in found.items():
            assert error_px(detection, expected[name]) < 2


@pytest.fixture
def searches():
    """Counts the searches of whole frames."""
    with patch.object(Searcher, "search", autospec=True, side_effect=Searcher.search) as search:
        yield search


def test_few_frames_are_searched_afresh(model, scene, searches):
    assert len(list(gp.track(model, scene[0][:20]))) == 20
    assert searches.call_count <= 5


@pytest.fixture
def follows():
    with patch.object(Searcher, "follow", autospec=True, side_effect=Searcher.follow) as follow:
        yield follow


def test_an_object_at_rest_is_fitted_again_only_when_a_small_part_of_it_changes(model, follows):
    image, points = draw_specimen(100)
    frames = image + np.random.default_rng(0).normal(0, 0.3, (8, *image.shape))
    row, col = points[0].astype(int)
    frames[5:, row - 3 : row + 3, col - 3 : col + 3] += 30
    assert all(error_px(found["0"], points) < 2 for found in gp.track(model, frames))
    assert follows.call_count == 1


def test_a_drift_too_slow_to_see_between_two_frames_is_followed(model):
    image, _ = draw_specimen(100)
    shifts = 0.02 * np.arange(40)
    frames = [scipy.ndimage.shift(image.astype(float), (shift, 0), mode="nearest") for shift in shifts]
    rows = np.array([found["0"].points[:, 0].mean() for found in gp.track(model, frames, search_every=100)])
    assert abs(rows - rows[0] - shifts).max() < 0.15


def test_a_fall_in_score_brings_a_fresh_search(model, scene, searches, monkeypatch):
    def slipping(*arguments, **options):
        found = follow(*arguments, **options)
        return replace(found, points=found.points + 25, score=0.6)

    follow = Searcher.follow
    monkeypatch.setattr(Searcher, "follow", slipping)
    frames, truth = (part[:3] for part in scene)
    for found, expected in zip(gp.track(model, frames), truth, strict=True):
        assert error_px(found["0"], expected["0"]) < 2
    assert searches.call_count == 3


def test_an_object_that_comes_and_goes_between_two_searches_is_found(model, scene):
    visitor = draw_specimen(102, shape=SHAPE, centre=(315, 260), angle=0)[0]
    frames = [np.minimum(frame, visitor) if n in (3, 4) else frame for n, frame in enumerate(scene[0][:7])]
    assert ["".join(sorted(found)) for found in gp.track(model, frames)] == ["0", "0", "0", "01", "01", "0", "0"]


def test_two_identities_never_sit_on_one_object(model, scene, monkeypatch):
    def onto_the_first(searcher, frame, near, **options):
        first = follow(searcher, frame, model.detect(frames[0], region=(0, 0, 200, 520))[0], **options)
        return first if near.box[0, 0] < 150 else replace(first, points=first.points + 15, box=first.box + 15)

    frames, truth = (part[8:12] for part in scene)
    follow = Searcher.follow
    monkeypatch.setattr(Searcher, "follow", onto_the_first)
    for found, expected in zip(gp.track(model, frames), truth, strict=True):
        nearest = [min(expected, key=lambda name: error_px(detection, expected[name])) for detection in found.values()]
        assert sorted(nearest) == ["0", "1"]


def spoil(monkeypatch, frames, change):
    """Let `change` alter whatever is found in these frames, except by a search with options of its own."""

    def is_spoilt(frame):
        return any(np.array_equal(frame.levels[0], spoilt) for spoilt in frames)

    def spoilt_search(searcher, frame):
        return [*filter(None, map(change, search(searcher, frame)))] if is_spoilt(frame) else search(searcher, frame)

    def spoilt_follow(searcher, frame, near, **options):
        found = follow(searcher, frame, near, **options)
        return change(found) if found and is_spoilt(frame) and not options else found

    search = Searcher.search
    follow = Searcher.follow
    monkeypatch.setattr(Searcher, "search", spoilt_search)
    monkeypatch.setattr(Searcher, "follow", spoilt_follow)


def test_a_short_gap_is_searched_again_and_marked_even_between_two_tasks(model, scene, tmp_path, monkeypatch):
    frames, truth = (part[:7] for part in scene)
    tifffile.imwrite(tmp_path / "a.tif", frames, ome=True, metadata={"axes": "TYX", "TimeIncrement": 2})
    monkeypatch.setattr(tasks, "_FRAMES_OF_STACK", 3)
    spoil(monkeypatch, frames[2:4], lambda detection: None)
    gp.detect_to_file(model, tmp_path / "a.tif", tmp_path / "found.csv")
    found = gp.read_labels(tmp_path / "found.csv").instances
    assert [(prediction.name, prediction.columns.get("filled")) for prediction in found] == [
        ("0", "1" if n in (2, 3) else None) for n in range(7)
    ]
    assert max(error_px(prediction, expected["0"]) for prediction, expected in zip(found, truth, strict=True)) < 2
    assert [row["time"] for row in records(tmp_path / "found.objects.csv")] == [str(2 * n) for n in range(7)]


@pytest.mark.parametrize(("confidence", "is_settled"), [(0.1, True), (0.9, False)])
def test_neighbours_settle_a_doubtful_landmark_and_leave_a_sure_one(model, scene, monkeypatch, confidence, is_settled):
    def astray(detection):
        is_moved = np.arange(len(detection.points)) == 4
        points = np.where(is_moved[:, None], truth[2]["0"] + (0, 40), detection.points)
        return replace(detection, points=points, confidence=np.where(is_moved, confidence, detection.confidence))

    frames, truth = (part[:5] for part in scene)
    spoil(monkeypatch, frames[2:3], astray)
    found = [objects["0"] for objects in gp.track(model, frames)]
    assert [prediction.filled for prediction in found] == [False, False, is_settled, False, False]
    assert np.linalg.norm(found[2].points[4] - truth[2]["0"][4]) == pytest.approx(0 if is_settled else 40, abs=3)


def test_labels_name_the_tracks_and_give_them_their_columns(cli, model, model_path, scene, tmp_path):
    frames, truth = (part[6:12] for part in scene)
    tifffile.imwrite(film := tmp_path / "a.tif", frames, metadata={"axes": "TYX"})
    labelled = [
        gp.Instance(gp.ImageRef(film, 4), name, truth[4][seed], (Source.HAND,) * 12, columns={"sex": name[0]})
        for name, seed in (("male", "1"), ("female", "0"))
    ]
    gp.write_labels(gp.Labels(model.landmarks, tuple(labelled)), tmp_path / "a.labels.csv")
    assert (
        cli("detect", model_path, film, "-o", tmp_path / "found.csv", "--labels", tmp_path / "a.labels.csv").code == 0
    )
    found = gp.read_labels(tmp_path / "found.csv").instances
    assert len(found) == 11
    for prediction in found:
        assert error_px(prediction, truth[prediction.image.frame][{"male": "1", "female": "0"}[prediction.name]]) < 2
        assert prediction.columns == {"sex": prediction.name[0]}


def test_an_empty_video_has_empty_frames(model):
    assert list(gp.track(model, np.zeros((3, 50, 50)))) == [{}, {}, {}]


def test_a_film_of_grey_and_colour_frames_is_refused(model, scene):
    grey = scene[0][0]
    with pytest.raises(gp.GaborPartsError, match="same number of channels"):
        list(gp.track(model, [grey, np.dstack([grey] * 3)]))


@pytest.mark.parametrize(("count", "lengths"), [(60, [60]), (61, [31, 30]), (121, [31, 31, 31, 28]), (296, [37] * 8)])
def test_a_film_is_cut_into_equal_tasks(model, tmp_path, count, lengths):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((count, 8, 8), np.uint8), metadata={"axes": "TYX"})
    planned = tasks.plan_tasks(tmp_path / "a.tif", tasks.FileReader(), Searcher(model, DetectSettings()))
    assert [len(task.frames) for task in planned] == lengths
    assert [number for task in planned for number in task.frames] == list(range(count))
