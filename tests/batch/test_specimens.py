from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import tifffile

import napari_gabor_parts as gp
from napari_gabor_parts.labels import Scale, Source
from napari_gabor_parts.samples.synthetic import draw_slide


def test_each_specimen_keeps_its_name_and_columns_even_if_labelled_with_other_landmarks(model, tmp_path):
    image, points = draw_slide(0, (1, 3))
    tifffile.imwrite(path := tmp_path / "a.tif", image)
    labelled = [
        gp.Instance(gp.ImageRef(path), name, points[at, ::-2], (Source.HAND,) * 6, columns={"notes": f"=wing {at}"})
        for at, name in ((2, "torn"), (0, "7"))
    ]
    labels = gp.Labels(gp.Landmarks(model.landmarks.names[::-2]), tuple(labelled))
    gp.detect_to_file(model, path, tmp_path / "found.csv", labels=labels)
    found = sorted(gp.read_labels(tmp_path / "found.csv").instances, key=lambda detection: detection.points[0, 1])
    assert [prediction.columns for prediction in found] == [{"notes": "=wing 0"}, {}, {"notes": "=wing 2"}]
    assert [prediction.name == "torn" for prediction in found] == [False, False, True]


def test_labels_reach_their_images_through_a_link_and_a_note_says_if_they_reach_none(model, unseen_path, tmp_path):
    labels = gp.read_labels(unseen_path)
    labels = replace(labels, instances=(replace(labels.instances[0], name="first"),))
    (tmp_path / "link").symlink_to(unseen_path.parent)
    for image, name, notes in (("synthetic_100.png", "first", 0), ("synthetic_101.png", "0", 1)):
        summary = gp.detect_to_file(model, tmp_path / "link" / image, tmp_path / "found.csv", labels=labels)
        assert (gp.read_labels(tmp_path / "found.csv").instances[0].name, len(summary.notes)) == (name, notes)


def test_the_command_reads_its_labels_as_the_others_do(cli, model_path, unseen_path, tmp_path):
    (tmp_path / "known.csv").write_text("image,instance,landmark,x,y\nsynthetic_100.png,first,humeral,150,150\n")
    options = ("--labels", tmp_path / "known.csv", "--images", unseen_path.parent, "--y-axis", "down")
    assert cli("detect", model_path, unseen_path.parent, "-o", tmp_path / "found.csv", *options).code == 0
    assert gp.read_labels(tmp_path / "found.csv").instances[0].name == "first"


def test_a_table_gives_each_image_its_scale_and_the_others_are_counted(cli, model_path, unseen_path, tmp_path):
    (tmp_path / "scales.csv").write_text("image,units_per_pixel,unit\nsynthetic_101.png,0.02,mm\nsynthetic_102.png,,\n")
    command = ("detect", model_path, unseen_path.parent, "-o", tmp_path / "found.csv")
    assert "4 of 5 images have no scale" in cli(*command, "--scale-table", tmp_path / "scales.csv").err
    found = gp.read_labels(tmp_path / "found.csv")
    assert [found.scale_of(specimen) for specimen in found.instances] == [None, Scale(0.02, "mm"), None, None, None]


def test_oblong_pixels_reach_the_results(model, unseen, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", unseen[0][0], ome=True, metadata={"PhysicalSizeX": 2, "PhysicalSizeY": 3})
    gp.detect_to_file(model, tmp_path, tmp_path / "found.csv")
    found = gp.read_labels(tmp_path / "found.csv")
    assert found.scale_of(found.instances[0]) == Scale(2, "um", aspect=1.5)


def test_a_films_ruler_is_read_once_for_all_its_frames(model, unseen, tmp_path):
    rulers = Mock(**{"read.return_value.scale": Scale(0.1, "mm")})
    model = replace(model, rulers=rulers)
    tifffile.imwrite(tmp_path / "a.tif", np.array([unseen[0][0]] * 5), metadata={"axes": "TYX"})
    assert [result.scale for result in gp.detect_files(model, tmp_path)] == [Scale(0.1, "mm")] * 5
    rulers.read.assert_called_once()
