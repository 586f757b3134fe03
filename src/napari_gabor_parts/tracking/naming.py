"""One identity for each animal, whether its points were placed by hand or predicted."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from ..arrays import Floats
from ..io.images import is_film
from ..labels import Instance, Labels
from ..places import LONGEST_MOVE, NEAR, SAME_PLACE, distance, distances_between, nearest_pairs, place_of
from ..specimens import holds_object, is_checked
from .film import MARKS, Film, Track, by_file, frame_of, is_named
from .linking import FRAMES_REMEMBERED

# Added to a distance: for each frame between the two, and if their names differ. They only break near ties.
_COST_OF_FRAME = 0.01
_COST_OF_RENAMING = 0.02
_ANY_DISTANCE = 1e6
# A label this near to a prediction of its own frame is of the same animal.
_ON_TRACK = (NEAR + SAME_PLACE) / 2


def name_tracks(labels: Labels) -> Labels:
    """Give each animal in each film one name, in labelled and predicted frames alike.

    A labelled object joins the predicted track that it lies on. If its name is a bare number, it takes the track's.
    Any other name passes to the whole track, and if two labelled frames show that the track changed animals between
    them, it is corrected where that most likely happened. The user's columns pass along the track if its labels agree.

    Parameters
    ----------
    labels : Labels
        Predictions under the identities that a search gave them, together with the labels of the same films.

    Returns
    -------
    Labels
        In the same order, without any prediction of an animal that is labelled in that frame, or in a frame that a
        person marked as empty. Single images, unrelated pages and films without predictions are unchanged.
        Applying it again changes nothing.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> from dataclasses import replace
    >>> from napari_gabor_parts.labels import Source
    >>> film = straight_tracks("000")
    >>> labelled = replace(film.instances[0], name="male", sources=(Source.HAND,) * 2, score=None)
    >>> named = gp.name_tracks(replace(film, instances=(labelled, *film.instances)))
    >>> [fly.name for fly in named.instances]
    ['male', 'male', 'male']
    """
    changed: dict[Instance, Instance | None] = {}
    for path, instances in by_file(labels).items():
        checked = [instance for instance in instances if is_checked(instance)]
        predicted = {instance for instance in instances if holds_object(instance)}.difference(checked)
        declared_empty = (instance for instance in instances if not holds_object(instance) and instance.score is None)
        empty_frames = set(map(frame_of, declared_empty)).difference(map(frame_of, checked))
        if predicted and (checked or empty_frames) and is_film(path, instances):
            refuted = {instance for instance in predicted if frame_of(instance) in empty_frames}
            names, superseded = anchor_tracks(checked, predicted - refuted)
            columns = shared_columns(checked, names)
            for instance, name in names.items():
                changed[instance] = _identified(instance, name, columns.get(name, {}))
            changed |= dict.fromkeys((*superseded, *refuted))
    kept = filter(None, (changed.get(instance, instance) for instance in labels.instances))
    return replace(labels, instances=tuple(kept))


def anchor_tracks(
    checked: Iterable[Instance], predicted: Iterable[Instance]
) -> tuple[dict[Instance, str], dict[Instance, Instance]]:
    """For one film: each object's name; and, for each prediction that a label replaces, that label."""
    anchors = sorted(checked, key=frame_of)
    film = _AnchoredFilm(sorted(predicted, key=lambda instance: (frame_of(instance), instance.name)), anchors)
    for frame, labelled in groupby(anchors, frame_of):
        film.anchor(frame, list(labelled))
    return film.names, film.superseded


def shared_columns(checked: Iterable[Instance], names: Mapping[Instance, str]) -> dict[str, dict[str, str]]:
    """For each track, the user's columns on which its labelled objects do not differ."""
    values: dict[str, dict[str, set[str]]] = {}
    for instance in checked:
        for heading, value in instance.columns.items():
            if value and heading not in MARKS:
                values.setdefault(names[instance], {}).setdefault(heading, set()).add(value)
    return {
        name: {heading: min(seen) for heading, seen in columns.items() if len(seen) == 1}
        for name, columns in values.items()
    }


def _identified(instance: Instance, name: str, columns: Mapping[str, str]) -> Instance:
    unchanged = name == instance.name and columns.keys() <= instance.columns.keys()
    return instance if unchanged else replace(instance, name=name, columns={**columns, **instance.columns})


class _AnchoredFilm(Film):
    """Predicted tracks, into which the labelled frames are put one after another."""

    def __init__(self, predicted: Sequence[Instance], checked: Sequence[Instance]) -> None:
        super().__init__(predicted)
        self.superseded: dict[Instance, Instance] = {}
        self._frames = sorted({*map(frame_of, predicted), *map(frame_of, checked)})
        # The last frame in which a person gave each name. Nothing up to it is changed again.
        self._confirmed: dict[str, int] = {}

    def anchor(self, frame: int, labelled: list[Instance]) -> None:
        """Put a frame's labels into their tracks, and give those tracks the labels' names."""
        matches = self._match(frame, labelled)
        for instance, name in matches.items():
            if prediction := self.track(name).get(frame):
                self.superseded[prediction] = instance
            self.track(name)[frame] = instance
        for instance in labelled:
            if instance not in matches:
                track = self.track(instance.name)
                is_free = frame not in track and (is_named(instance) or not track)
                self.track(instance.name if is_free else self.unused_name())[frame] = instance
        for instance in filter(is_named, labelled):
            current = next(name for name, track in self.tracks.items() if track.get(frame) is instance)
            if current != instance.name:
                self._rename(current, instance.name, frame)
            self._confirmed[instance.name] = frame

    def _match(self, frame: int, labelled: list[Instance]) -> dict[Instance, str]:
        names = [name for name, track in self.tracks.items() if track]
        costs = np.full((len(labelled), len(names)), np.inf)
        # Where every track has a label in this frame, a track that was lost for long is matched by elimination.
        by_elimination = len(names) <= len(labelled)
        reach = len(self._frames) if by_elimination else FRAMES_REMEMBERED
        longest_move = _ANY_DISTANCE if by_elimination else LONGEST_MOVE
        for col, name in enumerate(names):
            track = self.tracks[name]
            if near := self._nearest_frames(track, frame, reach):
                apart = distances_between(labelled, [track[other] for other in near])
                limit = _ON_TRACK if frame in track else longest_move
                waited = _COST_OF_FRAME * np.minimum(np.abs(np.subtract(near, frame)), FRAMES_REMEMBERED)
                renamed = _COST_OF_RENAMING * np.array([instance.name != name for instance in labelled])
                costs[:, col] = np.where(apart < limit, apart + waited, np.inf).min(axis=1) + renamed
        return {labelled[row]: names[col] for row, col in nearest_pairs(costs, 2 * longest_move)}

    def _nearest_frames(self, track: Track, frame: int, reach: int) -> list[int]:
        """This frame if the track has it; otherwise the nearest that it has on each side."""
        if frame in track:
            return [frame]
        at = bisect_left(self._frames, frame)
        before = range(at - 1, max(at - 1 - reach, -1), -1)
        after = range(at + 1, min(at + 1 + reach, len(self._frames)))
        sides = (map(self._frames.__getitem__, side) for side in (before, after))
        nearest = (next(filter(track.__contains__, side), None) for side in sides)
        return [other for other in nearest if other is not None]

    def _rename(self, current: str, name: str, frame: int) -> None:
        """Make the track `current`, which a person calls `name` in this frame, the track of that name."""
        settled = max(self._confirmed.get(current, -1), self._confirmed.get(name, -1))
        start = min(other for other in self.track(current) if other > settled)
        if current not in self._confirmed and not any(start <= other <= frame for other in self.track(name)):
            self.join(current, name, start)
        else:
            open_frames = [other for other in self._frames if settled < other <= frame]
            self.exchange(current, name, self._likeliest_swap(current, name, open_frames))

    def _likeliest_swap(self, name: str, other: str, frames: list[int]) -> int:
        """The frame from which exchanging two tracks adds least to their steps."""
        nowhere = np.full_like(place_of(self.track(name)[frames[-1]]), np.nan)
        ends = {}
        beginnings = {}
        for key in (name, other):
            track = self.track(key)
            known = sorted(track)
            places = np.array([nowhere, *(place_of(track[frame]) for frame in known), nowhere])
            earlier = np.searchsorted(known, frames)
            ends[key] = places[earlier]
            beginnings[key] = places[earlier + 1]

        def steps(source: str, target: str) -> Floats:
            return np.nan_to_num(distance(ends[source], beginnings[target]), posinf=0)

        added = steps(name, other) + steps(other, name) - steps(name, name) - steps(other, other)
        return frames[added.argmin()]
