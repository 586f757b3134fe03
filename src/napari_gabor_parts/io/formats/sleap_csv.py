"""SLEAP's analysis table: a row for each animal in each frame of one video."""

import math

from ...errors import LabelsError
from ...labels import Source
from .axes import Axes
from .draft import Draft
from .source import LabelFile


def matches(file: LabelFile) -> bool:
    return file.has_header(_is_header)


def _is_header(keys: list[str]) -> bool:
    return "frame_idx" in keys and any(key.endswith(".x") for key in keys)


def read(file: LabelFile, draft: Draft) -> None:
    draft.axes = Axes(upright=True)
    headings, rows = file.table(_is_header)
    nodes = {key[:-2]: heading[:-2] for key, heading in headings.items() if key.endswith(".x")}
    if lacking := [name for key, name in nodes.items() if f"{key}.y" not in headings]:
        raise LabelsError(f"node '{lacking[0]}' needs a column for x and one for y.")
    draft.declare(nodes.values())
    video = draft.pictures.of_file(file.path)
    for row in rows:
        with draft.record():
            track = row.get("track", "")
            frame = file.whole_number(row.get("frame_idx", ""))
            entry = draft.add(row.get("video_path", video), None if track in ("None", "nan") else track, frame)
            # SLEAP gives no score to an instance that a person made.
            score = file.number(row.get("instance.score"))
            entry.score = None if math.isnan(score) else score
            is_scored = entry.score is not None or any(file.number(row.get(f"{key}.score")) > 0 for key in nodes)
            source = Source.PREDICTED if is_scored or "instance.score" not in headings else Source.HAND
            for key, name in nodes.items():
                x, y, confidence = (file.number(row.get(f"{key}.{part}")) for part in ("x", "y", "score"))
                draft.place(entry, name, x, y, source, confidence if source is Source.PREDICTED else math.nan)
