from dataclasses import replace

import numpy as np
import pytest

import napari_gabor_parts as gp
from napari_gabor_parts import exports, review
from napari_gabor_parts.labels import Source
from napari_gabor_parts.review.figures import deformation_grid
from napari_gabor_parts.samples.synthetic import LANDMARKS, draw_specimen

SHAPE = (60, 86)


def test_turned_and_scaled_objects_give_the_same_thumbnail_with_their_points_in_it(tmp_path):
    drawn = [draw_specimen(3, angle=angle, scale=scale) for angle, scale in ((0, 1), (2, 0.8), (-1, 1.1))]
    hand = (Source.HAND,) * len(LANDMARKS)
    wings = (gp.Instance(gp.ImageRef(tmp_path), str(index), points, hand) for index, (_, points) in enumerate(drawn))
    tiles = []
    for row in review.rank_objects(gp.Labels(LANDMARKS, tuple(wings))):
        image, points = drawn[int(row.instance.name)]
        levels, to_thumbnail = row.crop.thumbnail(image, SHAPE)
        tiles.append((levels.ravel(), points @ to_thumbnail[:, :2].T + to_thumbnail[:, 2]))
        _, to_closer = row.crop.around(points[4]).thumbnail(image, SHAPE)
        np.testing.assert_allclose(to_closer @ (*points[4], 1), (29.5, 42.5))
    for levels, points in tiles[1:]:
        assert np.corrcoef(levels, tiles[0][0])[0, 1] > 0.7
        np.testing.assert_allclose(points, tiles[0][1], atol=0.5)
        assert ((points > 0) & (points < SHAPE)).all()


def test_a_box_is_cut_as_it_lies_and_an_empty_image_is_shown_whole(tmp_path):
    empty = gp.Instance(gp.ImageRef(tmp_path), "0", np.empty((0, 2)), (), score=0.0)
    box = replace(empty, box=np.array([[10.0, 10], [20, 30]]), score=0.9)
    rows = review.rank_objects(gp.Labels(gp.Landmarks(()), (box, empty)))
    assert [row.problem for row in rows] == ["nothing found", ""]
    maps = [row.crop.thumbnail(np.zeros((121, 173, 3), np.uint8), SHAPE)[1] for row in rows]
    np.testing.assert_allclose([maps[0] @ (60, 86, 1), maps[1] @ (15, 20, 1)], [(29.5, 42.5)] * 2)


def test_the_grid_of_a_sheared_shape_is_the_sheared_grid():
    mean = np.random.default_rng(0).random((6, 2))
    shear = np.array([[1, 0.3], [0, 1.2]])
    for square, bent in zip(deformation_grid(mean, mean), deformation_grid(mean, mean @ shear), strict=True):
        np.testing.assert_allclose(bent, square @ shear, atol=1e-6)


def test_shapes_that_bend_about_a_straight_mean_are_drawn_at_their_own_size(tmp_path):
    along = np.linspace(-1, 1, 7)
    bent = (50 * np.column_stack([bend * along**2, along]) for bend in np.linspace(-0.5, 0.5, 9))
    worms = (gp.Instance(gp.ImageRef(tmp_path), str(n), points, (Source.HAND,) * 7) for n, points in enumerate(bent))
    figure = review.plot_shape_space(exports.shape_space(gp.Labels(gp.Landmarks(tuple("abcdefg")), tuple(worms))))
    mean, shape = (np.ptp(line.get_xydata()) for line in figure.axes[1].lines)
    assert mean == pytest.approx(shape, rel=0.3)


def test_shape_space_has_a_key_in_which_names_stay_text(sample_labels, tmp_path):
    space = exports.shape_space(sample_labels)
    figure = review.plot_shape_space(space, ["_a", "$b^$"] * 5, components=(0, 2))
    figure.savefig(tmp_path / "shapes.svg")
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["$b^$", "_a"]
    np.testing.assert_array_equal(figure.axes[0].collections[1].get_offsets(), space.scores[::2, [0, 2]])
    with pytest.raises(gp.GaborPartsError, match="too few"):
        review.plot_shape_space(space, components=(0, 30))
