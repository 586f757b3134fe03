import numpy as np
import pytest
from scipy.ndimage import median_filter
from skimage.transform import downscale_local_mean

from napari_gabor_parts.appearance import channels
from napari_gabor_parts.appearance.channels import build_pyramid
from napari_gabor_parts.errors import ImageError

RGB = np.random.default_rng(0).integers(0, 100, (37, 50, 3))
MIX = np.array([[0.5, -0.3, 0.2], [0, 1, 0]])
GREY = np.ones((1, 1))


def finest(pyramid):
    _, rows, cols = pyramid.octaves[0]
    return pyramid.pixels[:, : rows * cols].reshape(-1, rows, cols).transpose(1, 2, 0)


@pytest.mark.parametrize("reduction", [1, 2, 4])
@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i4", "f2", "f8"])
def test_a_window_is_mixed_and_averaged_over_blocks(dtype, reduction, monkeypatch):
    monkeypatch.setattr(channels, "_STRIP_PIXELS", 500)
    pyramid = build_pyramid(RGB.astype(dtype), MIX, (4, 8, 37, 49), reduction)
    padded = np.pad(RGB[4:37, 8:49] @ MIX.T, [(0, -33 % reduction), (0, -41 % reduction), (0, 0)], "edge")
    np.testing.assert_allclose(finest(pyramid), downscale_local_mean(padded, (reduction, reduction, 1)), atol=1e-4)
    np.testing.assert_array_equal(pyramid.bounds[0], (3.5, 7.5))


def test_grey_and_colour_stand_in_for_each_other_and_alpha_is_passed_over():
    rgba = np.dstack([RGB, RGB[::-1, :, 0]])
    np.testing.assert_allclose(finest(build_pyramid(rgba, MIX)), RGB @ MIX.T, atol=1e-4)
    np.testing.assert_array_equal(finest(build_pyramid(RGB[..., 0], MIX)), RGB[..., [0, 0]])


@pytest.mark.parametrize("channels", [2, 3, 4, 5])
def test_a_grey_model_sees_the_mean_of_all_channels(channels):
    image = np.dstack([RGB, RGB[::-1]])[..., :channels]
    np.testing.assert_allclose(finest(build_pyramid(image, GREY))[..., 0], image.mean(axis=2), atol=1e-4)


def test_a_model_that_uses_a_fourth_channel_refuses_an_image_without_it():
    with pytest.raises(ImageError, match="4 channels"):
        build_pyramid(RGB, np.full((1, 4), 0.25))


def test_pixels_that_are_not_finite_take_the_median_and_the_image_is_left_alone():
    image = np.array([[1, np.nan, 2], [np.inf, 9, -np.inf]], np.float32)
    np.testing.assert_array_equal(finest(build_pyramid(image, GREY))[..., 0], [[1, 2, 2], [2, 9, 2]])
    assert np.isnan(image[0, 1])
    assert image.flags.writeable


def test_another_number_of_channels_is_refused():
    with pytest.raises(ImageError, match="3 channels, and this one has 5"):
        build_pyramid(np.zeros((9, 9, 5)), MIX)


@pytest.mark.parametrize("value", [65535, -5000])
def test_hot_pixels_take_the_median_of_their_neighbours(value):
    image = RGB[..., 0].astype(np.float32)
    hot = [0, 10, 10, 36], [0, 20, 21, 7]
    spoilt = image.copy()
    spoilt[hot] = value
    image[hot] = median_filter(spoilt, 3, mode="mirror")[hot]
    np.testing.assert_array_equal(finest(build_pyramid(spoilt, GREY))[..., 0], image)


@pytest.mark.parametrize("bright", [np.s_[50:53, 60:63], (range(20, 90), range(40, 110))], ids=["spot", "thin line"])
def test_a_small_bright_object_on_a_dark_ground_is_no_hot_pixel(bright):
    image = np.random.default_rng(0).poisson(5, (300, 300))
    image[bright] = 4000
    np.testing.assert_array_equal(finest(build_pyramid(image, GREY))[..., 0], image)
