from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from specimens import draw_face, draw_seed, small_wing, train_on

import napari_gabor_parts as gp
from napari_gabor_parts.labels import Source


def misplaced(draw, how):
    def specimen(seed):
        image, points = draw(seed)
        changed = {
            "flipped": points * (-1, 1) + (len(image) - 1, 0),
            "another image's": draw(seed + 1)[1],
            "scaled": 0.7 * points,
            "x and y swapped": points[:, ::-1],
        }
        return image, changed[how]

    return specimen


@pytest.mark.parametrize("how", ["flipped", "another image's", "scaled", "x and y swapped"])
def test_labels_that_do_not_lie_on_their_images_get_a_warning(how):
    report = train_on(misplaced(small_wing, how), 6, shape="rigid").report
    (warning,) = report.warnings
    assert "may not lie on these images" in warning
    assert report.suspects[0].image in warning


def blurred(seed):
    image, points = small_wing(seed)
    return ndimage.gaussian_filter(image, 3) + np.random.default_rng(seed).normal(0, 6, image.shape), points


def tiny(seed):
    return small_wing(seed, scale=0.12, shape=(48, 64))


@pytest.mark.parametrize("draw", [small_wing, draw_face, draw_seed, blurred, tiny])
def test_sound_labels_get_none_even_on_a_poor_image(draw):
    assert train_on(draw, 5, shape="rigid").report.warnings == ()


def test_only_points_that_a_person_placed_give_the_errors(model, sample_labels, tmp_path):
    sources = (Source.ACCEPTED, Source.CORRECTED, *[Source.HAND] * 10)
    instances = tuple(replace(instance, sources=sources) for instance in sample_labels.instances)
    gp.train(replace(sample_labels, instances=instances)).save(tmp_path / "model.gparts")
    errors = gp.load_model(tmp_path / "model.gparts").report.errors_px
    np.testing.assert_allclose(errors, [np.nan, *model.report.errors_px[1:]], rtol=1e-5)
