"""SLEAP's project (.slp) and analysis (.h5), through sleap-io, and its CSV of a row for each animal in each frame."""

import math
from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError
from ...labels import ImageRef, Instance, Labels, Source
from ..images import ImageInfo
from ..input_file import InputFile
from ..tables import MISSING, is_invisible
from .draft import Axes, Draft, Entry
from .target import Target, likelihoods

_MARKS = (b"videos_json", b"track_occupancy")
_DAMAGE = (OSError, KeyError, IndexError, TypeError, ValueError, AttributeError, RuntimeError, OverflowError)


def matches(file: InputFile) -> bool:
    is_named_so = file.path.name.casefold().endswith((".slp", ".analysis.h5"))
    return file.start.startswith(b"\x89HDF") and (is_named_so or any(mark in file.start for mark in _MARKS))


def read(file: InputFile, draft: Draft) -> None:
    project, is_analysis = _load(file.path, draft)
    for skeleton in project.skeletons:
        draft.declare(skeleton.node_names)
        for first, other in skeleton.edge_names:
            draft.link(first, other)
        for first, other in skeleton.symmetry_names:
            draft.link(*sorted((first, other), key=skeleton.node_names.index), paired=True)
    for labelled in project.labeled_frames:
        with draft.record():
            image, frame = _image(labelled.video, int(labelled.frame_idx), file, draft)
            left, top, *_ = labelled.video.backend_metadata.get("crop") or (0, 0)
            # A prediction stays in the file after a person has corrected a copy of it.
            for instance in (*labelled.user_instances, *labelled.unused_predictions):
                entry = draft.add(image, instance.track.name if instance.track and project.tracks else None, frame)
                if instance.category:
                    entry.class_name = instance.category.name
                elif len(project.skeletons) > 1:
                    entry.class_name = instance.skeleton.name or ""
                _read_points(instance, np.array([left, top]), is_analysis, entry, draft)


def _read_points(instance: Any, offset: Floats, is_analysis: bool, entry: Entry, draft: Draft) -> None:
    """An analysis file has only one kind of instance, and gives no scores to those that a person made."""
    scores = instance.points["score"] if hasattr(instance, "score") else np.full(len(instance.points), np.nan)
    is_predicted = not np.isnan(scores).all() if is_analysis else hasattr(instance, "score")
    if is_predicted and not math.isnan(instance.score):
        entry.score = float(instance.score)
    points = (instance.numpy() + offset).tolist()
    for name, (x, y), score in zip(instance.skeleton.node_names, points, scores.tolist(), strict=True):
        draft.place(entry, name, x, y, Source.PREDICTED if is_predicted else Source.HAND, score)


def _sleap_io() -> ModuleType:
    try:
        import sleap_io
    except ImportError:
        raise LabelsError("SLEAP's files need sleap-io: pip install sleap-io") from None
    return sleap_io


def _load(path: Path, draft: Draft) -> tuple[Any, bool]:
    """The labels, and whether the file is an analysis. Its videos are never opened, as they may be URLs."""
    sleap_io = _sleap_io()
    import h5py

    try:
        with h5py.File(path) as content:
            if "track_occupancy" not in content:
                return sleap_io.load_slp(str(path), open_videos=False), False
            video = content["video_path"][()].decode() if "video_path" in content else ""
            project = sleap_io.load_analysis_h5(str(path), video=sleap_io.Video(video, open_backend=False))
            if "sleap_io_version" in content.attrs:
                _check_analysis(content, project, draft.images.header(video) if video else None, draft)
        return project, True
    except _DAMAGE as error:
        raise LabelsError(f"it is not a valid SLEAP file ({error}).") from error


def _check_analysis(content: Any, project: Any, video: ImageInfo | None, draft: Draft) -> None:
    """sleap-io records neither that it made up the tracks, nor that it left out the first frames."""
    names = [track.name for track in project.tracks]
    is_numbered = len(names) > 1 and names == [f"track_{number}" for number in range(len(names))]
    if is_numbered and not (content["tracking_scores"][()] > 0).any():
        draft.notes["tracks with no tracking scores may only list untracked animals; if real, give the .slp"] = 0
        project.tracks.clear()
    occupied = content["track_occupancy"]
    if video and len(occupied) < video.frames and occupied[:1].any():
        draft.notes["it is shorter than its video, and is taken to start at frame 0; if it does not, give the .slp"] = 0


def _image(video: Any, frame: int, file: InputFile, draft: Draft) -> tuple[str, int | None]:
    """Set the draft's axes, and give the image's name and frame. A package points to the video that it came from."""
    while video.source_video is not None:
        video = video.source_video
    shape = video.backend_metadata.get("source_shape") or video.backend_metadata.get("shape") or (0, 0, 0)
    if isinstance(video.filename, str):
        draft.axes = Axes(upright=True).with_size(shape[1], shape[2])
        return video.filename or draft.images.of_file(file.path), frame
    if frame >= len(video.filename):
        raise LabelsError(f"it labels image {frame} of a list of {len(video.filename)}.")
    # The size that it states is that of the list's first image.
    draft.axes = Axes().with_size(shape[1], shape[2]) if frame == 0 else Axes()
    return video.filename[frame], None


def write(labels: Labels, target: Target) -> None:
    sleap_io = _sleap_io()
    landmarks = labels.landmarks
    skeleton = sleap_io.Skeleton(list(landmarks.names), list(landmarks.skeleton), list(landmarks.pairs))
    counts = Counter(instance.name for instance in labels.instances)
    # Numbers that never come back in another frame are those of untracked animals.
    is_film = len({instance.image.frame for instance in labels.instances}) > 1
    is_untracked = is_film and all(name.isdecimal() and count == 1 for name, count in counts.items())
    tracks = {} if is_untracked else {name: sleap_io.Track(name) for name in counts}
    categories = {name: sleap_io.Category(name) for name in labels.classes}
    videos: dict[tuple[Path, bool], Any] = {}
    frames = []
    for image, instances in labels.by_image().items():
        info = target.headers.get(image)
        is_video = image.frame is not None
        if (image.path, is_video) not in videos:
            videos[image.path, is_video] = _video(image, info, sleap_io)
        converted = []
        for instance in instances:
            # SLEAP reads videos with OpenCV, which rotates them by their tags.
            points = target.converted(instance, upright=is_video).points
            shared = {
                "skeleton": skeleton,
                "track": tracks.get(instance.name),
                "category": categories.get(instance.class_name),
            }
            converted.append(_instance(instance, points[:, ::-1], shared, sleap_io))
        frames.append(sleap_io.LabeledFrame(videos[image.path, is_video], image.frame or 0, converted))
    project = sleap_io.Labels(frames, list(videos.values()), [skeleton], list(tracks.values()))
    sleap_io.save_slp(project, str(target.path), verbose=False)


def _video(image: ImageRef, info: ImageInfo | None, sleap_io: ModuleType) -> Any:
    name = image.path.as_posix()
    metadata: dict[str, Any] = {"filename": name, "grayscale": False}
    if image.frame is None:
        metadata |= {"type": "ImageVideo", "filenames": [name], "shape": info and [1, *info.shape, 3]}
        return sleap_io.Video([name], backend_metadata=metadata, open_backend=False)
    metadata |= {"type": "MediaVideo", "bgr": True, "dataset": "", "input_format": ""}
    if info:
        metadata |= {"shape": [info.frames, *info.upright_shape, 3], "fps": info.interval and 1 / info.interval}
    return sleap_io.Video(name, backend_metadata=metadata, open_backend=False)


def _instance(instance: Instance, points: Floats, shared: dict[str, Any], sleap_io: ModuleType) -> Any:
    """An object is a prediction while any of its points is unchecked."""
    if all(instance.sources[index] is not Source.PREDICTED for index in instance.placed):
        return sleap_io.Instance.from_numpy(points, **shared)
    score = math.nan if instance.score is None else instance.score
    return sleap_io.PredictedInstance.from_numpy(points, point_scores=likelihoods(instance), score=score, **shared)


def is_header(keys: list[str]) -> bool:
    return "frame_idx" in keys and ("node" in keys or any(key.endswith(".x") for key in keys))


def read_csv(file: InputFile, draft: Draft) -> None:
    draft.axes = Axes(upright=True)
    headings, rows = file.table(is_header)
    nodes = {key[:-2]: heading[:-2] for key, heading in headings.items() if key.endswith(".x")}
    # The layout with a row for each frame has columns such as inst0.head.x.
    if not nodes or ("track" not in headings and all("." in node for node in nodes)):
        layout = "frames" if nodes else "points"
        raise LabelsError(f"it has sleap-io's layout '{layout}'. Save it as 'sleap' or 'instances', or give the .slp.")
    if lacking := [name for key, name in nodes.items() if f"{key}.y" not in headings]:
        raise LabelsError(f"node '{lacking[0]}' needs a column for x and one for y.")
    draft.declare(nodes.values())
    own_video = draft.images.of_file(file.path)
    scores = "score" if "score" in headings else "instance.score"
    for row in rows:
        if file.number(row.get("video_idx")) > 0:
            raise LabelsError("it only numbers its videos. Save it with their paths, or give the .slp.")
        with draft.record():
            track = row.get("track", "")
            frame = file.whole_number(row.get("frame_idx", ""))
            video = row.get("video_path") or row.get("video", own_video)
            entry = draft.add(video, None if track.casefold() in MISSING else track, frame)
            # SLEAP gives no score to an instance that a person made.
            entry.score = file.optional_number(row.get(scores))
            is_scored = entry.score is not None or any(file.number(row.get(f"{key}.score")) > 0 for key in nodes)
            source = Source.PREDICTED if is_scored or scores not in headings else Source.HAND
            for key, name in nodes.items():
                x, y, confidence = (file.number(row.get(f"{key}.{part}")) for part in ("x", "y", "score"))
                if not is_invisible(row.get(f"{key}.visible")):
                    draft.place(entry, name, x, y, source, confidence if source is Source.PREDICTED else math.nan)
