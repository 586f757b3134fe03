"""Shape space and a film's timeline, as matplotlib figures."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Floats
from ..errors import LabelsError
from ..exports import ShapeSpace
from .episodes import Episode, Timeline

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEVIATIONS = 2
_GRID_LINES = 13
_GRID_MARGIN = 0.08  # of the shape's longer side
_MARKERS = "os^D"
_DOT_AREA = 22
_MOST_TRACKS = 10
_TEXT: dict[str, Any] = {"parse_math": False, "fontsize": 9}  # A user's dollar signs stay text.


def plot_shape_space(
    space: ShapeSpace,
    groups: Sequence[str] | None = None,
    *,
    components: tuple[int, int] = (0, 1),
    figure: "Figure | None" = None,
) -> "Figure":
    """Plot two principal components, above the deformation grids of two standard deviations each way along both.

    Parameters
    ----------
    space : ShapeSpace
        From `exports.shape_space`.
    groups : sequence of str, optional
        The group of each of its objects, which gives the colours and the key.
    components : (int, int)
        Counted from 0.
    figure : matplotlib.figure.Figure, optional
        To draw in. By default a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        Its first axes hold the scores. `savefig` writes it as SVG, PDF or PNG.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts import exports, review
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> space = exports.shape_space(gp.read_labels(write_sample("wings", 4)))
    >>> review.plot_shape_space(space, ["a", "a", "b", "b"]).savefig("shapes.svg")
    """
    if max(components) >= len(space.shares):
        raise LabelsError(f"There are too few complete shapes for component {max(components) + 1}.")
    figure = _cleared(figure)
    cells = figure.add_gridspec(3, 2, height_ratios=(3, 1, 1))
    axes = figure.add_subplot(cells[0, :])
    scores = space.scores[:, components]
    members = np.array([""] * len(scores) if groups is None else groups)
    names = np.unique(members[np.isfinite(scores[:, 0])]).tolist()
    size = float(np.clip(3000 / len(scores), 3, _DOT_AREA))
    dots = []
    for index, name in enumerate(names):
        own = scores[members == name]
        style: dict[str, Any] = {"color": f"C{index % 10}", "marker": _MARKERS[index // 10 % len(_MARKERS)]}
        dots.append(axes.scatter(own[:, 0], own[:, 1], size, linewidths=0, **style))
    if any(names):
        _add_key(figure, dots, [name or "(none)" for name in names], markerscale=(_DOT_AREA / size) ** 0.5)
    for line in (axes.axhline, axes.axvline):
        line(0, color="0.85", linewidth=0.8, zorder=0)
    across, up = (f"PC{axis + 1} ({space.shares[axis]:.0%})" for axis in components)
    axes.set(xlabel=across, ylabel=up)
    axes.set_aspect("equal", adjustable="datalim")
    axes.tick_params(labelsize=8)
    for row, axis in enumerate(components, 1):
        deviation = float(np.nanstd(space.scores[:, axis]))
        for col, steps in enumerate((-_DEVIATIONS, _DEVIATIONS)):
            grid = figure.add_subplot(cells[row, col])
            _draw_deformation(grid, space.mean, space.shape_at(axis, steps * deviation))
            grid.set_title(f"PC{axis + 1} {steps:+d} SD", pad=2, **_TEXT)
    return figure


def deformation_grid(mean: Floats, shape: Floats) -> list[Floats]:
    """The (n, 2) lines of a square grid over the `mean`, bent by the thin-plate spline that takes it to the `shape`.

    References
    ----------
    Bookstein, F. L. (1989). Principal warps: thin-plate splines and the decomposition of deformations. IEEE PAMI 11.
    """
    from scipy.interpolate import RBFInterpolator  # slow to import

    side = np.ptp(mean, axis=0).max()
    low = mean.min(axis=0) - _GRID_MARGIN * side
    high = mean.max(axis=0) + _GRID_MARGIN * side
    counts = np.maximum(np.round(_GRID_LINES * (high - low) / (high - low).max()), 2).astype(int)
    rows, cols = (np.linspace(*ends) for ends in zip(low, high, counts, strict=True))
    lines = [np.linspace((row, low[1]), (row, high[1]), 40) for row in rows]
    lines += [np.linspace((low[0], col), (high[0], col), 40) for col in cols]
    # The slight smoothing lets two points coincide, as a curve's end and its landmark may.
    spline = RBFInterpolator(mean, shape, kernel="thin_plate_spline", smoothing=1e-12)
    return list(map(spline, lines))


def plot_timelines(
    timelines: Mapping[str, Timeline],
    measure: str = "speed",
    episodes: Sequence[Episode] = (),
    *,
    figure: "Figure | None" = None,
) -> "Figure":
    """Plot a lane of confidence for each animal, with its gaps, checked frames and episodes, above one measure.

    Parameters
    ----------
    timelines : mapping of str to Timeline
        From `track_timelines`. The ten longest tracks are shown.
    measure : str
        One of their `measures`.
    episodes : sequence of Episode
        Of the same film.
    figure : matplotlib.figure.Figure, optional
        To draw in. By default a new figure.
    """
    figure = _cleared(figure)
    names = sorted(sorted(timelines, key=lambda name: -timelines[name].present.sum())[:_MOST_TRACKS])
    lanes, plot = figure.subplots(2, 1, sharex=True, height_ratios=(np.clip(len(names), 1, 4), 4))
    for lane, name in enumerate(names):
        timeline = timelines[name]
        frames = timeline.frames
        extent = (frames[0] - 0.5, frames[-1] + 0.5, lane + 0.35, lane - 0.2)
        colours = lanes.imshow(timeline.confidence[None], "viridis", vmin=0, vmax=1, aspect="auto", extent=extent)
        worst = [episode.image.frame or 0 for episode in episodes if name in episode.names]
        marks = lanes.plot(worst, [lane - 0.33] * len(worst), "v", color="C3", markersize=4)
        marks += lanes.plot(frames[timeline.checked], [lane + 0.45] * timeline.checked.sum(), "k|", markersize=5)
        plot.plot(frames, timeline.measures[measure], color=f"C{lane}", linewidth=0.8)
    if names:
        _add_key(figure, marks, ["episode", "checked frame"])
        figure.colorbar(colours, ax=lanes, aspect=8, pad=0.02, ticks=(0, 1)).set_label("confidence", **_TEXT)
    lanes.set_ylim(max(len(names), 1) - 0.4, -0.5)
    lanes.set_yticks(range(len(names)), names, **_TEXT)
    for lane, label in enumerate(lanes.get_yticklabels()):
        label.set_color(f"C{lane}")
    plot.set_xlabel("frame", **_TEXT)
    plot.set_ylabel(f"{measure}, px", **_TEXT)
    plot.tick_params(labelsize=8)
    return figure


def _cleared(figure: "Figure | None") -> "Figure":
    from matplotlib.figure import Figure  # slow to import

    figure = figure or Figure((6, 7))
    figure.clear()
    figure.set_layout_engine("constrained")
    return figure


def _add_key(figure: "Figure", handles: Sequence[Any], names: Sequence[str], **style: Any) -> None:
    columns = max(1, 60 // (max(map(len, names)) + 6))
    style |= {"loc": "outside upper center", "ncols": columns, "frameon": False}
    key = figure.legend(handles, ["name"] * len(names), **style)
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set(text=name, **_TEXT)


def _draw_deformation(axes: Any, mean: Floats, shape: Floats) -> None:
    width = np.linalg.norm(mean - mean.mean(axis=0), -2)  # the least singular value
    # A shape that bends by more than its width, as a worm does, would fold the grid. The mean is drawn instead.
    for line in deformation_grid(mean, shape) if np.linalg.norm(shape - mean) < width else [mean]:
        axes.plot(line[:, 1], line[:, 0], color="0.6", linewidth=0.5)
    axes.plot(shape[:, 1], shape[:, 0], "ko", markersize=2.5)
    axes.set_aspect("equal")
    axes.invert_yaxis()
    axes.set_axis_off()
