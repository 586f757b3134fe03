"""Each animal of a film over time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Flags, Floats, Integers, finite_mean
from ..io.image_names import PathLike, absolute
from ..io.images import is_film
from ..labels import Instance, Labels
from ..places import bounds
from ..specimens import holds_object, mean_confidence
from ..tracking.film import Film, Track, by_file
from .doubt import is_unchecked


@dataclass(frozen=True, eq=False)
class Timeline:
    """One track in T evenly spaced frames from its first to its last. Figures are NaN in a gap.

    Attributes
    ----------
    frames : (T,) array
    points : (T, L, 2) array
    confidence : (T,) array
        The mean over the object's points; 1 once it is checked.
    checked : (T,) bool array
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
    """Lay out each track of one film in time.

    Parameters
    ----------
    labels : Labels
        With one name for each animal, as from `name_tracks`.
    film : path

    Returns
    -------
    dict of str to Timeline

    Examples
    --------
    >>> from napari_gabor_parts.review import track_timelines
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> labels = straight_tracks("00 0")
    >>> track_timelines(labels, labels.instances[0].image.path)["0"].present.tolist()
    [True, True, False, True]
    """
    tracks = tracks_of(labels.instances, absolute(film))
    frames = sorted({frame for track in tracks.values() for frame in track})
    step = int(np.gcd.reduce(np.diff(frames))) if len(frames) > 1 else 1
    return {name: _timeline(track, step, labels.landmarks.names) for name, track in tracks.items()}


def films_in(labels: Labels) -> list[Path]:
    """The files whose frames follow each other in time."""
    return [path for path, instances in by_file(labels).items() if is_film(path, instances)]


def tracks_of(instances: Iterable[Instance], film: Path) -> dict[str, Track]:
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
