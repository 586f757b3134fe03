import numpy as np
from scipy.spatial import ConvexHull

from napari_gabor_parts.shape.extent import Extent, hull_distance

RING = np.exp(2j * np.pi * np.arange(24) / 24).view(float).reshape(-1, 2)


def test_hull_distance_is_negative_inside_the_convex_hull():
    rng = np.random.default_rng(0)
    shape = rng.normal(size=(9, 2))
    points = rng.normal(size=(300, 2))
    sides = ConvexHull(shape).equations
    exact = (points @ sides[:, :2].T + sides[:, 2]).max(axis=1)
    np.testing.assert_allclose(hull_distance(shape, points)[exact < 0], exact[exact < 0], atol=0.05)
    assert (hull_distance(shape, points)[exact > 0.05] > 0).all()


def test_the_ellipse_of_an_oval_is_the_oval_and_its_skin():
    ellipse = Extent.around(RING * (0.6, 1.3) + (2, 0)).ellipse
    np.testing.assert_allclose(ellipse.centres, [(2, 0)], atol=0.2)
    np.testing.assert_allclose(np.linalg.norm(ellipse.axes[0], axis=1), (0.85, 1.55), rtol=0.15)
