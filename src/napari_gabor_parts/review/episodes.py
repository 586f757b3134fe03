"""Each animal of a film over time, and the runs of frames that need review."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..arrays import Flags, Floats, Integers, finite_mean
from ..io.image_names import PathLike, absolute
from ..io.images import is_film
from ..labels import ImageRef, Instance, Labels
from ..places import bounds
from ..specimens import holds_object, mean_confidence
from ..tracking.film import Film, Track, by_file
from ..tracking.proofreading import Suspect, find_suspects, runs
from .doubt import in_doubt, is_unchecked

_SHORTEST_SPIKE = 0.25  # of the object's usual diagonal
_SPIKE_WINDOW = 5  # frames, so that a spike may last two
_LONGEST_BREAK = 2  # good frames that do not end an episode
_PEAK_WINDOW = 5  # frames, so that mending one does not split its episode
_LEAST_PEAK = 0.1  # of severity, above the frames between it and a higher peak


@dataclass(frozen=True, eq=False)
class Timeline:
    """One track in T evenly spaced frames from its first to its last. Values are NaN in a gap.

    Attributes
    ----------
    frames, checked : (T,) arrays
    points : (T, L, 2) array
    confidence : (T,) array
        The mean over the object's points; 1 once it is checked.
    measures : dict of str to (T,) array
        In pixels: "speed" of its centre in a frame, "size" of its box's diagonal, "x", "y", and for each landmark
        its distance from the centre.
    """

    frames: Integers
    points: Floats
    confidence: Floats
    checked: Flags
    measures: dict[str, Floats]

    @property
    def present(self) -> Flags:
        return np.isfinite(self.measures["size"])


def track_timelines(labels: Labels, film: PathLike) -> dict[str, Timeline]:
    """The timeline of each track of one film, by name. Each animal must have one name, as from `name_tracks`.

    Examples
    --------
    >>> from napari_gabor_parts.review import track_timelines
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> labels = straight_tracks("00 0")
    >>> track_timelines(labels, labels.instances[0].image.path)["0"].present.tolist()
    [True, True, False, True]
    """
    tracks = _tracks_of(labels.instances, absolute(film))
    frames = sorted({frame for track in tracks.values() for frame in track})
    step = int(np.gcd.reduce(np.diff(frames))) if len(frames) > 1 else 1
    return {name: _timeline(track, step, labels.landmarks.names) for name, track in tracks.items()}


def films_in(labels: Labels) -> list[Path]:
    """The files whose frames follow each other in time."""
    return [path for path, instances in by_file(labels).items() if is_film(path, instances)]


def _tracks_of(instances: Iterable[Instance], film: Path) -> dict[str, Track]:
    """The objects of one film, by name and frame."""
    return Film(instance for instance in instances if instance.image.path == film and holds_object(instance)).tracks


def _timeline(track: Track, step: int, names: tuple[str, ...]) -> Timeline:
    frames = np.arange(min(track), max(track) + 1, step)
    times = np.searchsorted(frames, list(track))

    def over_time(values: Sequence[Floats | float]) -> Floats:
        known = np.array(values, dtype=float)
        series = np.full((len(frames), *known.shape[1:]), np.nan)
        series[times] = known
        return series

    objects = track.values()
    points = over_time([instance.points for instance in objects])
    boxes = over_time([bounds(instance) for instance in objects])
    checked = over_time([not is_unchecked(instance) for instance in objects]) == 1
    confidence = np.where(checked, 1, over_time([mean_confidence(instance) for instance in objects]))
    centres = finite_mean(points, axis=1) if names else boxes.mean(axis=1)
    centres = np.where(np.isnan(centres), boxes.mean(axis=1), centres)
    reaches = np.linalg.norm(points - centres[:, None], axis=2)
    measures = {
        "speed": np.linalg.norm(np.diff(centres, axis=0, prepend=np.nan), axis=1) / step,
        "size": np.linalg.norm(boxes[:, 1] - boxes[:, 0], axis=1),
        "x": centres[:, 1],
        "y": centres[:, 0],
    }
    measures |= {f"{name} from centre": reach for name, reach in zip(names, reaches.T, strict=True)}
    return Timeline(frames, points, confidence, checked, measures)


@dataclass(frozen=True)
class Episode(Suspect):
    """A `Suspect`, or a run of frames with faulty landmarks. Its `image` is then the worst, with these `landmarks`.

    Their `kind` is "spike" where a landmark leaps away and back, and "unsure" where some have a low confidence.
    """

    landmarks: tuple[str, ...] = ()


def find_episodes(
    labels: Labels, searched: Iterable[ImageRef] = (), *, timelines: Mapping[Path, dict[str, Timeline]] | None = None
) -> list[Episode]:
    """List the bad episodes of every film, worst first: those of `find_suspects`, and those of single landmarks.

    `labels` and `searched` are as in `find_suspects`. Checked points are never at fault. If you have the
    `track_timelines` of any film already, pass them by its path as `timelines` to save time.

    Examples
    --------
    >>> from napari_gabor_parts.review import find_episodes
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> [(episode.kind, episode.image.frame) for episode in find_episodes(straight_tracks("000 000"))]
    [('gap', 3)]
    """
    episodes = [Episode(**vars(suspect)) for suspect in find_suspects(labels, searched)]
    for path in films_in(labels):
        tracks = _tracks_of(labels.instances, path)
        for name, timeline in ((timelines or {}).get(path) or track_timelines(labels, path)).items():
            episodes += _of_landmarks(path, name, tracks[name], timeline, labels.landmarks.names)
    # A spike of the whole animal is also a jump into its frame and another out of it.
    spikes = {(episode.image, episode.names) for episode in episodes if episode.kind == "spike"}
    spikes |= {(ImageRef(image.path, (image.frame or 0) + 1), names) for image, names in spikes}
    kept = (episode for episode in episodes if episode.kind != "jump" or (episode.image, episode.names) not in spikes)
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
    # A spike is certainly wrong, so its severity starts at 0.5. That of doubt is the expected share of wrong points.
    kinds = (
        ("spike", leaps, longest / (longest + _SHORTEST_SPIKE), 0),
        ("unsure", doubts * (longest == 0)[:, None], doubts.sum(axis=1) / max(len(landmarks), 1), _LONGEST_BREAK),
    )
    seen = np.flatnonzero(timeline.present)  # Losing the animal does not end an episode.
    for kind, faults, severities, longest_break in kinds:
        stretches = (seen[places] for places in runs(np.flatnonzero(faults[seen].any(axis=1)), longest_break))
        for run in (part for stretch in stretches for part in _split_between_peaks(stretch, severities)):
            worst = run[severities[run].argmax()]
            image = ImageRef(path, int(timeline.frames[worst]))
            at_fault = tuple(landmarks[index] for index in np.flatnonzero(faults[worst]))
            yield Episode(kind, image, (name,), int(run[-1] - run[0] + 1), float(severities[worst]), at_fault)


def _split_between_peaks(times: Integers, severities: Floats) -> list[Integers]:
    """Some leg may be in doubt throughout a film, which would then be a single episode."""
    if len(times) <= _PEAK_WINDOW:
        return [times]
    from scipy.ndimage import median_filter  # slow to import
    from scipy.signal import find_peaks

    smooth = median_filter(severities[times], _PEAK_WINDOW, mode="reflect")
    smooth += 1e-12 * times  # Of two peaks that are equally high, both would count.
    peaks = find_peaks(np.pad(smooth, 1), prominence=_LEAST_PEAK)[0] - 1
    return np.split(times, [first + smooth[first:second].argmin() for first, second in pairwise(peaks)])


def _leaps(timeline: Timeline) -> Floats:
    """(T, L) each landmark's distance from its running median, in diagonals. Steady motion gives 0."""
    reach = _SPIKE_WINDOW // 2
    padded = np.pad(timeline.points, ((reach, reach), (0, 0), (0, 0)), mode="edge")
    medians = np.median(np.lib.stride_tricks.sliding_window_view(padded, _SPIKE_WINDOW, axis=0), axis=-1)
    diagonal = max(float(np.nanmedian(timeline.measures["size"])), 1)
    return np.nan_to_num(np.linalg.norm(timeline.points - medians, axis=2)) / diagonal
