"""Finding the places where a film's identities may be wrong, and correcting them.

Each correction only renames: the same objects come back, in the same order.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median_high, mode

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Integers
from ..errors import LabelsError
from ..io.image_names import absolute
from ..io.images import is_film
from ..labels import ImageRef, Labels
from ..places import NEAR, centre_of, diagonal_of, distance, place_of
from .film import Film, by_file, frame_of, rename_objects

# A step is a jump if it is this long, in diagonals of the box, and this many times the track's usual step.
_SHORTEST_JUMP = 0.25
_TIMES_USUAL_STEP = 4
# An absence of this many frames is as bad as the shortest jump.
_NOTABLE_ABSENCE = 5


@dataclass(frozen=True)
class Suspect:
    """A place where identities may be wrong.

    Attributes
    ----------
    kind : {"jump", "gap", "meeting", "missing"}
        A track leaps or turns end for end; a track is broken; two come close; or there are fewer animals than
        usual, and no gap explains it.
    image : ImageRef
        The frame to look at: the first of a gap, the frame after a jump, the closest of a meeting.
    names : tuple of str
        The tracks concerned.
    frames : int
        How long it lasts.
    severity : float
        In 0..1, to rank the kinds together.
    """

    kind: str
    image: ImageRef
    names: tuple[str, ...]
    frames: int
    severity: float


def find_suspects(labels: Labels, searched: Iterable[ImageRef] = ()) -> list[Suspect]:
    """List the jumps, gaps, near meetings and missing animals of every film, worst first.

    Parameters
    ----------
    labels : Labels
        With one name for each animal, as from `name_tracks`.
    searched : iterable of ImageRef, optional
        The frames that were searched. By default, those from a film's first object to its last.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> [(found.kind, found.image.frame) for found in gp.find_suspects(straight_tracks("000 000"))]
    [('gap', 3)]
    """
    frames_searched: dict[Path, set[int]] = {}
    for image in searched:
        frames_searched.setdefault(image.path, set()).add(image.frame or 0)
    suspects: list[Suspect] = []
    for path, instances in by_file(labels).items():
        occupied = sorted({frame_of(instance) for instance in instances})
        if len(occupied) > 1 and is_film(path, instances):
            step = mode(np.diff(occupied).tolist())
            frames = frames_searched.get(path) or range(occupied[0], occupied[-1], step)
            suspects += _Proofreader(path, Film(instances), sorted({*occupied, *frames})).suspects()
    return sorted(suspects, key=lambda suspect: -suspect.severity)


class _Proofreader:
    """The suspects of one film. A track's times are the indices of its frames among those that were searched."""

    def __init__(self, path: Path, film: Film, frames: Sequence[int]) -> None:
        self._images = [ImageRef(path, frame) for frame in frames]
        self._times = {name: np.searchsorted(frames, sorted(track)) for name, track in film.tracks.items()}
        self._places = {
            name: np.array([place_of(track[frame]) for frame in sorted(track)]) for name, track in film.tracks.items()
        }

    def suspects(self) -> list[Suspect]:
        return [*self._jumps(), *self._gaps(), *self._meetings(), *self._missing()]

    def _jumps(self) -> Iterator[Suspect]:
        for name, places in self._places.items():
            times = self._times[name]
            if len(times) > 1:
                steps = np.nan_to_num(distance(places[:-1], places[1:]), posinf=0) / np.sqrt(np.diff(times))
                least = max(_SHORTEST_JUMP, _TIMES_USUAL_STEP * float(np.median(steps)))
                for at in np.flatnonzero(steps > least):
                    yield Suspect("jump", self._images[times[at + 1]], (name,), 1, _severity(steps[at], least))

    def _gaps(self) -> Iterator[Suspect]:
        for name, times in self._times.items():
            for before, after in pairwise(times.tolist()):
                if length := after - before - 1:
                    yield Suspect("gap", self._images[before + 1], (name,), length, _severity(length, _NOTABLE_ABSENCE))

    def _meetings(self) -> Iterator[Suspect]:
        from scipy.spatial import KDTree  # slow to import

        names = [name for name, times in self._times.items() for _ in times]
        times = np.concatenate(list(self._times.values()))
        places = np.concatenate(list(self._places.values()))
        placed = np.flatnonzero(np.isfinite(centre_of(places)[:, 0]))
        centres = centre_of(places)
        diagonals = diagonal_of(places)
        reach = NEAR * diagonals.max()
        # Time is a third axis, on which no two frames are within reach of each other.
        tree = KDTree(np.column_stack([centres, 2 * reach * times])[placed])
        first, other = placed[tree.query_pairs(reach, output_type="ndarray")].T
        apart = np.linalg.norm(centres[first] - centres[other], axis=1) / np.maximum(diagonals[first], diagonals[other])
        meetings: dict[tuple[str, str], dict[int, float]] = {}
        for at in np.flatnonzero(apart < NEAR):
            meetings.setdefault((names[first[at]], names[other[at]]), {})[times[first[at]]] = float(apart[at])
        for pair, closeness in meetings.items():
            for run in runs(sorted(closeness)):
                closest = min(run.tolist(), key=closeness.__getitem__)
                yield Suspect("meeting", self._images[closest], pair, len(run), 1 - closeness[closest] / NEAR)

    def _missing(self) -> Iterator[Suspect]:
        spanned = Counter(time for times in self._times.values() for time in range(times[0], times[-1] + 1))
        seen = Counter(time for times in self._times.values() for time in times.tolist())
        usual = median_high(seen.values())
        for run in runs([time for time in range(len(self._images)) if spanned[time] < usual]):
            names = tuple(
                name for name, times in self._times.items() if times[-1] == run[0] - 1 or times[0] == run[-1] + 1
            )
            yield Suspect("missing", self._images[run[0]], names, len(run), _severity(len(run), _NOTABLE_ABSENCE))


def runs(times: ArrayLike, longest_break: int = 0) -> list[Integers]:
    """Split sorted times into runs, wherever more than `longest_break` are skipped."""
    times = np.asarray(times)
    return np.split(times, np.flatnonzero(np.diff(times) > longest_break + 1) + 1) if len(times) else []


def _severity(amount: float, notable: float) -> float:
    """0.5 at the `notable` amount, and towards 1 beyond."""
    return float(amount / (amount + notable))


def swap_tracks(labels: Labels, start: ImageRef, name: str, other: str) -> Labels:
    """Exchange two identities of a film from the frame `start` on, up to the next in which a person named either.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> film = straight_tracks("aaa", "bbb")
    >>> [fly.name for fly in gp.swap_tracks(film, film.instances[1].image, "a", "b").instances]
    ['a', 'b', 'b', 'b', 'a', 'a']
    """
    film, first = _open(labels, start, name, other)
    film.swap(name, other, first)
    return rename_objects(labels, film.names)


def join_tracks(labels: Labels, start: ImageRef, name: str, into: str) -> Labels:
    """Make the identity `name` the continuation of `into`, from the frame `start` on.

    If a frame shows both, they are two animals there, and the animal that was `into` becomes `name`.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> film = straight_tracks("001")
    >>> [fly.name for fly in gp.join_tracks(film, film.instances[2].image, "1", "0").instances]
    ['0', '0', '0']
    """
    film, first = _open(labels, start, name, into)
    film.join(name, into, first)
    return rename_objects(labels, film.names)


def split_track(labels: Labels, start: ImageRef, name: str) -> Labels:
    """Give an identity's objects a new number from the frame `start` on.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> film = straight_tracks("000")
    >>> [fly.name for fly in gp.split_track(film, film.instances[2].image, "0").instances]
    ['0', '0', '1']
    """
    film, first = _open(labels, start, name)
    film.join(name, film.unused_name(), first)
    return rename_objects(labels, film.names)


def rename_track(labels: Labels, start: ImageRef, name: str, new_name: str) -> Labels:
    """Give an identity another name from the frame `start` on. No frame from there on may show both names.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> film = straight_tracks("00")
    >>> [fly.name for fly in gp.rename_track(film, film.instances[0].image, "0", "male").instances]
    ['male', 'male']
    """
    film, first = _open(labels, start, name)
    if not new_name.strip():
        raise LabelsError("A track needs a name.")
    clashes = [frame for frame in film.track(name) if frame >= first and frame in film.track(new_name)]
    if clashes and new_name != name:
        raise LabelsError(f"Frame {min(clashes)} already has another '{new_name}'. Swap the two, or choose a new name.")
    film.join(name, new_name, first)
    return rename_objects(labels, film.names)


def _open(labels: Labels, start: ImageRef, *names: str) -> tuple[Film, int]:
    film = Film(by_file(labels).get(absolute(start.path), ()))
    for name in names:
        if name not in film.tracks:
            raise LabelsError(f"{start.path} has no track '{name}'.")
    return film, start.frame or 0
