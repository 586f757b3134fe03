import multiprocessing
import shutil
import threading

import numpy as np
import pytest
import tifffile
from ome_zarr_files import write_plate
from results import error_px

import napari_gabor_parts as gp
from napari_gabor_parts.batch import job, tasks, workers
from napari_gabor_parts.errors import ImageError, SettingsError


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("options", [{"workers": 1}, {"workers": 2}, {"workers": 2, "processes": True}])
def test_any_workers_give_what_a_loop_gives(model, unseen, unseen_path, options, monkeypatch):
    monkeypatch.setattr(workers, "IMAGES_WORTH_PROCESSES", 3)
    steps = []
    results = list(gp.detect_files(model, unseen_path.parent, progress=lambda *step: steps.append(step), **options))
    assert [result.image.path.name for result in results] == [f"synthetic_{n}.png" for n in range(100, 105)]
    for result, (image, _) in zip(results, unseen, strict=True):
        np.testing.assert_allclose(result.objects["0"].points, model.detect(image)[0].points, atol=1e-3)
    assert steps[-1] == ("Searching", 5, 5)
    assert not multiprocessing.active_children()


def test_a_job_of_many_bundles_keeps_its_order_and_resumes(model, unseen_path, tmp_path, monkeypatch):
    def search():
        results = gp.detect_files(model, unseen_path.parent, workers=2, resume=tmp_path / "new/kept")
        return [(result.image.path.name, vars(result.objects["0"])) for result in results]

    monkeypatch.setattr(workers, "_BUNDLES_FOR_EACH_CORE", 1)
    fresh = search()
    assert [name for name, _ in fresh] == [f"synthetic_{n}.png" for n in range(100, 105)]
    monkeypatch.delattr(job.Job, "run")
    np.testing.assert_equal(search(), fresh)


def test_a_fault_in_a_worker_reaches_the_caller(model, unseen_path, monkeypatch):
    monkeypatch.setattr(tasks, "open_image", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        list(gp.detect_files(model, unseen_path.parent))


def test_an_image_named_twice_is_searched_once(model, unseen_path):
    image = unseen_path.with_name("synthetic_102.png")
    assert len(list(gp.detect_files(model, [image, unseen_path.parent, image]))) == 5


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("processes", [False, True])
def test_a_bad_file_is_a_result_and_the_rest_go_on(model, unseen_path, tmp_path, processes, monkeypatch):
    monkeypatch.setattr(workers, "IMAGES_WORTH_PROCESSES", 3)
    shutil.copy(unseen_path.with_name("synthetic_100.png"), tmp_path / "c.png")
    (tmp_path / "a.tif").write_bytes(b"II*\0")
    (tmp_path / "b.png").symlink_to(tmp_path / "gone.png")
    cut, gone, sound = gp.detect_files(model, tmp_path, workers=2, processes=processes)
    assert "a.tif" in cut.error
    assert "No such file" in gone.error
    assert (sound.error, list(sound.objects)) == (None, ["0"])


def test_closing_the_generator_leaves_no_thread(model, unseen_path):
    before = set(threading.enumerate())
    results = gp.detect_files(model, unseen_path.parent, workers=2)
    next(results)
    results.close()
    assert set(threading.enumerate()) <= before


def test_every_field_of_a_plate_is_searched_in_the_chosen_channel(model, unseen, tmp_path):
    fields = dict(zip(["A/1/0", "A/1/1", "B/2/0"], unseen, strict=False))
    write_plate(tmp_path / "p.zarr", {name: np.stack([0 * image, image]) for name, (image, _) in fields.items()})
    results = gp.detect_files(model, tmp_path / "p.zarr", channel="Brightfield")
    for result, (name, (_, points)) in zip(results, fields.items(), strict=True):
        assert (result.image, result.pixel_size) == (gp.ImageRef(tmp_path / "p.zarr" / name), 0.5)
        assert error_px(result.objects["0"], points) < 2
    assert not any(result.objects for result in gp.detect_files(model, tmp_path, channel=0))


def test_chosen_frames_of_a_stack_keep_their_numbers(model, unseen, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([image for image, _ in unseen]))
    results = list(gp.detect_files(model, tmp_path, frames=slice(1, None, 2)))
    assert [result.image.frame for result in results] == [1, 3]
    for result in results:
        (found,) = result.objects.values()
        assert error_px(found, unseen[result.image.frame][1]) < 2
    (beyond,) = gp.detect_files(model, tmp_path, frames=slice(9, 12))
    assert "none of the chosen frames: it has 5" in beyond.error


@pytest.mark.parametrize(
    "options", [{"workers": 0}, {"pixel_size": -1}, {"search_every": 0}, {"frames": slice(0, 9, 0)}, {"zoom": 0}]
)
def test_bad_options_are_refused_at_once(model, unseen_path, options):
    with pytest.raises(SettingsError, match=next(iter(options))):
        gp.detect_files(model, unseen_path.parent, **options)


def test_a_missing_or_empty_folder_is_refused_at_once(model, tmp_path):
    with pytest.raises(ImageError, match="no image or folder"):
        gp.detect_files(model, tmp_path / "gone")
    with pytest.raises(ImageError, match="There are no PNG"):
        gp.detect_files(model, tmp_path)
