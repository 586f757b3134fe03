"""The tables with a row for each object or point."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from ..io.tables import as_number, as_text
from ..labels import Landmarks, Source
from .configurations import aspects, comparable, curve_of_points, sliders
from .measures import Measures, pixel_widths
from .principal_components import ShapeSpace
from .roster import Roster, Rows, number_cells
from .superimposition import Procrustes


def coordinates(roster: Roster) -> Rows:
    """A row for each landmark and semilandmark."""
    flat = roster.flat
    landmarks = roster.labels.landmarks
    curves = [[as_text(name)] if landmarks.curves else [] for name in curve_of_points(landmarks)]
    names = list(map(as_text, flat.landmarks.names))

    def rows() -> Iterator[tuple[int, list[str]]]:
        for at, (one, width, aspect) in enumerate(zip(flat.instances, pixel_widths(flat), aspects(flat), strict=True)):
            for index, (y, x) in enumerate(one.seen_points.tolist()):
                confidence = None if one.confidence is None else one.confidence[index]
                origin = ["", ""] if math.isnan(x) else [one.sources[index].value, as_number(confidence)]
                place = number_cells((x, y, x * width, y * width * aspect))
                yield at, [names[index], *place, as_text(roster.units[at]), *origin, *curves[index]]

    headings = ["landmark", "x_px", "y_px", "x_real", "y_real", "unit", "source", "confidence"]
    return roster.table([*headings, "curve"] if landmarks.curves else headings, rows())


def measurements(roster: Roster, measures: Measures, links: Mapping[str, Mapping[int, str]]) -> Rows:
    """A row for each object. `links` are further columns, with the cells of the rows that have one."""
    lengths = {**measures.pixels, **measures.real}
    others = {**measures.directions, **measures.others, "units_per_pixel": pixel_widths(roster.labels)}

    # The landmarks of another class are not missing.
    expected = np.full(len(roster.labels.instances), len(roster.labels.landmarks) * (len(roster.labels.classes) < 2))
    for members, own in comparable(roster.labels):
        expected[members] = len(own)

    def rows() -> Iterator[tuple[int, list[str]]]:
        for at, one in enumerate(roster.labels.instances):
            unseen = np.isnan(one.seen_points[:, 0])
            counts = Counter(source for source, gone in zip(one.sources, unseen, strict=True) if not gone)
            cells = number_cells(values[at] for values in lengths.values())
            cells += [as_text(roster.units[at]), as_number(one.score)]
            cells += [*(str(counts[source]) for source in Source), str(expected[at] - counts.total())]
            cells += number_cells(values[at] for values in others.values())
            yield at, [*cells, *(column.get(at, "") for column in links.values())]

    tallies = (f"points_{kind}" for kind in (*Source, "missing"))
    return roster.table([*lengths, "unit", "score", *tallies, *others, *links], rows())


def aligned_shapes(roster: Roster, fitted: Procrustes) -> Rows:
    """A row of Procrustes coordinates for each object."""
    flags = ("" if absence else str(int(flag)) for absence, flag in zip(roster.absences, fitted.mirrored, strict=True))
    points = (number_cells(shape[:, ::-1].ravel().tolist()) for shape in fitted.points)
    rows = ([flag, *cells] for flag, cells in zip(flags, points, strict=True))
    headings = (f"{name}_{axis}" for name in roster.flat.landmarks.names for axis in "xy")
    return roster.table(["mirrored", *headings], enumerate(rows))


def scores(roster: Roster, space: ShapeSpace) -> Rows:
    """A row of principal component scores for each object."""
    headings = [f"PC{number + 1}" for number in range(len(space.shares))]
    return roster.table(headings, enumerate(map(number_cells, space.scores.tolist())))


def slider_rows(landmarks: Landmarks) -> Rows:
    """The matrix that geomorph's `gpagen` takes as `curves`, counted from 1."""
    yield ["before", "slide", "after"]
    yield from ([str(index + 1) for index in slider] for slider in sliders(landmarks))
