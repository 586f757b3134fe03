"""Channels, alpha and scales of the user's own layers."""

import numpy as np
import pytest
import tifffile
from napari.layers import Image
from npe2 import PluginManager

import napari_gabor_parts as gp
from napari_gabor_parts.labels import Scale
from napari_gabor_parts.plugin.canvas.layer_files import layer_of_channel
from napari_gabor_parts.plugin.canvas.plane import LayerPlane, LayerStack
from napari_gabor_parts.settings import TrainSettings

STACK = np.random.default_rng(0).integers(0, 4000, (4, 4, 40, 60), np.uint16)


def test_the_fourth_channel_of_a_microscope_is_not_alpha():
    pixels = np.moveaxis(STACK[0], 0, -1)
    layer = Image(pixels)
    assert layer.rgb
    np.testing.assert_array_equal(LayerPlane.first(layer).pixels(), pixels)
    np.testing.assert_array_equal(LayerPlane.first(layer).levels_for(TrainSettings(channel=3))[0], STACK[0, 3])


def test_the_model_s_channel_is_read_whichever_is_on_view(viewer_model, tmp_path):
    tifffile.imwrite(
        path := tmp_path / "a.ome.tif", STACK, metadata={"axes": "TCYX", "Channel": {"Name": list("abcd")}}
    )
    PluginManager.instance().discover()
    (layer,) = viewer_model.open(path)
    viewer_model.dims.set_point((0, 1), (3, 0))
    plane = LayerPlane.on_view(viewer_model.dims, layer)
    np.testing.assert_array_equal(plane.levels_for(TrainSettings(channel="c"))[0], STACK[3, 2])
    assert LayerStack(plane, tmp_path).catalogue(tmp_path).images == [gp.ImageRef(path, frame) for frame in range(4)]
    layer.data = STACK[::-1]
    assert plane.image is None


@pytest.mark.parametrize(("channel", "chosen"), [(1, 1), ("gfp", 0), (None, 2), (7, 2)])
def test_of_a_layer_for_each_channel_the_model_s_is_chosen(viewer_model, channel, chosen):
    viewer_model.add_image(STACK[1, 0])
    layers = viewer_model.add_image(STACK[0, :3], channel_axis=0, name=["GFP", "bright", "DAPI"])
    assert layer_of_channel(list(viewer_model.layers), layers[-1], channel) is layers[chosen]


def test_a_layer_s_scale_keeps_the_shape_of_its_pixels():
    scale = LayerPlane.first(Image(STACK[0, 0], scale=(500, 250), units="nm")).scale
    assert (scale.per_pixel, scale.unit, scale.aspect) == (pytest.approx(0.25), "um", 2)
    assert LayerPlane.first(Image(STACK[0, 0], scale=(3, 3))).scale == Scale(3)
    assert LayerPlane.first(Image(STACK[0, 0])).scale is None
