"""One slide, shared among workers tile by tile."""

from unittest.mock import patch

import numpy as np
import pytest
import tifffile

import napari_gabor_parts as gp
from napari_gabor_parts.samples.synthetic import draw_slide
from napari_gabor_parts.search.image import Detector

WINGS = 23  # a prime, so that seams cut through wings


def write_pyramid(path, pixels):
    """A file with a pyramid is read lazily, however small."""
    with tifffile.TiffWriter(path) as file:
        options = {"tile": (128, 128), "compression": "zlib", "compressionargs": {"level": 1}}
        file.write(pixels, subifds=1, **options)
        file.write(pixels[..., ::2, ::2], subfiletype=1, **options)
    return path


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    image, points = draw_slide(0, (1, WINGS))
    return write_pyramid(tmp_path_factory.mktemp("slide") / "slide.tif", image), image, points


@pytest.fixture(scope="module")
def tiles(model, slide):
    count = len(model.detector().tiles(slide[1].shape))
    assert count > 2
    return count


def points_of(found):
    return np.array([prediction.points for prediction in found])


def left_to_right(found):
    return sorted(points_of(found), key=lambda points: points[0, 1])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("options", [{"workers": 1}, {"workers": 3}, {"workers": 2, "processes": True}])
def test_any_workers_find_each_object_once(model, slide, tiles, options):
    path, image, points = slide
    steps = []
    (result,) = gp.detect_files(model, path, progress=lambda *step: steps.append(step), **options)
    assert steps == [("Searching", done, tiles) for done in range(tiles + 1)]
    assert list(result.objects) == [str(rank) for rank in range(WINGS)]
    assert np.linalg.norm(left_to_right(result.objects.values()) - points, axis=2).mean(axis=1).max() < 2
    np.testing.assert_allclose(points_of(result.objects.values()), points_of(model.detect(image)), atol=1e-3)


@pytest.mark.parametrize(
    ("options", "count"),
    [({"max_objects": 3}, 3), ({"region": (0, 768, 384, 7680)}, 18), ({"region": (400, 0, 500, 9000)}, 0)],
)
def test_limits_hold_for_the_whole_slide(model, slide, options, count):
    path, image, _ = slide
    (result,) = gp.detect_files(model, path, **options)
    assert (result.error, len(result.objects)) == (None, count)
    np.testing.assert_allclose(points_of(result.objects.values()), points_of(model.detect(image, **options)), atol=1e-3)


def test_tiles_of_a_smaller_level_give_full_resolution_points(model, slide, tmp_path):
    _, image, points = slide
    doubled = image.repeat(2, axis=0).repeat(2, axis=1)
    (result,) = gp.detect_files(model, write_pyramid(tmp_path / "doubled.tif", doubled), zoom=2)
    assert np.linalg.norm(left_to_right(result.objects.values()) - (2 * points + 0.5), axis=2).mean() < 3
    expected = gp.detect_levels(model, [doubled, image], zoom=2)
    np.testing.assert_allclose(points_of(result.objects.values()), points_of(expected), atol=1e-3)


def test_a_slide_resumes_midway_and_has_one_overlay(model, slide, tiles, tmp_path):
    def interrupt(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    def tiles_searched(name, **options):
        with patch.object(Detector, "search_tile", autospec=True, side_effect=Detector.search_tile) as search:
            gp.detect_to_file(model, slide[0], tmp_path / name, overlays=tmp_path / "drawn", **options)
        return search.call_count

    with pytest.raises(KeyboardInterrupt):
        tiles_searched("found.csv", progress=interrupt)
    assert tiles_searched("found.csv") == tiles - 2
    (overlay := tmp_path / "drawn/slide.tif.overlay.jpg").unlink()
    assert tiles_searched("found.csv") == 0
    drawn = gp.read_image(overlay).astype(int)
    rows, cols = np.round(slide[2][:, 0].T * drawn.shape[1] / slide[1].shape[1]).astype(int)
    assert (np.ptp(drawn[rows, cols], axis=1) > 40).all()
    assert tiles_searched("unbroken.csv") == tiles
    assert (tmp_path / "found.csv").read_bytes() == (tmp_path / "unbroken.csv").read_bytes()


def test_a_slide_with_a_damaged_tile_fails_whole(model, slide, tmp_path):
    with tifffile.TiffFile(slide[0]) as file:
        start = file.pages[0].dataoffsets[-1]
    content = slide[0].read_bytes()
    (tmp_path / "a.tif").write_bytes(content[:start] + bytes(50) + content[start + 50 :])
    (result,) = gp.detect_files(model, tmp_path)
    assert (result.objects, "Cannot read the image" in result.error) == ({}, True)


def test_objects_keep_their_identities_in_a_stack_of_slides(model, slide, tmp_path):
    image = slide[1][:, : 12 * 384]
    path = write_pyramid(tmp_path / "stack.tif", np.stack([image, np.roll(image, 9, axis=1)]))
    first, second = gp.detect_files(model, path, stack="film")
    assert (first.image.frame, second.image.frame, len(first.objects)) == (0, 1, 12)
    moves = [second.objects[name].points - detection.points for name, detection in first.objects.items()]
    np.testing.assert_allclose(np.mean(moves, axis=1), [(0, 9)] * 12, atol=0.5)
