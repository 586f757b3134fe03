"""How much a correction of one frame of a film improves the frames round it."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

import napari_gabor_parts as gp
from napari_gabor_parts import review
from napari_gabor_parts.io.images import open_image
from napari_gabor_parts.labels import Source

MENDED_FROM = 6.0
"""A point is corrected if it is this many pixels off."""
BAD_FROM = 15.0
"""A frame is bad if a point is this many pixels off."""
REACH = 5
"""The frames on each side whose errors are averaged."""
FAR = 40
"""The frames on each side in which points that got better or worse are counted."""
CHANGE = 3.0
"""A point got better or worse if its error changed by this many pixels."""


def spreading(run):
    """Mean errors in the ten frames round a corrected frame, before and after the correction is spread."""
    for data in run.data_sets("flies"):
        pooled = defaultdict(list)
        for order, model in enumerate(data.models):
            for choice, rows in _corrections(run, run.data / data.name, model, run.scratch / f"{order}.csv"):
                pooled[choice] += rows
        for choice, rows in pooled.items():
            steps, *columns = map(np.array, zip(*rows, strict=True))
            gains = columns[0] - columns[1]
            before, after, mended = (column[steps <= REACH] for column in columns)
            yield {
                "set": data.name,
                "corrected": choice,
                "corrected points px": np.nanmean(before[mended]),
                "corrected after": np.nanmean(after[mended]),
                "all points px": np.nanmean(before),
                "all after": np.nanmean(after),
                "right points px": before[before <= MENDED_FROM].mean(),
                "all if perfect": np.nanmean(np.where(mended & (before > MENDED_FROM), 0, before)),
                "points better": int((gains > CHANGE).sum()),
                "points worse": int((gains < -CHANGE).sum()),
            }


def _corrections(run, folder, model, output):
    """Each way of choosing the frames to correct, with the rows of `_neighbours` for those frames."""
    truth = gp.read_labels(folder / "tracks.csv").by_image()
    gp.detect_to_file(model, folder / "film.mp4", output, max_objects=max(map(len, truth.values())))
    found = gp.read_labels(output)
    by_name = {(animal.image, animal.name): animal for animal in found.instances if animal.placed}
    true = _true_points(by_name, truth)
    worst = [(episode.image, episode.names[0]) for episode in review.find_episodes(found) if episode.landmarks]
    bad = [key for key, animal in by_name.items() if (_errors(animal, true[key]) > BAD_FROM).any()]
    count = run.count(20, 2)
    with open_image(folder / "film.mp4") as film:
        for choice, keys in (("worst of an episode", worst), ("any bad frame", bad[:: max(len(bad) // count, 1)])):
            yield choice, [row for key in keys[:count] for row in _neighbours(key, by_name, true, film)]


def _true_points(by_name, truth):
    """Those of the animal that each track is on in most frames. A misplaced fit may lie nearer to its neighbour."""
    votes = Counter((animal.name, _nearest(animal, truth[animal.image]).name) for animal in by_name.values())
    identities = dict(sorted(votes, key=votes.get))
    points = {(label.image, label.name): label.points for labelled in truth.values() for label in labelled}
    return {(image, name): points[image, identities[name]] for image, name in by_name}


def _nearest(animal, labelled):
    return min(labelled, key=lambda label: np.nanmedian(_errors(animal, label.points)))


def _errors(animal, points):
    return np.linalg.norm(animal.points - points, axis=1)


def _neighbours(key, by_name, true, film):
    """For each frame round a corrected one: its distance, its errors before and after, and the corrected points."""
    image, name = key
    animal = by_name[key]
    mended = _errors(animal, true[key]) > MENDED_FROM
    sources = tuple(Source.CORRECTED if is_mended else Source.PREDICTED for is_mended in mended)
    corrected = replace(animal, points=np.where(mended[:, None], true[key], animal.points), sources=sources)
    frames = (replace(image, frame=image.frame + step) for step in range(-FAR, FAR + 1))
    near = {frame: by_name[frame, name] for frame in frames if (frame, name) in by_name}
    first = film.frame(image.frame).levels[0][:, :]
    # One block, since thousands of separate frames fragment the heap by gigabytes.
    pixels = dict(zip(near, np.empty((len(near), *first.shape), first.dtype), strict=True))
    for frame, room in pixels.items():
        room[:] = film.frame(frame.frame).levels[0][:, :]
    spread = {new.image: new for new in review.spread_correction(corrected, near.get, pixels.get)}
    for frame, old in near.items():
        if frame != image:
            errors = (_errors(each, true[frame, name]) for each in (old, spread.get(frame, old)))
            yield abs(frame.frame - image.frame), *errors, mended


BENCHMARKS = (spreading,)
