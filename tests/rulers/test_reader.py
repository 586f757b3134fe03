"""Rulers of known period, read at other angles and magnifications."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from napari_gabor_parts.errors import DoubtfulScaleError
from napari_gabor_parts.labels import ImageRef, Instance, Scale, Source
from napari_gabor_parts.model import load_model
from napari_gabor_parts.rulers import learn_rulers
from napari_gabor_parts.samples.photographs import draw_ruler
from napari_gabor_parts.samples.synthetic import draw_specimen

WING = draw_specimen(1, shape=(400, 480), centre=(70, 150), scale=0.8)[0]
KNOWN_PERIODS = {"ticks": 11, "halves": 14, "checkerboard": 50, "blocks": 60}


def photograph(kind, period, angle=0.1, centre=(240, 260), on=WING):
    shaded = draw_ruler(on, kind, period, centre, angle) * np.linspace(0.6, 1, on.shape[1])
    return shaded + np.random.default_rng(0).normal(0, 3, on.shape)


def learn(*known, specimens=()):
    """From (image, scale) pairs, each with the same specimens."""
    pixels = {ImageRef(Path(f"{number}.png")): image for number, (image, _) in enumerate(known)}
    scales = dict(zip(pixels, (scale for _, scale in known), strict=True))
    return learn_rulers(scales, load=pixels.get, locate=lambda *_: specimens)


def specimen(*points):
    return [Instance(ImageRef(Path("a.png")), "0", np.array(points, float), (Source.HAND,) * len(points))]


def striped(period, seed=0):
    """Four even bands, each with a grain of its own, as on an insect."""
    grain = gaussian_filter(np.random.default_rng(seed).normal(0, 130, WING.shape), 2)
    rows, cols = np.indices(WING.shape)
    on_body = (abs(rows - 240) < period) & (abs(cols - 260) < 2.25 * period)
    return np.where(on_body, 128 + grain + 45 * np.sin(2 * np.pi * cols / period), 200)


@cache
def learnt(kind):
    return learn((photograph(kind, KNOWN_PERIODS[kind]), Scale(1 / KNOWN_PERIODS[kind], "mm")))


@pytest.mark.parametrize(
    ("kind", "shortest", "longest"),
    [("ticks", 4.5, 28), ("halves", 5, 28), ("checkerboard", 17, 100), ("blocks", 17, 90)],
)
def test_the_scale_is_within_half_a_percent_at_any_angle_and_magnification(kind, shortest, longest):
    angles = np.random.default_rng(1).uniform(0, 2 * np.pi, 5)
    for period, angle in zip(np.geomspace(shortest, longest, 5), angles, strict=True):
        reading = learnt(kind).read(photograph(kind, period, angle))
        assert reading.scale.per_pixel == pytest.approx(1 / period, rel=0.005)
        assert reading.scale.unit == "mm"


def test_the_line_lies_along_the_ruler_in_a_mirrored_colour_image():
    mirrored = np.dstack([photograph("blocks", 40, 0.5)[:, ::-1]] * 3)
    start, end = learnt("blocks").read(mirrored).line
    assert (end - start)[0] / (end - start)[1] == pytest.approx(np.tan(0.5), abs=0.02)
    assert np.linalg.norm((start + end) / 2 - (240, 219)) < 25


def test_ticks_are_read_down_to_the_finest_that_show_and_finer_ones_give_no_multiple():
    readings = [learnt("ticks").read(photograph("ticks", period)) for period in (1.6, 2.4, 3.2, 3.6)]
    assert readings[:3] == [None] * 3
    assert readings[3].scale.per_pixel == pytest.approx(1 / 3.6, rel=0.005)


@pytest.mark.parametrize("known", [2.4, 9])
def test_graph_paper_gives_no_multiple_whichever_of_its_lines_show(known):
    rulers = learn((photograph("grid", known), Scale(1 / known, "mm")))
    readings = {period: rulers.read(photograph("grid", period, 0.6)) for period in (1.8, 3, 4.4, 12)}
    scales = [reading.scale.per_pixel * period for period, reading in readings.items() if reading]
    assert len(scales) >= 2
    assert scales == pytest.approx([1] * len(scales), rel=0.005)


@pytest.mark.parametrize("left", range(130, 170, 10))
def test_three_blocks_are_enough(left):
    image = photograph("blocks", 60, 0, (240, left + 100))
    image[:, left + 145 :] = image[240, left + 145]
    assert learnt("blocks").read(image).scale.per_pixel == pytest.approx(1 / 60, rel=0.005)


def test_half_millimetres_are_not_taken_for_millimetres():
    assert learnt("ticks").read(photograph("halves", 16)) is None
    both = learn(*((photograph(kind, 12), Scale(1 / 12, "mm")) for kind in ("ticks", "halves")))
    for kind in ("ticks", "halves"):
        assert both.read(photograph(kind, 16)).scale.per_pixel == pytest.approx(1 / 16, rel=0.005)


@pytest.mark.parametrize(("known", "shown"), [("ticks", "blocks"), ("checkerboard", "blocks"), ("blocks", "ticks")])
def test_another_kind_of_ruler_is_not_read(known, shown):
    assert learnt(known).read(photograph(shown, 25)) is None


@pytest.mark.parametrize("image", [WING, np.zeros((50, 60)), np.full((40, 40), np.nan), np.ones((1, 1)), np.eye(7)])
def test_an_image_with_no_ruler_is_neither_learnt_nor_read(image):
    assert not learn((image, Scale(1, "mm")))
    assert learnt("ticks").read(image) is None


def test_each_of_two_kinds_has_its_own_length_in_one_unit():
    rulers = learn((photograph("ticks", 10), Scale(0.1, "mm")), (photograph("checkerboard", 50), Scale(0.04, "cm")))
    assert rulers.read(photograph("ticks", 8)).scale.per_pixel == pytest.approx(1 / 8, rel=0.005)
    assert rulers.read(photograph("checkerboard", 40)).scale.per_pixel == pytest.approx(20 / 40, rel=0.005)


def test_like_rulers_of_different_lengths_are_named_and_not_read():
    image = photograph("checkerboard", 50)
    rulers = learn((image, Scale(0.1, "mm")), (image, Scale(0.2, "mm")))
    assert "0.png and 1.png look alike" in rulers.notes[0]
    assert rulers.read(photograph("checkerboard", 40)) is None


def test_a_card_with_two_sizes_of_square_is_read_only_when_both_show():
    def card(period):
        return photograph("checkerboard", period, on=draw_ruler(WING, "checkerboard", period / 2, (90, 370)))

    rulers = learn((card(60), Scale(1 / 60, "cm")))
    assert rulers.read(card(44)).scale.per_pixel == pytest.approx(1 / 44, rel=0.005)
    assert rulers.read(photograph("checkerboard", 44)) is None


def test_marks_that_are_not_plainly_printed_count_only_if_most_known_images_show_them():
    banded = [(striped(30, seed), Scale(0.1, "mm")) for seed in range(2)]
    bare = [(WING, Scale(0.1, "mm"))] * 2
    assert learn(*banded)
    assert not learn(banded[0])
    assert not learn(*banded, *bare)


def test_a_pattern_that_keeps_its_size_in_pixels_while_the_scale_changes_is_no_ruler():
    assert not learn(*((photograph("ticks", 9), Scale(per_pixel, "mm")) for per_pixel in (0.1, 0.1, 0.1, 0.13)))


@pytest.mark.parametrize("kind", ["ticks", "checkerboard"])
def test_marks_on_a_specimen_are_neither_learnt_nor_read(kind):
    image = photograph(kind, KNOWN_PERIODS[kind], 0)
    head_and_tail = specimen((222, 80), (222, 440))
    assert not learn((image, Scale(1, "mm")), specimens=head_and_tail)
    assert learnt(kind).read(image, head_and_tail) is None
    assert learnt(kind).read(image, specimen((120, 80), (120, 440)))


def test_graph_paper_is_read_though_it_shows_between_the_landmarks():
    legs = specimen((180, 200), (180, 320), (300, 260))
    rulers = learn((photograph("grid", 9), Scale(1 / 9, "mm")), specimens=legs)
    assert rulers.read(photograph("grid", 8), legs).scale.per_pixel == pytest.approx(1 / 8, rel=0.005)


def test_a_scale_must_give_the_specimen_a_usual_size_at_whatever_magnification():
    rulers = learn(*[(photograph("ticks", 10), Scale(0.1, "mm"))] * 3, specimens=specimen((40, 50), (40, 250)))
    doubled = photograph("ticks", 20)
    assert rulers.read(doubled, specimen((40, 50), (40, 450))).scale.per_pixel == pytest.approx(0.05, rel=0.005)
    assert rulers.read(doubled, specimen((40, 50), (40, 250))) is None
    with pytest.raises(DoubtfulScaleError):
        rulers.read(doubled, raise_doubt=True)
    assert rulers.read(photograph("ticks", 11)).scale.per_pixel == pytest.approx(1 / 11, rel=0.005)


def test_what_is_learnt_can_be_stored(model, tmp_path):
    replace(model, rulers=learnt("ticks")).save(tmp_path / "m.gparts")
    image = photograph("ticks", 7)
    assert load_model(tmp_path / "m.gparts").rulers.read(image).scale == learnt("ticks").read(image).scale
