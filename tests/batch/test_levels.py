import dask.array
import numpy as np
import pytest
import tifffile
from results import error_px
from skimage.transform import downscale_local_mean, rescale

import napari_gabor_parts as gp
from napari_gabor_parts.errors import ImageError
from napari_gabor_parts.io.images import stack, tiff
from napari_gabor_parts.samples.synthetic import draw_slide, draw_specimen


class Watched:
    """An array that counts the pixels taken from it."""

    def __init__(self, pixels):
        self.pixels = pixels
        self.shape = pixels.shape
        self.taken = 0

    def __getitem__(self, key):
        self.taken += self.pixels[key].size
        return self.pixels[key]


@pytest.mark.parametrize("reduce", [lambda a: a[::4, ::4], lambda a: downscale_local_mean(a, 4)])
def test_a_pyramid_spares_pixels_and_shifts_nothing(model, reduce):
    small, points = draw_specimen(100, shape=(900, 1200), centre=(300, 400))
    image = rescale(small.astype(np.float32), 4)
    points = (points + 0.5) * 4 - 0.5
    full = Watched(image)
    (found,) = gp.detect_levels(model, [full, reduce(image)], zoom=4)
    assert full.taken < image.size / 2
    assert error_px(found, points) < 4
    assert np.abs((found.points - points).mean(axis=0)).max() < 0.8


def test_a_region_is_in_full_resolution_pixels(model):
    small, points = draw_slide(1, (1, 2))
    levels = [rescale(small.astype(np.float32), 2), small]
    found = gp.detect_levels(model, levels, zoom=2, region=(0, 768, 768, 1536))
    assert [error_px(prediction, (points[1] + 0.5) * 2 - 0.5) < 3 for prediction in found] == [True]
    assert error_px(found.hypotheses[0], found[0].points) < 30


def test_a_model_adapts_to_another_pixel_size_and_says_so(cli, sample_labels, tmp_path):
    def save(path, pixels, size):
        tifffile.imwrite(path, pixels, ome=True, metadata={"PhysicalSizeX": size})
        return gp.ImageRef(path)

    wings = [
        gp.Instance(
            save(tmp_path / f"{n}.tif", gp.read_image(specimen.image), 5.0), "0", specimen.points, specimen.sources
        )
        for n, specimen in enumerate(sample_labels.instances[:5])
    ]
    model = gp.train(gp.Labels(sample_labels.landmarks, tuple(wings)))
    image, points = draw_specimen(100, scale=2.5, shape=(800, 1000))
    save(tmp_path / "closer.tif", image, 2.0)
    (result,) = gp.detect_files(model, tmp_path / "closer.tif")
    assert error_px(result.objects["0"], points) < 4
    assert result.objects["0"].pose.scale == pytest.approx(1, abs=0.1)
    assert result.zoom == 2.5
    save(tmp_path / "mistagged.tif", draw_specimen(100)[0], 0.5)
    command = ("detect", tmp_path / "a.gparts", tmp_path / "mistagged.tif", "-o", tmp_path / "found.csv")
    model.save(command[1])
    misled = cli(*command)
    assert "objects: 0" in misled.out
    assert "sought at 10 times their size" in misled.err
    assert cli(*command, "--zoom", 1)[::2] == (0, "")
    assert len(gp.read_labels(tmp_path / "found.csv").instances) == 1
    with pytest.raises(ImageError, match="too unlike"):
        gp.detect_levels(model, [image], pixel_size=1e-4)


def test_lazy_slides_give_what_the_array_gives(model, tmp_path, monkeypatch):
    for module in (stack, tiff):
        monkeypatch.setattr(module, "LAZY_PIXELS", 1000)
    image, points = draw_slide(0, (2, 7))
    tifffile.imwrite(tmp_path / "slide.tif", image, tile=(256, 256), compression="zlib")
    expected = [detection.points for detection in model.detect(image)]
    assert len(expected) == len(points)
    (from_file,) = gp.detect_files(model, tmp_path)
    from_dask = gp.detect_levels(model, [dask.array.from_array(image, chunks=500)])
    for found in (from_file.objects.values(), from_dask):
        np.testing.assert_allclose([prediction.points for prediction in found], expected, atol=1e-3)


def test_no_levels_are_refused(model):
    with pytest.raises(ImageError, match="no levels"):
        gp.detect_levels(model, [])
