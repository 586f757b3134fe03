import numpy as np
import pytest

from napari_gabor_parts.appearance.pyramid import Pyramid
from napari_gabor_parts.geometry import Poses
from napari_gabor_parts.samples.synthetic import draw_specimen
from napari_gabor_parts.search.widening import find_gaps

SHAPE = (1200, 1600)
SCENE = np.array([384, 512])


def gaps_beside_a_wing(model, other=None, room=SCENE):
    image, points = draw_specimen(100, shape=SHAPE, centre=(300, 400), angle=0)
    if other is not None:
        image = image * other
    pyramid = Pyramid.build(image)
    found = Poses.posed(points.mean(axis=0)[None], 0, model.size)
    return find_gaps(pyramid, pyramid.bounds, room, model.components[0].extent, found)


def shadow(centre, scale=1.0, contrast=1.0):
    image, points = draw_specimen(101, shape=SHAPE, centre=centre, angle=2, scale=scale)
    return image.astype(float) ** contrast, points.mean(axis=0)


def test_bare_ground_with_dust_and_uneven_light_is_no_gap(model):
    assert gaps_beside_a_wing(model) == []


@pytest.mark.parametrize(("scale", "contrast"), [(1, 1), (0.5, 1), (2, 1), (1, 0.5)])
def test_another_wing_lies_in_a_gap_that_leaves_out_most_of_the_ground(scale, contrast, model):
    other, centre = shadow((800, 1100), scale, contrast)
    gaps = gaps_beside_a_wing(model, other)
    assert any(((low < centre) & (centre < high)).all() for low, high in gaps)
    assert sum(np.prod(high - low) for low, high in gaps) < 0.3 * np.prod(SHAPE)


def test_a_space_smaller_than_the_room_is_no_gap(model):
    other, _ = shadow((800, 1100))
    assert gaps_beside_a_wing(model, other, room=np.array(SHAPE)) == []
