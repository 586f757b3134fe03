"""Regenerate the README's animation and the figures of method.md in docs/images, from the synthetic samples."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from PIL import Image

import napari_gabor_parts as gp
from napari_gabor_parts.appearance.gabor import GaborBank, Grid, response_matrices
from napari_gabor_parts.appearance.pyramid import Pyramid
from napari_gabor_parts.arrays import Floats, Pixels
from napari_gabor_parts.geometry import Poses
from napari_gabor_parts.plugin.canvas.layer_data import ellipse_outlines
from napari_gabor_parts.samples import animals
from napari_gabor_parts.samples.synthetic import LANDMARKS, draw_specimen
from napari_gabor_parts.search.maps import PartMaps
from napari_gabor_parts.shape.alignment import align_shapes

BLUE = "#0072b2"
ORANGE = "#e66100"
YELLOW = "#ffd23f"
CYAN = "#3fe0ff"
FRAMES = 36


def panels(*titles: str, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure((10, height), layout="constrained")
    row = figure.subplots(1, len(titles))
    for axes, title in zip(row, titles, strict=True):
        axes.set(xticks=[], yticks=[], aspect="equal")
        axes.set_title(title, fontsize=10)
    return figure, list(row)


def show(axes: Axes, image: Pixels) -> None:
    axes.imshow(image, cmap="gray", vmin=0, vmax=255)
    axes.autoscale(False)


def show_map(axes: Axes, maps: PartMaps, values: Floats) -> None:
    (top, start), (bottom, end) = maps.origin + maps.step * (np.array([(0, 0), values.shape]) - 0.5)
    axes.imshow(values, cmap="magma", vmin=0, extent=(start, end, bottom, top))


def skeleton(axes: Axes, landmarks: gp.Landmarks, points: Floats, colour: str, size: float = 5) -> None:
    for link in landmarks.links:
        axes.plot(*points[link].T[::-1], color=colour, linewidth=size / 5)
    axes.plot(*points.T[::-1], "o", color=colour, markersize=size, markeredgecolor="black", markeredgewidth=size / 10)


def close_in(axes: Axes, points: Floats) -> None:
    row, col = (points.min(axis=0) + points.max(axis=0)) / 2
    half = 0.6 * np.ptp(points, axis=0).max()
    axes.set(xlim=(col - half, col + half), ylim=(row + half, row - half))


def mark(axes: Axes, points: Floats, style: str, colour: str, size: float = 6) -> None:
    axes.plot(*points.reshape(-1, 2).T[::-1], style, color=colour, markersize=size, fillstyle="none")


def outline(axes: Axes, rings: Floats, colour: str, width: float = 1) -> None:
    for ring in rings:
        axes.add_patch(Polygon(ring[:, ::-1], fill=False, color=colour, linewidth=width))


def bank() -> Figure:
    """The filters are read off the engine, as its response to one bright pixel."""
    filters = GaborBank(f_max=1 / 8)
    side = 65
    impulse = np.zeros((side, side), np.float32)
    impulse[side // 2, side // 2] = 1
    wing, _ = draw_specimen(100, angle=0, scale=1)

    def responses(image: Pixels, grid: Grid) -> Floats:
        window = Poses.posed((np.array([image.shape]) - 1) / 2, 0.0, 1.0)
        matrices = response_matrices(filters, Pyramid.build(image), window, grid)
        return matrices.reshape(grid.rows, grid.cols, filters.m, filters.n)

    figure, (left, right) = panels(
        "A bank's filters (real part)", "One frequency's magnitude at each orientation", height=2.95
    )
    waves = responses(impulse, Grid(side, side)).real
    waves /= np.abs(waves).max(axis=(0, 1))
    left.imshow(np.hstack(np.hstack(waves.transpose(2, 3, 0, 1))), cmap="RdBu_r", vmin=-1, vmax=1)
    left.set(xlabel="orientation", ylabel="falling frequency")
    magnitudes = np.abs(responses(wing, Grid(120, 170, 2.0))[:, :, 0]).transpose(2, 0, 1)
    right.imshow(np.hstack(np.hstack(magnitudes.reshape(2, -1, 120, 170))), cmap="magma")
    return figure


def constellation(model: gp.Model, points: Floats) -> Figure:
    figure, (left, right) = panels(
        "The landmarks of ten wings", "Aligned, with 90% of each landmark's spread", height=2.5
    )
    for axes, shapes in ((left, points), (right, model.mean_shape[None])):
        veins = shapes[:, LANDMARKS.links].reshape(-1, 2, 2)
        axes.plot(*veins.T[::-1], color="silver", linewidth=0.7, zorder=0)
    mark(left, points, ".", BLUE, 3)
    mark(right, align_shapes(points) * model.size, ".", BLUE, 3)
    outline(right, ellipse_outlines(model.mean_shape, model.spread), ORANGE)
    for axes in (left, right):
        axes.set_aspect("equal", adjustable="datalim")
        axes.invert_yaxis()
    return figure


def search(model: gp.Model) -> Figure:
    image, truth = draw_specimen(100, angle=0.6, scale=1.1, mirrored=True, shape=(340, 400))
    hidden, part = (LANDMARKS.names.index(name) for name in ("L5_tip", "pcv_L4"))
    image[np.linalg.norm(np.indices(image.shape).transpose(1, 2, 0) - truth[hidden], axis=-1) < 32] = 110
    found = model.detect(image)
    wing = found[0]
    maps = model.likelihood_maps(image, wing.pose)

    titles = "Hypotheses, and the best (blue)", "One part's likelihood and candidates", "Fitted: seen (o), inferred (x)"
    figure, (left, middle, right) = panels(*titles, height=3.1)
    show_map(middle, maps, maps.log_likelihoods[part])
    mark(middle, maps.candidates(5)[part], "o", "cyan", 13)
    for axes in (left, right):
        show(axes, image)
    outline(left, np.array([rival.outline for rival in found.hypotheses[1:6]]), ORANGE, 0.7)
    outline(left, found.hypotheses[0].outline[None], BLUE, 2)
    mark(left, found.hypotheses[0].points, "o", BLUE)
    mark(right, wing.points[~wing.inferred], "o", BLUE)
    mark(right, wing.points[wing.inferred], "x", "yellow")
    outline(right, ellipse_outlines(wing.points, wing.covariances)[wing.inferred], "yellow")
    return figure


def articulation(model: gp.Model, labels: gp.Labels) -> Figure:
    """On the unseen lizard that gains most from it, of twenty."""
    rigid = gp.train(labels, shape="rigid")

    def gain(example: tuple[Pixels, Floats]) -> float:
        image, truth = example
        before, after = (each.detect(image, min_score=0)[0].points for each in (rigid, model))
        return np.abs(before - truth).max() - 2 * np.abs(after - truth).max()

    image, _ = max(map(animals.draw_animal, range(100, 120)), key=gain)
    stiff = rigid.detect(image)[0]
    lizard = model.detect(image)[0]
    maps = model.likelihood_maps(image, lizard.pose)

    figure, (left, middle, right) = panels("Fitted as rigid", "The perceptron's maps", "Articulated", height=3.55)
    show_map(middle, maps, maps.combined)
    for axes, found, colour in ((left, stiff, ORANGE), (right, lizard, CYAN)):
        show(axes, image)
        skeleton(axes, labels.landmarks, found.points, colour)
    for axes in (left, middle, right):
        close_in(axes, lizard.points)
    return figure


def overview(wing_model: gp.Model, lizard_model: gp.Model, labels: gp.Labels) -> list[Image.Image]:
    """The frames of the animation. Every cyan point is the model's own answer for an image that it has not seen."""
    figure, (left, middle, right) = panels(
        "Label 16 images", "It follows limbs through a film", "and finds specimens in any pose", height=3.7
    )
    canvas = FigureCanvasAgg(figure)
    left.set_frame_on(False)
    for at, label in enumerate(labels.instances):
        row, col = divmod(at, 4)
        cell = left.inset_axes((col / 4, (3 - row) / 4, 1 / 4, 1 / 4), xticks=[], yticks=[])
        show(cell, gp.read_image(label.image))
        skeleton(cell, labels.landmarks, label.points, YELLOW, 3)
        close_in(cell, label.points)

    frames = []
    for step, turn in enumerate(np.linspace(0, 2 * np.pi, FRAMES, endpoint=False)):
        lizard, _ = animals.draw_animal(
            100, swing=0.7, scale=1.0, shape=(176, 176), centre=(88, 88), phase=2 * turn, angle=0.5 + 0.3 * np.sin(turn)
        )
        number = step // 9
        wing, _ = draw_specimen(100 + number, angle=0.4 + 1.7 * number, mirrored=number % 2 == 1, shape=(384, 384))
        for axes, model, image in ((middle, lizard_model, lizard), (right, wing_model, wing)):
            for artist in (*axes.images, *axes.lines):
                artist.remove()
            show(axes, image)
            for found in model.detect(image):
                skeleton(axes, model.landmarks, found.points, CYAN, 6)
        canvas.draw()
        figure.set_layout_engine("none")
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
    return frames


def main(output: Path) -> None:
    images, points = zip(*map(draw_specimen, range(10)), strict=True)
    wings = gp.train(images, points, names=LANDMARKS.names)
    with tempfile.TemporaryDirectory() as folder:
        labels = gp.read_labels(animals.write_animals(folder, 16))
        lizards = gp.train(labels, shape="articulated")
        first, *rest = overview(wings, lizards, labels)
        figures = {
            "bank": bank(),
            "constellation": constellation(wings, np.array(points)),
            "search": search(wings),
            "articulation": articulation(lizards, labels),
        }
    first.save(output / "overview.webp", save_all=True, append_images=rest, duration=110, loop=0, quality=70)
    for name, figure in figures.items():
        figure.savefig(path := output / f"method-{name}.png", dpi=100)
        with Image.open(path) as figure:
            small = figure.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=20)
        small.save(path, optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("images"))
