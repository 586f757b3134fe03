from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

import napari_gabor_parts as gp
from napari_gabor_parts.evaluation import cross_validate
from napari_gabor_parts.labels import Source
from napari_gabor_parts.samples.synthetic import draw_specimen


@pytest.fixture(scope="module")
def held_out(unseen_path):
    return gp.read_labels(unseen_path)


@pytest.fixture
def far(held_out, tmp_path):
    """The labels of a wing at 0.3 times the usual size, in pixels of 10 micrometres."""
    image, points = draw_specimen(100, scale=0.3, shape=(120, 160))
    tifffile.imwrite(path := tmp_path / "far.tif", image, ome=True, metadata={"PhysicalSizeX": 10.0})
    return replace(held_out, instances=(replace(held_out.instances[0], image=gp.ImageRef(path), points=points),))


def test_a_model_is_measured_by_its_own_detections(model, held_out, unseen):
    expected = [np.linalg.norm(model.detect(image)[0].points - points, axis=1) for image, points in unseen]
    np.testing.assert_allclose(gp.evaluate(model, held_out).errors_px, expected, atol=1e-3)


def test_images_that_the_model_was_trained_on_are_left_out_and_counted(model, held_out, sample_labels):
    seen = replace(sample_labels, instances=sample_labels.instances[:2])
    result = gp.evaluate(model, replace(seen, instances=(*seen.instances, held_out.instances[0])))
    assert (len(result.truths), result.images, result.trained_on) == (1, 1, tuple(seen.by_image()))
    assert "Left out: 2 images that the model was trained on" in result.summary()
    with pytest.raises(gp.GaborPartsError, match="trained on all 2"):
        gp.evaluate(model, seen)


def test_settings_reach_the_search(model, held_out):
    assert gp.evaluate(model, held_out, region=(0, 0, 20, 20)).lost.all()


def test_a_stated_pixel_size_sets_the_zoom_as_in_detection(model, far, tmp_path):
    calibrated = replace(model, pixel_size=3.0)
    result = gp.evaluate(calibrated, far, best_of=1)
    (detected,) = gp.detect_files(calibrated, tmp_path)
    np.testing.assert_allclose(result.found_points[0], detected.objects["0"].points, atol=1e-3)
    assert np.median(result.candidate_errors) < 0.05


def test_best_of_n_and_the_learning_curve(model, held_out, sample_labels, tmp_path):
    training = replace(sample_labels, instances=sample_labels.instances[:6])
    result = gp.evaluate(model, held_out, best_of=4, training=training, report=tmp_path / "report.html")
    assert (result.hypothesis_errors.shape, result.candidate_errors.shape) == ((4, 5), (4, 5, 12))
    assert result.hypothesis_errors[-1].max() < 0.25
    assert np.median(result.candidate_errors[-1]) < 0.1
    assert list(result.learning_curve) == [3, 5, 6]
    assert result.learning_curve[6].mean_error == pytest.approx(gp.evaluate(gp.train(training), held_out).mean_error)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(title in page for title in ("Best of N hypotheses", "Best of N candidates", "Training images"))


def test_the_command_takes_a_zoom(cli, model_path, far, tmp_path):
    gp.write_labels(far, tmp_path / "far.csv")
    run = cli("evaluate", model_path, tmp_path / "far.csv", "-o", tmp_path / "report.html", "--zoom", 0.3)
    assert "Found: 1 (0 lost" in run.out


def write_focal_stack(path, sharp_planes, wings):
    """The wings side by side in three planes, each blurred by its distance from its own."""
    planes = [
        np.hstack([gaussian_filter(wing, abs(plane - sharp)) for sharp, wing in zip(sharp_planes, wings, strict=True)])
        for plane in range(3)
    ]
    tifffile.imwrite(path, np.stack(planes), ome=True, metadata={"axes": "ZYX"})


def test_a_focal_stack_is_searched_once_as_in_detection(model, held_out, unseen, tmp_path):
    (left, _), (right, _), *_ = unseen
    write_focal_stack(stack := tmp_path / "stack.tif", (0, 2), (left, right))
    first, second, *_ = held_out.instances
    truths = (
        replace(first, image=gp.ImageRef(stack, 0)),
        replace(second, image=gp.ImageRef(stack, 2), points=second.points + np.array([0, left.shape[1]])),
    )
    labels = replace(held_out, instances=truths)
    result = gp.evaluate(model, labels, best_of=2, report=tmp_path / "report.html")
    assert (result.images, result.lost.sum(), len(result.extra)) == (1, 0, 0)
    assert result.hypothesis_errors.shape == (2, 2)
    gp.detect_to_file(model, stack, tmp_path / "found.csv")
    detected = gp.evaluate(gp.read_labels(tmp_path / "found.csv"), labels)
    np.testing.assert_allclose(result.errors_px, detected.errors_px, atol=0.01)


def test_a_focal_stack_is_left_out_if_any_plane_was_trained_on(model, sample_labels, tmp_path):
    seen = sample_labels.instances[0]
    write_focal_stack(stack := tmp_path / "stack.tif", (0,), (gp.read_image(seen.image),))
    with pytest.raises(gp.GaborPartsError, match="trained on all 1"):
        gp.evaluate(model, replace(sample_labels, instances=(replace(seen, image=gp.ImageRef(stack, 1)),)))


def test_plain_pages_stay_separate_images(model, held_out, unseen, tmp_path):
    pages = np.stack([image for image, _ in unseen[:3]])
    tifffile.imwrite(stack := tmp_path / "pages.tif", pages, photometric="minisblack")
    truths = (replace(specimen, image=gp.ImageRef(stack, at)) for at, specimen in enumerate(held_out.instances[:2]))
    labels = replace(held_out, instances=tuple(truths))
    gp.detect_to_file(model, stack, tmp_path / "found.csv")
    for predictor in (model, gp.read_labels(tmp_path / "found.csv")):
        result = gp.evaluate(predictor, labels)
        assert (result.images, result.lost.sum(), len(result.extra)) == (2, 0, 0)


def test_cross_validation_keeps_a_stack_together_and_needs_no_object_in_an_empty_image(
    model, held_out, unseen, tmp_path
):
    write_focal_stack(stack := tmp_path / "stack.tif", (0, 2), (unseen[0][0], unseen[1][0]))
    tifffile.imwrite(blank := tmp_path / "blank.tif", np.zeros((50, 50), np.uint8))
    first, second, *singles = held_out.instances
    truths = (
        replace(first, image=gp.ImageRef(blank), points=first.points * np.nan),
        replace(first, image=gp.ImageRef(stack, 0)),
        replace(second, image=gp.ImageRef(stack, 2), points=second.points + np.array([0, unseen[0][0].shape[1]])),
        *singles[:2],
    )
    trained_on = []
    result = cross_validate(replace(held_out, instances=truths), lambda kept: trained_on.append(kept) or model)
    assert (result.images, result.errors.shape, result.lost.sum(), len(result.extra)) == (4, (4, 12), 0, 0)
    assert [sum(specimen.image.path == stack for specimen in kept.instances) for kept in trained_on] == [0, 2, 2]


def test_a_fold_may_lack_the_pair_of_landmarks_and_the_column_to_group_by(model, held_out):
    odd, *others = held_out.instances[:3]
    points = odd.points.copy()
    points[0] = np.nan
    truths = (replace(odd, points=points), *(replace(specimen, columns={"sex": "f"}) for specimen in others))
    pair = held_out.landmarks.names[:2]
    result = cross_validate(replace(held_out, instances=truths), lambda _: model, normalise=pair, group_by="sex")
    known = [np.linalg.norm(specimen.points[0] - specimen.points[1]) for specimen in others]
    np.testing.assert_allclose(result.lengths, [np.median(known), *known])
    assert (result.normalise, result.group_by) == (pair, ("sex",))


def test_cross_validation_trains_on_accepted_objects_and_is_not_judged_by_them(model, held_out):
    accepted = [replace(truth, sources=(Source.ACCEPTED,) * 12) for truth in held_out.instances[3:]]
    labels = replace(held_out, instances=(*held_out.instances[:3], *accepted))
    trained_on = []
    result = cross_validate(labels, lambda kept: trained_on.append(len(kept.instances)) or model)
    assert (len(result.truths), result.accepted, trained_on) == (3, 2, [4, 4, 4])
