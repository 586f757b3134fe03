"""Episodes, timelines and the spreading of a correction, on a drawn animal whose paw the model has lost."""

from dataclasses import replace

import numpy as np
import pytest

import napari_gabor_parts as gp
from napari_gabor_parts import review
from napari_gabor_parts.labels import Source

FRAMES = 30
BODY = np.array([[30.0, 30.0], [90.0, 100.0], [80.0, 40.0]])
LANDMARKS = gp.Landmarks(("head", "tail", "paw"))
PAW = 2


def truth(frame):
    return BODY + frame * np.array([[0, 1], [0, 1], [-0.6, 1.3]])


def pixels(image, paw_hidden_from=FRAMES):
    rows, cols = np.indices((130, 170))
    spots = truth(image.frame)[: 3 if image.frame < paw_hidden_from else 2]
    noise = np.random.default_rng(image.frame).normal(0, 0.02, rows.shape)
    return sum(np.exp(-((rows - row) ** 2 + (cols - col) ** 2) / 18) for row, col in spots) + noise


@pytest.fixture
def film(tmp_path):
    """Makes the track, with the paw's offset and confidence in some frames."""

    def track(paws):
        instances = []
        for frame in range(FRAMES):
            offset, confidence = paws.get(frame, (0, 0.9))
            points = truth(frame) + np.array([[0, 0], [0, 0], [offset, 0]])
            image = gp.ImageRef(tmp_path / "film.layer", frame)
            sure = np.array([0.9, 0.9, confidence])
            instances.append(gp.Instance(image, "0", points, (Source.PREDICTED,) * 3, score=1.0, confidence=sure))
        return gp.Labels(LANDMARKS, tuple(instances))

    return track


def mended(instance):
    return replace(instance, points=truth(instance.image.frame), sources=(*instance.sources[:2], Source.CORRECTED))


def test_a_bad_stretch_is_one_episode_at_its_worst_frame_and_every_spike_is_its_own(film):
    doubts = {frame: (0, 0.1 if frame == 6 else 0.4) for frame in (3, 4, 6, 7, 8)}
    labels = film(doubts | {15: (40, 0.9), 22: (-35, 0.9)})
    episodes = review.find_episodes(labels)
    assert [(episode.kind, episode.image.frame, episode.frames, episode.landmarks) for episode in episodes] == [
        ("spike", 15, 1, ("paw",)),
        ("spike", 22, 1, ("paw",)),
        ("unsure", 6, 6, ("paw",)),
    ]
    rows = review.rank_objects(labels, episodes=episodes)
    assert [(row.image.frame, row.problem) for row in rows[:4]] == [
        (15, "spike"),
        (22, "spike"),
        (6, "unsure"),
        (0, ""),
    ]


def test_losing_the_animal_for_some_frames_does_not_split_an_episode(film):
    labels = film(dict.fromkeys(range(3, 15), (0, 0.3)))
    episodes = review.find_episodes(replace(labels, instances=labels.instances[:6] + labels.instances[10:]))
    assert sorted((episode.kind, episode.frames) for episode in episodes) == [("gap", 4), ("unsure", 12)]


def test_a_checked_leap_is_no_episode(film):
    labels = film({15: (40, 0.9)})
    accepted = (replace(instance, sources=(Source.ACCEPTED,) * 3) for instance in labels.instances)
    assert review.find_episodes(replace(labels, instances=tuple(accepted))) == []


def test_a_timeline_has_gaps_checked_frames_and_measures_and_can_be_plotted(film, tmp_path):
    labels = film({})
    first, _, *rest = labels.instances[::2]
    labels = replace(labels, instances=(replace(first, sources=(Source.HAND,) * 3), *rest))
    timelines = review.track_timelines(labels, first.image.path)
    timeline = timelines["0"]
    assert timeline.frames[:3].tolist() == [0, 2, 4]
    np.testing.assert_allclose(timeline.confidence[:3], [1, np.nan, 0.9])
    np.testing.assert_allclose(timeline.measures["speed"][3:], np.hypot(0.2, 1.1))
    review.plot_timelines({}).savefig(tmp_path / "nothing.png", dpi=30)
    figure = review.plot_timelines({"$a^": timeline}, "x")
    figure.savefig(tmp_path / "timeline.png", dpi=30)
    np.testing.assert_array_equal(figure.axes[1].lines[0].get_ydata(), timeline.measures["x"])


def test_a_correction_is_carried_both_ways_while_the_images_bear_it_out(film):
    track = {instance.image: instance for instance in film(dict.fromkeys(range(3, 25), (25, 0.2))).instances}
    spread = review.spread_correction(mended(list(track.values())[10]), track.get, lambda image: pixels(image, 18))
    assert sorted(instance.image.frame for instance in spread) == [*range(3, 10), *range(11, 18)]
    for instance in spread:
        np.testing.assert_allclose(instance.points, truth(instance.image.frame), atol=1.5)
        assert (set(instance.sources), instance.confidence[PAW] < 0.5) == ({Source.PREDICTED}, True)


def test_a_correction_ends_at_a_sure_point_elsewhere_and_at_a_checked_one(film):
    instances = list(film(dict.fromkeys(range(FRAMES), (25, 0.2)) | {13: (25, 0.9)}).instances)
    instances[8] = replace(instances[8], sources=(Source.ACCEPTED,) * 3)
    spread = review.spread_correction(
        mended(instances[10]), {instance.image: instance for instance in instances}.get, pixels
    )
    assert sorted(instance.image.frame for instance in spread) == [9, 11, 12]


def test_doubt_that_never_ends_is_an_episode_for_each_marked_peak(film):
    peaks = {frame: (0, sure) for frame in range(30) for at, sure in ((5, 0.05), (22, 0.1)) if abs(frame - at) <= 2}
    ripple = dict.fromkeys(range(11, 15), (0, 0.4))
    episodes = review.find_episodes(film(dict.fromkeys(range(FRAMES), (0, 0.45)) | peaks | ripple))
    assert [episode.image.frame for episode in episodes] == [3, 20]
    assert sum(episode.frames for episode in episodes) == FRAMES


@pytest.mark.parametrize("later", [(-25, 0.2), (25, 0.45)])
def test_a_correction_ends_where_the_model_no_longer_makes_the_same_mistake(film, later):
    instances = film(dict.fromkeys(range(10, 14), (25, 0.2)) | dict.fromkeys(range(14, 20), later)).instances
    spread = review.spread_correction(mended(instances[10]), {each.image: each for each in instances}.get, pixels)
    assert [instance.image.frame for instance in spread] == [11, 12, 13]
