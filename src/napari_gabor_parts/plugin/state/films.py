"""One identity for each animal in a project's films, from the search, the labels and a person's corrections."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...labels import Instance
from ...places import pair_by_place
from ...tracking.film import Film, frame_of
from ...tracking.naming import anchor_tracks
from .records import Corners, Correction, as_box


def identities(
    labelled: Iterable[Instance], predicted: Iterable[Instance], corrections: Mapping[int, Sequence[Correction]]
) -> dict[Instance, str]:
    """The name of each object of one film. A prediction that a label replaces has none."""
    names, _ = anchor_tracks(labelled, predicted)
    if not corrections:
        return names
    film = Film(())
    for one, name in names.items():
        film.track(name)[frame_of(one)] = one
    for frame in sorted(corrections):
        for correction in corrections[frame]:
            _apply(film, frame, correction)
    return film.names


def renamed(instance: Instance, name: str) -> Instance:
    return instance if instance.name == name else replace(instance, name=name)


def _apply(film: Film, frame: int, correction: Correction) -> None:
    """Change nothing if what it says already holds, as it may after a better search."""
    name = _track_at(film, frame, correction.place)
    wanted = correction.name or (correction.earlier and _track_at(film, *correction.earlier))
    if name is None or not wanted or (name == wanted) != correction.apart:
        return
    if correction.apart:
        film.join(name, film.unused_name(), frame)
    elif correction.whole:
        film.join(name, wanted, 0)
    elif frame in film.track(wanted):
        film.swap(name, wanted, frame)
    else:
        film.join(name, wanted, frame)


def _track_at(film: Film, frame: int, place: Corners) -> str | None:
    names = {track[frame]: name for name, track in film.tracks.items() if frame in track}
    found = pair_by_place([as_box(place)], list(names))
    return next((names[one] for one in found.values()), None)
