"""SLEAP's analysis table, and sleap-io's table of instances: a row for each animal in each frame."""

import math

from ...errors import LabelsError
from ...labels import Source
from .axes import Axes
from .cells import MISSING, is_invisible
from .draft import Draft
from .source import LabelFile


def matches(file: LabelFile) -> bool:
    return file.has_header(_is_header)


def _is_header(keys: list[str]) -> bool:
    return "frame_idx" in keys and ("node" in keys or any(key.endswith(".x") for key in keys))


def read(file: LabelFile, draft: Draft) -> None:
    draft.axes = Axes(upright=True)
    headings, rows = file.table(_is_header)
    nodes = {key[:-2]: heading[:-2] for key, heading in headings.items() if key.endswith(".x")}
    # Those of a row for each frame have columns such as inst0.head.x.
    if not nodes or ("track" not in headings and all("." in node for node in nodes)):
        layout = "frames" if nodes else "points"
        raise LabelsError(f"it has sleap-io's layout '{layout}'. Save it as 'sleap' or 'instances', or give the .slp.")
    if lacking := [name for key, name in nodes.items() if f"{key}.y" not in headings]:
        raise LabelsError(f"node '{lacking[0]}' needs a column for x and one for y.")
    draft.declare(nodes.values())
    own_video = draft.pictures.of_file(file.path)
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
            score = file.number(row.get(scores))
            entry.score = None if math.isnan(score) else score
            is_scored = entry.score is not None or any(file.number(row.get(f"{key}.score")) > 0 for key in nodes)
            source = Source.PREDICTED if is_scored or scores not in headings else Source.HAND
            for key, name in nodes.items():
                x, y, confidence = (file.number(row.get(f"{key}.{part}")) for part in ("x", "y", "score"))
                if not is_invisible(row.get(f"{key}.visible")):
                    draft.place(entry, name, x, y, source, confidence if source is Source.PREDICTED else math.nan)
