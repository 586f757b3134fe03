import numpy as np
import pytest
from PIL import Image

import napari_gabor_parts as gp
from napari_gabor_parts.appearance.channels import build_pyramid
from napari_gabor_parts.io.images import photo

ZOOM = 5


@pytest.fixture(params=["L", "RGB"])
def path(request, unseen, tmp_path, monkeypatch):
    """Its sides are odd, so that the last blocks are partial."""
    monkeypatch.setattr(photo, "_LARGE_JPEG_PIXELS", 1000)
    small = Image.fromarray(unseen[0][0]).convert(request.param)
    large = small.resize((small.width * ZOOM, small.height * ZOOM), Image.BILINEAR)
    large.crop((0, 0, large.width - 3, large.height - 5)).save(tmp_path / "large.jpg", quality=92)
    return tmp_path / "large.jpg"


@pytest.mark.parametrize("reduction", [1, 2, 4, 16])
@pytest.mark.parametrize("window", [None, (32, 48, 701, 903), (34, 48, 701, 903)])
def test_reduced_decoding_gives_the_pyramid_of_the_full_image(path, reduction, window):
    full = gp.read_image(path)
    images = (full, photo.LargeJpeg(path, full.shape))
    expected, found = (build_pyramid(image, np.ones((1, 1)), window, reduction).pixels for image in images)
    assert np.abs(found - expected).mean() <= (0.3 if reduction > 1 else 0)


def test_the_search_never_decodes_in_full_and_finds_the_same(model, path, monkeypatch):
    (expected,) = model.detect(gp.read_image(path), zoom=ZOOM)
    monkeypatch.delattr(photo.LargeJpeg, "__getitem__")
    monkeypatch.setattr(photo.imagecodecs, "jpeg8_decode", None)
    (result,) = gp.detect_files(model, path, zoom=ZOOM)
    assert np.abs(result.objects["0"].points - expected.points).max() < 0.1 * ZOOM


def test_it_is_drawn_and_is_a_failure_if_cut_short(model, path, tmp_path):
    path.with_name("cut.jpg").write_bytes(path.read_bytes()[:-2000])
    summary = gp.detect_to_file(model, tmp_path, tmp_path / "found.csv", zoom=ZOOM, overlays=tmp_path / "drawn")
    assert (summary.objects, summary.failed) == (1, 1)
    assert "cut short" in summary.errors[0]
    assert (tmp_path / "drawn/large.jpg.overlay.jpg").exists()
