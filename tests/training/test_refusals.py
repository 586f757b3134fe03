"""Labels and images that cannot be trained on get a message that names the cause."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from specimens import small_wing

import napari_gabor_parts as gp
from napari_gabor_parts.errors import ImageError, LabelsError
from napari_gabor_parts.labels import ImageRef, Source

IMAGES, POINTS = map(np.array, zip(*map(small_wing, range(4)), strict=True))
LINE = np.linspace((90, 60), (100, 200), 5)


def changed(where, value):
    points = POINTS.copy()
    points[where] = value
    return points


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (None, {}, "together with their points"),
        (POINTS[:3], {}, "4 images but 3 sets"),
        ([*POINTS[:3], POINTS[3, :5]], {}, r"image 3 have shape \(5, 2\)"),
        (POINTS, {"names": ["a", "b"]}, r"not \(2, 2\)"),
        (POINTS[:, :2], {"names": ["tip", "tip"]}, "tip"),
        (POINTS[:, :1], {}, "at least 2 landmarks"),
        (np.tile(POINTS, (1, 100, 1)), {}, "1200 landmarks"),
        (changed(np.s_[1:], np.nan), {}, "only image 0 has"),
        (changed(np.s_[:, 4], np.nan), {}, "No object with 2 or more points has 'L05'"),
        (changed(np.add.outer(range(4), range(12)) % 2 == 0, np.nan), {}, "landmarks"),
        (changed(2, 50), {}, "image 2 lie on one spot"),
        (changed(2, POINTS[2] + 999), {}, "image 2 .* outside the image of 256 x 192"),
        (POINTS / 256, {}, "must be in pixels"),
        (POINTS[:, :2], {"transform": "affinity"}, "needs 3 landmarks"),
        (POINTS[:, :3], {"transform": "projective"}, "needs 4 landmarks"),
        ([LINE] * 4, {"transform": "affinity"}, "collinear"),
        ([[*LINE, (40, 100)]] * 4, {"transform": "projective"}, "collinear"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_points(points, options, message):
    with pytest.raises(LabelsError, match=message):
        gp.train(IMAGES, points, **options)


@pytest.mark.parametrize("image", [IMAGES[0, 0], IMAGES[:3], IMAGES[0] * 1j], ids=["a line", "a stack", "complex"])
def test_a_bad_image_is_named(image):
    with pytest.raises(ImageError, match="image 3: An image must"):
        gp.train([*IMAGES[:3], image], POINTS)


def test_a_missing_file_is_named(sample_labels, tmp_path):
    *rest, last = sample_labels.instances
    with pytest.raises(ImageError, match=r"gone\.png"):
        gp.train(replace(sample_labels, instances=(*rest, replace(last, image=ImageRef(tmp_path / "gone.png")))))


def test_predictions_alone_point_to_the_option(sample_labels):
    predicted = [replace(each, sources=(Source.PREDICTED,) * 12, score=0.9) for each in sample_labels.instances]
    with pytest.raises(LabelsError, match="use_predicted"):
        gp.train(replace(sample_labels, instances=tuple(predicted)))


def test_progress_can_cancel_at_every_stage():
    stages = set()
    gp.train(IMAGES, POINTS, progress=lambda stage, *_: stages.add(stage))
    assert len(stages) >= 3
    for last in stages:

        def cancel(stage, done, total, last=last):
            if stage == last:
                raise InterruptedError(stage)

        threads = threading.active_count()
        with pytest.raises(InterruptedError, match=last):
            gp.train(IMAGES, POINTS, progress=cancel)
        assert threading.active_count() == threads


def test_blank_images_are_refused():
    with pytest.raises(ImageError, match="blank"):
        gp.train(np.full_like(IMAGES, 7), POINTS)
