from pathlib import Path

import numpy as np
import pytest
from specimens import NO_LANDMARKS, labelled, overlap, paint_cell, small_wing, train_labelled

import napari_gabor_parts as gp
from napari_gabor_parts.labels import ImageRef, Instance, Labels, Landmarks


def box_of(points):
    return np.array([points.min(axis=0) - 8, points.max(axis=0) + 8])


@pytest.mark.parametrize(("box_parts", "mixed"), [("auto", False), ("auto", True), ("grid", False)])
def test_boxes_alone_train_a_model(box_parts, mixed, tmp_path):
    def wing(seed):
        return small_wing(seed, mirrored=mixed and seed % 3 == 0)

    wings = {ImageRef(Path(f"{seed}.png")): wing(seed) for seed in range(9)}
    boxes = tuple(Instance(ref, "0", np.empty((0, 2)), (), box_of(points)) for ref, (_, points) in wings.items())
    gp.train(Labels(Landmarks(()), boxes), load=lambda ref: wings[ref][0], box_parts=box_parts).save(tmp_path / "model")
    model = gp.load_model(tmp_path / "model")
    assert not model.components[0].pose_prior.isotropic
    assert (len(model.likelihood_maps(wing(0)[0]).parts) == 9) == (box_parts == "grid")
    for seed in range(100, 106):
        image, points = wing(seed)
        (found,) = model.detect(image)
        assert found.points.shape == (0, 2)
        assert found.pose.mirrored == (mixed and seed % 3 == 0)
        assert overlap(found.box, box_of(points)) > 0.7
        assert overlap(model.follow(np.roll(image, 5, axis=1), found).box, box_of(points + np.array([0, 5]))) > 0.7
    assert model.detect(small_wing(0, centre=(-999, -999))[0]) == []


def draw_cells(seed):
    rng = np.random.default_rng(seed)
    image = rng.normal(160, 4, (200, 200))
    centres = 40 + 60 * np.array(list(np.ndindex(3, 3))) + rng.uniform(-8, 8, (9, 2))
    return image, [paint_cell(image, centre, rng.uniform(13, 17)) for centre in centres]


def test_cells_in_one_image_are_learnt_as_alike_at_every_angle():
    image, boxes = draw_cells(0)
    cells = [labelled("dish", box=box, number=str(at)) for at, box in enumerate(boxes)]
    model = train_labelled({"dish": image}, NO_LANDMARKS, cells)
    assert model.components[0].pose_prior.isotropic
    image, boxes = draw_cells(1)
    found = model.detect(image)
    assert len(found) == len(boxes)
    assert min(max(overlap(each.box, box) for each in found) for box in boxes) > 0.75
