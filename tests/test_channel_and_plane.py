"""A model reads the channel and focal plane that it was trained on, wherever it is used."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

import napari_gabor_parts as gp

SHARP = 2


@pytest.fixture(scope="module")
def wells(tmp_path_factory, sample_labels):
    """Labels of six focal stacks. One plane of one channel shows the labelled wing, and all others a decoy."""
    folder, instances = tmp_path_factory.mktemp("wells"), []
    for number, wing in enumerate(sample_labels.instances[:6]):
        pixels = gp.read_image(wing.image)
        stack = np.tile(pixels[::-1, ::-1], (3, 2, 1, 1))
        stack[SHARP, 1] = pixels
        path = folder / f"{number}.ome.tif"
        tifffile.imwrite(path, stack, metadata={"axes": "ZCYX", "Channel": {"Name": ["GFP", "Bright"]}})
        instances.append(replace(wing, image=gp.ImageRef(path, SHARP)))
    return replace(sample_labels, instances=tuple(instances))


@pytest.fixture(scope="module")
def model_file(wells, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "wells.gparts"
    gp.train(replace(wells, instances=wells.instances[:5]), channel="Bright", plane=SHARP).save(path)
    return path


def error(points, well):
    return np.linalg.norm(points[:, -2:] - well.points, axis=1).mean()


@pytest.mark.parametrize(("channel", "plane"), [(1, "max"), ("1", 0), (None, None)])
def test_the_file_keeps_numbers_and_names_apart(model, tmp_path, channel, plane):
    replace(model, settings=replace(model.settings, channel=channel, plane=plane)).save(tmp_path / "a.gparts")
    settings = gp.load_model(tmp_path / "a.gparts").settings
    assert (settings.channel, settings.plane) == (channel, plane)


def test_the_commands_read_as_in_training_and_remark_on_any_other_choice(cli, wells, model_file, tmp_path):
    well, found = wells.instances[5], tmp_path / "found.csv"
    assert "Reading channel Bright" in cli("detect", model_file, well.image.path, "-o", found).err
    assert error(gp.read_labels(found).instances[0].points, well) < 2
    other = cli("detect", model_file, well.image.path, "-o", found, "--channel", "0")
    assert "trained with --channel Bright" in other.err
    assert error(gp.read_labels(found).instances[0].points, well) > 50
    gp.write_labels(replace(wells, instances=(well,)), truth := tmp_path / "truth.csv")
    assert "Found: 1 (0 lost, 0 extra)" in cli("evaluate", model_file, truth, "-o", tmp_path / "a.html").out


def test_scripts_read_as_in_training(wells, model_file):
    well = wells.instances[5]
    (result,) = gp.detect_files(gp.load_model(model_file), well.image.path)
    assert error(result.objects["0"].points, well) < 2
    assert result.image == well.image  # so that crops and napari show the plane that was searched


def test_the_viewer_trains_and_searches_on_the_choice_whatever_is_shown(qapp, wells, model_file):
    from napari.components import ViewerModel

    from napari_gabor_parts import plugin

    viewer, well = ViewerModel(), wells.instances[5]
    gp.write_labels(replace(wells, instances=wells.instances[:5]), well.image.path.with_name("a.labels.csv"))
    editor = plugin.annotate_in_viewer(viewer, well.image.path.parent, assist=False)
    model = plugin.train_in_viewer(viewer, channel="Bright", plane=SHARP)
    assert model.identity == gp.load_model(model_file).identity
    editor.go(gp.ImageRef(well.image.path))
    assert error(plugin.detect_in_viewer(viewer, model, viewer.layers["image"]).objects[0].points, well) < 2
    plugin.review_in_viewer(viewer)
    assert error(editor.project.objects(well.image)[0].points, well) < 2


def test_a_focal_stack_s_objects_are_counted_once_on_whichever_plane_they_are_labelled(qtbot, wells, tmp_path):
    from napari.components import ViewerModel

    from napari_gabor_parts import plugin

    moved = [
        replace(well, image=gp.ImageRef(Path(shutil.copy(well.image.path, tmp_path)), 0)) for well in wells.instances
    ]
    gp.write_labels(replace(wells, instances=tuple(moved[:5])), tmp_path / "a.labels.csv")
    viewer = ViewerModel()
    editor = plugin.annotate_in_viewer(viewer, tmp_path)
    plugin.train_in_viewer(viewer, channel=1, plane=SHARP)
    editor.go(moved[5].image)
    qtbot.waitUntil(lambda: bool(editor.objects), timeout=180_000)
    plugin.review_in_viewer(viewer)
    assert [found.image.frame for found in editor.project.results().instances] == [0] * 5 + [SHARP]


def test_a_grey_model_says_when_it_averages_channels_but_not_colours(cli, model, wells, tmp_path):
    model.save(grey := tmp_path / "grey.gparts")
    stack = wells.instances[5].image.path
    colour = tmp_path / "colour.tif"
    tifffile.imwrite(colour, np.dstack([gp.read_image(stack, channel=1, plane=SHARP)] * 3), photometric="rgb")

    def is_noted(*arguments):
        return "mean of each file's channels" in cli("detect", grey, *arguments, "-o", tmp_path / "found.csv").err

    assert is_noted(stack, "--plane", SHARP)
    assert not is_noted(stack, "--plane", SHARP, "--channel", "Bright")
    assert not is_noted(colour)
