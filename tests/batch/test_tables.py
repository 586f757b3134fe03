import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import napari_gabor_parts as gp
from napari_gabor_parts.batch import Result
from napari_gabor_parts.batch.tables import frame_table, frame_tables
from napari_gabor_parts.io.formats import deeplabcut
from napari_gabor_parts.io.provenance import Manifest


@pytest.fixture
def wings(model, unseen):
    specimen, other = (model.detect(image)[0] for image, _ in unseen[:2])
    return specimen, replace(other, inferred=np.arange(len(other.points)) == 3)


@pytest.mark.parametrize("names", [["", "0", "", "1"], ["0", "10", "", "21"]], ids=["alone", "several"])
def test_a_streamed_frame_table_equals_one_written_whole(model, wings, names, tmp_path):
    results = [
        Result(gp.ImageRef(tmp_path / "clip.mp4", 2 * number), dict(zip(present, wings, strict=False)))
        for number, present in enumerate(names)
    ]
    with frame_table(tmp_path / "streamed.dlc.csv", Manifest(tmp_path, "detect"), model.landmarks.names) as add:
        for result in results:
            add(result)
    instances = [
        detection.as_instance(result.image, name) for result in results for name, detection in result.objects.items()
    ]
    gp.write_labels(gp.Labels(model.landmarks, tuple(instances)), tmp_path / "whole.dlc.csv")
    assert (tmp_path / "streamed.dlc.csv").read_bytes() == (tmp_path / "whole.dlc.csv").read_bytes()


def test_a_frame_table_holds_no_frames(model, wings, tmp_path):
    def peak(frames):
        tracemalloc.start()
        with frame_table(tmp_path / "clip.dlc.csv", Manifest(tmp_path, "detect"), model.landmarks.names) as add:
            for number in range(frames):
                add(Result(gp.ImageRef(tmp_path / "clip.mp4", number), {"0": wings[0]}))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(2000) < 1.5 * peak(200)


def test_a_frame_table_of_too_many_identities_is_left_out_with_the_last_run_s(model, unseen, tmp_path, monkeypatch):
    monkeypatch.setattr(deeplabcut, "MAX_CELLS", 10)
    found = model.detect(unseen[0][0])[0]
    path = tmp_path / "clip.dlc.csv"
    for identities, is_written in [(2, True), (40, False)]:
        notes = []
        with frame_tables(lambda film: path, Manifest(tmp_path, "detect"), model.landmarks.names, notes) as add:
            for frame in range(identities):
                add(Result(gp.ImageRef(tmp_path / "clip.mp4", frame), {f"fly{frame}": found}))
        assert (path.exists(), len(notes)) == (is_written, not is_written)
