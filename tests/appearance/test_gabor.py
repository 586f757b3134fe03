from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from napari_gabor_parts.appearance.gabor import (
    GaborBank,
    Grid,
    mirror_orientations,
    response_matrices,
    shift_frequencies,
    shift_orientations,
)
from napari_gabor_parts.appearance.pyramid import Pyramid
from napari_gabor_parts.geometry import Poses

SHARP = GaborBank(0.125, m=2, gamma=1.0, eta=1.0)
ONE_POINT = Grid(1, 1)
MIDDLE = np.array([64.0, 64.0])
IMAGE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(129, 129)), 0.7)


def respond(bank, image, grid=ONE_POINT, *, angle=0.0, mirrored=False, centre=MIDDLE):
    return response_matrices(bank, Pyramid.build(image), Poses.posed(centre[None], angle, 1.0, mirrored), grid)[0]


def convolve(bank, image, point):
    """Eq. 1 at one point, less the filter's response to flat light."""
    y, x = (point - np.indices(image.shape).transpose(1, 2, 0)).transpose(2, 0, 1)
    matrix = np.empty((bank.m, bank.n), complex)
    for row, col in np.ndindex(matrix.shape):
        f = bank.frequencies[row]
        theta = bank.orientations[col]
        along = x * np.cos(theta) + y * np.sin(theta)
        across = y * np.cos(theta) - x * np.sin(theta)
        envelope = np.exp(-((f * along / bank.gamma) ** 2) - (f * across / bank.eta) ** 2)
        wave = np.exp(2j * np.pi * f * along) - np.exp(-((np.pi * bank.gamma) ** 2))
        matrix[row, col] = f**2 / (np.pi * bank.gamma * bank.eta) * (envelope * wave * image).sum()
    return matrix


def misfit(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("grid", [Grid(5, 5), Grid(3, 5, 2.0), Grid(3, 3, 3.0)], ids=str)
@pytest.mark.parametrize(
    ("n", "gamma", "eta"), [(6, 1.0, 1.0), (5, 1.0, 1.0), (8, 0.9, 1.5), (3, 1.5, 0.9), (4, 1.2, 2.0)], ids=str
)
def test_responses_are_the_convolution_with_equation_1(n, gamma, eta, grid):
    bank = GaborBank(m=1, n=n, gamma=gamma, eta=eta)
    expected = [convolve(bank, IMAGE, MIDDLE + offset) for offset in grid.offsets()]
    assert misfit(respond(bank, IMAGE, grid), expected) < 0.04


def test_the_default_short_filters_keep_to_equation_1_at_every_orientation():
    bank = GaborBank(m=1)
    grid = Grid(5, 5, 3.0)
    expected = np.array([convolve(bank, IMAGE, MIDDLE + offset) for offset in grid.offsets()])
    assert max(map(misfit, respond(bank, IMAGE, grid).T, expected.T)) < 0.03


@pytest.mark.parametrize("grid", [Grid(4, 3), Grid(3, 2, 2.5)], ids=str)
@pytest.mark.parametrize("bank", [replace(SHARP, m=3), GaborBank.from_crossing(0.125, 2**0.5, 3, 4, 0.65)])
def test_lower_frequencies_differ_from_the_convolution_only_by_the_blur_of_resampling(bank, grid):
    image = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(257, 257)), 2.5)
    found = respond(bank, image, grid, centre=2 * MIDDLE)
    expected = np.array([convolve(bank, image, 2 * MIDDLE + offset) for offset in grid.offsets()])
    for band in range(bank.m):
        gain = np.linalg.norm(found[:, band]) / np.linalg.norm(expected[:, band])
        assert 0.55 < gain < 1.05
        assert misfit(found[:, band] / gain, expected[:, band]) < 0.25


@pytest.mark.parametrize("bank", [GaborBank(), GaborBank(n=5), GaborBank.from_crossing(0.2, 2, 2, 8, 0.5)])
def test_flat_light_gives_no_response(bank):
    assert np.abs(respond(bank, np.ones((129, 129)), Grid(4, 3, 1.5))).max() < 1e-6


def test_neighbouring_frequencies_and_orientations_meet_at_the_crossing_point():
    bank = GaborBank.from_crossing(0.25, 2, 2, 8, 0.6)
    high, low = bank.frequencies
    between = 2 * high * low / (high + low)
    for f in bank.frequencies:
        assert np.exp(-((np.pi * bank.gamma * (between - f) / f) ** 2)) == pytest.approx(0.6)
    assert np.exp(-((np.pi * bank.eta * np.pi / (2 * bank.n)) ** 2)) == pytest.approx(0.6)


@pytest.mark.parametrize("steps", [1, 2, 3, 7, -4])
def test_shifted_columns_are_the_responses_of_a_turned_image(steps):
    bank = SHARP
    image = ndimage.gaussian_filter(IMAGE, 1.5)
    turned = ndimage.rotate(image, steps * 180 / bank.n, reshape=False)
    assert misfit(shift_orientations(respond(bank, image), steps), respond(bank, turned)) < 0.1


@pytest.mark.parametrize("steps", [0.5, 1, -0.3, 2.6, 7.5])
def test_the_default_filters_turn_by_any_fraction_of_a_step(steps):
    bank = GaborBank(m=1)
    image = ndimage.gaussian_filter(IMAGE, 0.7)
    turned = ndimage.rotate(image, steps * 180 / bank.n, reshape=False)
    assert misfit(shift_orientations(respond(bank, image), steps), respond(bank, turned)) < 0.07


@pytest.mark.parametrize("n", [5, 6])
def test_reversed_columns_are_the_responses_of_a_flipped_image(n):
    bank = GaborBank(m=1, n=n)
    assert misfit(mirror_orientations(respond(bank, IMAGE)), respond(bank, IMAGE[:, ::-1])) < 1e-4


def test_shifted_rows_are_the_responses_of_an_enlarged_image():
    bank = GaborBank(0.125)
    enlarged = ndimage.map_coordinates(IMAGE, np.indices((257, 257)) / 2)
    assert (
        misfit(shift_frequencies(respond(bank, enlarged, centre=2 * MIDDLE), 1, 2), respond(bank, IMAGE)[:, :-1]) < 0.15
    )


def test_a_window_that_turns_and_flips_with_the_image_sees_the_same():
    bank = GaborBank(m=1)
    grid = Grid(3, 5)
    posed = respond(bank, np.rot90(IMAGE[:, ::-1]), grid, angle=np.pi / 2, mirrored=True)
    assert misfit(posed, respond(bank, IMAGE, grid)) < 1e-4
