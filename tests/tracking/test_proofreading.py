import pytest
from animals import FILM, labelled, labels_of, predicted, rows_by_name

import napari_gabor_parts as gp
from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.tracking import find_suspects, join_tracks, name_tracks, rename_track, split_track, swap_tracks


def at(frame):
    return gp.ImageRef(FILM, frame)


def walking(name, frames, row):
    return [predicted(frame, name, frame / 2, row) for frame in frames]


def spans(labels):
    """Each name's frames as text, with the lane of the image that it is in."""
    return {
        name: "".join(str(int(track[frame] // 50)) if frame in track else "." for frame in range(8))
        for name, track in rows_by_name(labels).items()
    }


PAIR = labels_of(walking("a", range(8), 0) + walking("b", range(8), 50))


def test_a_sound_film_has_no_suspects_at_any_step():
    assert find_suspects(PAIR) == find_suspects(labels_of(walking("a", range(0, 80, 4), 0))) == []


def test_jumps_gaps_meetings_and_missing_animals_come_worst_first():
    first = [instance for instance in walking("a", range(100), 0) if not 20 <= instance.image.frame < 22]
    second = [predicted(frame, "b", frame / 2, 4 + abs(frame - 50) / 4 + 90 * (frame >= 70)) for frame in range(90)]
    suspects = find_suspects(labels_of(first + second), searched=map(at, range(100)))
    assert [(suspect.kind, suspect.image.frame, suspect.names, suspect.frames) for suspect in suspects] == [
        ("jump", 70, ("b",), 1),
        ("missing", 90, ("b",), 10),
        ("gap", 20, ("a",), 2),
        ("meeting", 50, ("a", "b"), 7),
    ]


def test_each_edit_holds_from_its_frame_on():
    assert spans(swap_tracks(PAIR, at(3), "a", "b")) == {"a": "00011111", "b": "11100000"}
    assert spans(rename_track(PAIR, at(0), "a", "male")) == {"male": "00000000", "b": "11111111"}
    split = split_track(PAIR, at(5), "a")
    assert spans(split) == {"a": "00000...", "0": ".....000", "b": "11111111"}
    assert spans(join_tracks(split, at(2), "0", "a")) == spans(PAIR)


def test_a_film_can_be_named_by_a_relative_path(monkeypatch):
    monkeypatch.chdir(FILM.anchor)
    start = gp.ImageRef(FILM.relative_to(FILM.anchor), 3)
    assert spans(swap_tracks(PAIR, start, "a", "b")) == {"a": "00011111", "b": "11100000"}


def test_joining_loses_no_animal_where_both_are_seen():
    labels = labels_of(walking("a", [0, 1], 0) + walking("b", range(3, 8), 0) + walking("a", [6, 7], 50))
    assert spans(join_tracks(labels, at(3), "b", "a")) == {"a": "00.00000", "b": "......11"}


def test_a_swap_stops_where_a_person_named_the_animals_and_outlasts_naming():
    by_hand = [labelled(6, "a", 3), labelled(6, "b", 3, row=50)]
    labels = labels_of([*(instance for instance in PAIR.instances if instance.image.frame != 6), *by_hand])
    swapped = swap_tracks(labels, at(3), "a", "b")
    assert spans(swapped) == spans(name_tracks(swapped)) == {"a": "00011100", "b": "11100011"}


def test_an_edit_that_makes_no_sense_is_refused():
    with pytest.raises(LabelsError, match="Frame 2 already has another 'b'"):
        rename_track(PAIR, at(2), "a", "b")
    with pytest.raises(LabelsError, match="no track 'c'"):
        swap_tracks(PAIR, at(2), "a", "c")
