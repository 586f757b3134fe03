"""The stretches of a film that need a person's eye, each as one entry."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Floats
from ..labels import ImageRef, Labels
from ..tracking import find_suspects
from ..tracking.film import Track
from .doubt import in_doubt
from .timelines import Timeline, films_in, track_timelines, tracks_of

_SHORTEST_SPIKE = 0.25  # of the object's usual diagonal
_SPIKE_WINDOW = 5  # frames, so that a spike may last two
_LONGEST_LULL = 2  # frames without trouble that do not end an episode


@dataclass(frozen=True)
class Episode:
    """A run of frames in which something is wrong.

    Attributes
    ----------
    kind : str
        "spike" where a landmark leaps away and back, "unsure" where some are in doubt, or the kind of a `Suspect`.
    image : ImageRef
        Its worst frame.
    names : tuple of str
        The tracks concerned.
    frames : int
        How long it lasts.
    severity : float
        In 0..1, to rank the kinds together.
    landmarks : tuple of str
        Those at fault in the worst frame.
    """

    kind: str
    image: ImageRef
    names: tuple[str, ...]
    frames: int
    severity: float
    landmarks: tuple[str, ...] = ()


def find_episodes(labels: Labels, searched: Iterable[ImageRef] = ()) -> list[Episode]:
    """List the bad episodes of every film, worst first: those of single landmarks, and the suspects of identity.

    Parameters
    ----------
    labels : Labels
        With one name for each animal, as from `name_tracks`. Checked points are never at fault.
    searched : iterable of ImageRef, optional
        As in `find_suspects`.

    Returns
    -------
    list of Episode

    Examples
    --------
    >>> from napari_gabor_parts.review import find_episodes
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> [(episode.kind, episode.image.frame) for episode in find_episodes(straight_tracks("000 000"))]
    [('gap', 3)]
    """
    suspects = find_suspects(labels, searched)
    episodes = [Episode(each.kind, each.image, each.names, each.frames, each.severity) for each in suspects]
    for path in films_in(labels):
        tracks = tracks_of(labels.instances, path)
        for name, timeline in track_timelines(labels, path).items():
            episodes += _of_landmarks(path, name, tracks[name], timeline, labels.landmarks.names)
    # A spike of the whole animal is also a jump into its frame and another out of it.
    spikes = {(each.image, each.names) for each in episodes if each.kind == "spike"}
    spikes |= {(ImageRef(image.path, (image.frame or 0) + 1), names) for image, names in spikes}
    kept = (each for each in episodes if each.kind != "jump" or (each.image, each.names) not in spikes)
    return sorted(kept, key=lambda episode: -episode.severity)


def _of_landmarks(
    path: Path, name: str, track: Track, timeline: Timeline, landmarks: tuple[str, ...]
) -> Iterator[Episode]:
    doubts = np.zeros(timeline.points.shape[:2])
    is_open = np.zeros(doubts.shape, dtype=bool)
    for time, instance in zip(np.searchsorted(timeline.frames, list(track)), track.values(), strict=True):
        is_open[time] = np.isnan(instance.checked_points[:, 0])
        if instance.confidence is not None:
            doubts[time] = np.nan_to_num(1 - instance.confidence) * in_doubt(instance)
    leaps = _leaps(timeline) * is_open
    leaps[leaps < _SHORTEST_SPIKE] = 0
    longest = leaps.max(axis=1, initial=0)
    # A spike is wrong for certain, so it counts from a half; doubt counts by the share of the points to expect wrong.
    kinds = (
        ("spike", leaps, longest / (longest + _SHORTEST_SPIKE), 0),
        ("unsure", doubts * (longest == 0)[:, None], doubts.sum(axis=1) / max(len(landmarks), 1), _LONGEST_LULL),
    )
    for kind, faults, severities, lull in kinds:
        times = np.flatnonzero(faults.any(axis=1))
        for run in np.split(times, np.flatnonzero(np.diff(times) > lull + 1) + 1) if len(times) else ():
            worst = run[severities[run].argmax()]
            image = ImageRef(path, int(timeline.frames[worst]))
            at_fault = tuple(landmarks[index] for index in np.flatnonzero(faults[worst]))
            yield Episode(kind, image, (name,), int(run[-1] - run[0] + 1), float(severities[worst]), at_fault)


def _leaps(timeline: Timeline) -> Floats:
    """(T, L) each landmark's distance from its running median, in diagonals. Steady motion gives 0."""
    reach = _SPIKE_WINDOW // 2
    padded = np.pad(timeline.points, ((reach, reach), (0, 0), (0, 0)), mode="edge")
    medians = np.median(np.lib.stride_tricks.sliding_window_view(padded, _SPIKE_WINDOW, axis=0), axis=-1)
    diagonal = max(float(np.nanmedian(timeline.measures["size"])), 1)
    return np.nan_to_num(np.linalg.norm(timeline.points - medians, axis=2)) / diagonal
