import tracemalloc

import numpy as np
import pytest
import tifffile

import napari_gabor_parts as gp
from napari_gabor_parts.batch import Result
from napari_gabor_parts.batch.overlays import overlay_video
from napari_gabor_parts.batch.tasks import FileReader
from napari_gabor_parts.errors import GaborPartsError
from napari_gabor_parts.io.provenance import Manifest

av = pytest.importorskip("av")


def decoded(path):
    with av.open(path) as container:
        return container.streams.video[0].average_rate, [f.to_ndarray(format="rgb24") for f in container.decode()]


def write_video(path, frames, rate=25):
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate, width=frames[0].shape[1], height=frames[0].shape[0])
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
        container.mux(stream.encode())
    return path


@pytest.fixture
def film(unseen, tmp_path):
    """Of odd height and width, with the wing moving 6 px a frame."""
    (tmp_path / "films").mkdir()
    frames = [np.roll(unseen[0][0], 6 * step, axis=1)[:-1, :-1] for step in range(4)]
    tifffile.imwrite(tmp_path / "films/a.tif", np.array(frames), metadata={"axes": "TYX"}, photometric="minisblack")
    return tmp_path / "films/a.tif"


def test_every_frame_shows_its_own_landmarks_and_the_video_is_no_input(model, film, unseen, tmp_path):
    video = film.with_name("check.mp4")
    for _ in range(2):
        assert gp.detect_to_file(model, film.parent, tmp_path / "found.csv", overlays=video).images == 4
    rate, frames = decoded(video)
    assert (rate, len(frames), frames[0].shape[:2]) == (10, 4, unseen[0][0].shape)
    for step, frame in enumerate(frames):
        rows, cols = np.round(unseen[0][1]).astype(int).T
        assert (np.ptp(frame[rows, cols + 6 * step], axis=1) > 60).all()


def test_it_takes_one_film_and_replaces_no_other(model, film, unseen_path, tmp_path):
    with pytest.raises(GaborPartsError, match="one readable film"):
        gp.detect_to_file(model, unseen_path.parent, tmp_path / "found.csv", overlays=tmp_path / "check.mp4")
    video = write_video(tmp_path / "raw.mp4", [np.zeros((32, 32), np.uint8)] * 3)
    with pytest.raises(GaborPartsError, match="is the input"):
        gp.detect_to_file(model, video, tmp_path / "found.csv", overlays=video, overwrite=True)
    with pytest.raises(GaborPartsError, match="`overwrite`"):
        gp.detect_to_file(model, film, tmp_path / "found.csv", overlays=video)
    assert not list(tmp_path.glob("found.*"))


def test_a_video_keeps_its_rate_and_its_failed_frames_and_is_never_held(model, tmp_path):
    count = 150
    film = write_video(tmp_path / "raw.mp4", [np.full((240, 320), 200, np.uint8)] * count, rate=30)
    tracemalloc.start()
    with overlay_video(tmp_path / "out.mp4", Manifest(tmp_path, "detect"), film, FileReader(), model.landmarks) as add:
        for number in range(count):
            add(Result(gp.ImageRef(film, number), error="corrupt" if number == 0 else None))
        held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 40 * 240 * 320
    rate, frames = decoded(tmp_path / "out.mp4")
    assert (rate, [frame[100:].mean() > 100 for frame in frames]) == (30, [False] + [True] * (count - 1))
