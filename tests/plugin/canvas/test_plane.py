import dask.array
import numpy as np
import pytest
from napari.layers import Image, Points, Shapes

from napari_gabor_parts.errors import ImageError, LabelsError
from napari_gabor_parts.plugin.canvas import layer_data
from napari_gabor_parts.plugin.canvas.conversion import labels_from_layer
from napari_gabor_parts.plugin.canvas.plane import LayerPlane

CUBE = np.random.default_rng(0).random((4, 5, 40, 60))


def test_the_plane_on_view_is_found_among_layers_of_other_scales(viewer_model):
    viewer_model.add_image(np.zeros((50, 9, 9)), scale=(0.1, 1, 1))
    layer = viewer_model.add_image(dask.array.from_array(CUBE), scale=(1, 0.7, 2, 2), translate=(0, 0.2, 5, 5))
    viewer_model.dims.set_point((0, 1), (2, 0.2 + 3 * 0.7))
    plane = LayerPlane.on_view(viewer_model.dims, layer)
    np.testing.assert_array_equal(plane.pixels(), CUBE[2, 3])
    np.testing.assert_array_equal(plane.levels()[0][3:9, 4:7], CUBE[2, 3, 3:9, 4:7])


def test_rolled_axes_and_a_channel_axis(viewer_model):
    layer = viewer_model.add_image(CUBE)
    viewer_model.dims.set_point((0, 2), (1, 7))
    together = LayerPlane.on_view(viewer_model.dims, layer, channel_axis=1)
    np.testing.assert_array_equal(together.pixels(), np.moveaxis(CUBE[1], 0, -1))
    viewer_model.dims.order = (0, 2, 1, 3)
    np.testing.assert_array_equal(LayerPlane.on_view(viewer_model.dims, layer).pixels(), CUBE[1, :, 7])


def test_alpha_is_dropped_and_a_colour_can_be_chosen(viewer_model):
    rgba = np.stack([*CUBE[:3, 0], np.ones((40, 60))], axis=-1)
    layer = viewer_model.add_image(rgba, rgb=True)
    np.testing.assert_array_equal(LayerPlane.first(layer).pixels(), rgba[..., :3])
    np.testing.assert_array_equal(LayerPlane.on_view(viewer_model.dims, layer, 1).pixels(), rgba[..., 1])
    with pytest.raises(ImageError, match="channel"):
        LayerPlane.on_view(viewer_model.dims, layer, 3)


def test_a_pyramid_gives_its_finest_level_and_its_pixel_size():
    plane = LayerPlane.first(Image([CUBE[0, 0], CUBE[0, 0, ::2, ::2]], scale=(250, 250), units="nm"))
    np.testing.assert_array_equal(plane.pixels(), CUBE[0, 0])
    assert [level.shape for level in plane.levels()] == [(40, 60), (20, 30)]
    assert plane.pixel_size == pytest.approx(0.25)


@pytest.mark.parametrize("parts", [(), (3,)])
def test_a_map_lies_on_its_image_under_any_transform(parts):
    affine = np.array([[1, 0, 0, 0], [0, 1, 0.2, 3], [0, 0, 1.5, -4], [0, 0, 0, 1]])
    image = Image(CUBE[0], scale=(2, 3, 0.5), translate=(1, 7, -9), rotate=30, shear=(0, 0, 0.3), affine=affine)
    plane = LayerPlane.first(image).at({0: 2})
    data, options, _ = layer_data.likelihood_image(np.ones((*parts, 8, 9)), 4.0, (1.5, 2.5), plane)
    corner = Image(data, **options).data_to_world((*[1] * len(parts), 0, 5, 6))
    np.testing.assert_allclose(corner[-3:], image.data_to_world((2, 21.5, 26.5)))


def test_ellipses_lie_at_the_90_percent_distance():
    covariance = np.array([[4.0, 1.5], [1.5, 1.0]])
    offsets = layer_data.ellipse_outlines(np.array([[7.0, 9.0]]), covariance[None])[0] - (7, 9)
    squared = np.einsum("ni,ij,nj->n", offsets, np.linalg.inv(covariance), offsets)
    np.testing.assert_allclose(1 - np.exp(-squared / 2), 0.9, atol=1e-4)


def test_points_come_over_from_a_layer_with_another_transform_and_unit():
    """napari 8353 and 2288."""
    image = Image(CUBE[0], scale=(0.1, 2, 2), translate=(0, 10, 20), units=("s", "um", "um"))
    world = np.array([[0.1 * 3, 10 + 2 * 7, 20 + 2 * 9], [0.1 * 3, 10, 20]]) * (1, 1000, 1000)
    points = Points(world / (1, 4, 4), scale=(1, 4, 4), units=("s", "nm", "nm"))
    labels, read = labels_from_layer(points, image)
    (instance,) = labels.instances
    np.testing.assert_allclose(instance.points, [[7, 9], [0, 0]], atol=1e-9)
    np.testing.assert_array_equal(read(instance.image), CUBE[0, 3])


def test_unnamed_points_must_come_in_equal_numbers():
    with pytest.raises(LabelsError, match="same number"):
        labels_from_layer(Points([[0, 1, 1], [0, 2, 2], [1, 1, 1]]), Image(CUBE[0]))


def test_rectangles_become_boxes_and_other_shapes_are_refused():
    image = Image(CUBE[0, 0], scale=(2, 2))
    corners = [[4, 6], [4, 30], [20, 30], [20, 6]]
    labels, _ = labels_from_layer(Shapes([corners], shape_type="rectangle"), image)
    np.testing.assert_allclose(labels.instances[0].box, [[2, 3], [10, 15]])
    with pytest.raises(LabelsError, match="polygon"):
        labels_from_layer(Shapes([corners], shape_type="polygon"), image)
