import numpy as np
import pytest

from napari_gabor_parts.appearance.pyramid import Pyramid
from napari_gabor_parts.samples.synthetic import draw_specimen
from napari_gabor_parts.search import align
from napari_gabor_parts.search.grids import PoseGrid, Turn
from napari_gabor_parts.settings import DetectSettings


@pytest.mark.parametrize("octaves", [1, 2])
def test_row_shifts_find_an_object_larger_than_the_size_at_which_the_image_was_filtered(octaves, model):
    (component,) = model.components
    image, points = draw_specimen(100, angle=0, scale=1)
    pyramid = Pyramid.build(image)
    sizes = tuple(model.size / 2.0 ** np.arange(octaves, -1, -1))

    def least_miss(sizes):
        grid = PoseGrid((Turn(0.0, False),), sizes, 3)
        assert len(list(align._filterings(component.parts.level, grid))) == 1
        found = align.align_everywhere(component.parts, pyramid, pyramid.bounds, grid, DetectSettings(guided=False))
        return np.linalg.norm(found.place(component.fitter.mean) - points, axis=-1).mean(axis=1).min() / model.size

    assert least_miss(sizes) < 0.08
    assert least_miss(sizes[:-1]) > 0.2
