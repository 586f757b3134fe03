import hashlib
import shutil

import pytest
from label_examples import blank, instance, labels_of

from napari_gabor_parts import read_labels, write_labels
from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.provenance import MANIFEST, SAVED, Manifest, growing
from napari_gabor_parts.labels import Source

ROWS = "image,landmark,x,y\r\na.png,eye,1,2\r\n"


def is_replaceable(path, writer=SAVED):
    return Manifest(path.parent, writer).may_replace(path)


@pytest.fixture
def found(tmp_path):
    return instance(blank(tmp_path / "a.png"), [[11, 22], [33, 44]], source=Source.PREDICTED, score=0.9)


@pytest.mark.parametrize("name", ["a.csv", "a.dlc.csv", "a.tps", "a.json", "a.xml", "a.wide.csv"])
def test_predictions_are_replaced_until_someone_moves_a_point(tmp_path, found, name):
    path = tmp_path / name
    write_labels(labels_of("ab", found), path)
    write_labels(labels_of("ab", found), path)
    path.write_bytes(path.read_bytes().replace(b"22", b"23"))
    with pytest.raises(LabelsError, match="placed by hand"):
        write_labels(labels_of("ab", found), path)


def test_one_prediction_does_not_make_hand_labels_replaceable(tmp_path, found):
    write_labels(labels_of("ab", found, instance(tmp_path / "b.png", [[1, 2], [3, 4]])), tmp_path / "a.dlc.csv")
    assert not is_replaceable(tmp_path / "a.dlc.csv")


def test_predictions_from_elsewhere_are_not_replaced(tmp_path, found):
    write_labels(labels_of("ab", found), tmp_path / "a.csv")
    assert not is_replaceable(shutil.copy(tmp_path / "a.csv", tmp_path / "b.csv"))


def test_a_growing_file_is_replaceable_at_any_time_and_readable_only_at_the_end(tmp_path, found):
    path = tmp_path / "found.csv"
    with growing(path, Manifest(tmp_path, "detect")) as file:
        file.write(ROWS)
        assert is_replaceable(path)
        with pytest.raises(LabelsError, match="did not finish"):
            read_labels(path)
    assert path.read_bytes() == ROWS.encode()
    assert is_replaceable(path)


def test_a_full_disk_leaves_a_growing_file_replaceable(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill():
        with growing(tmp_path / "found.csv", Manifest(tmp_path, "detect")) as file:
            file.write(ROWS)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
            file.write(ROWS * 100)

    try:
        with pytest.raises(OSError, match="too large"):
            fill()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert is_replaceable(tmp_path / "found.csv")


def test_an_unfinished_file_that_was_edited_is_kept(tmp_path):
    path = tmp_path / "found.csv"
    with growing(path, Manifest(tmp_path, "detect")) as file:
        file.write(ROWS)
        (tmp_path / "edited.csv").write_bytes(path.read_bytes().replace(b"eye,1", b"eye,7"))
    assert not is_replaceable(tmp_path / "edited.csv", "detect")


def test_a_command_replaces_only_its_own_files(tmp_path):
    path = tmp_path / "a b%é.csv"
    path.write_text(ROWS)
    Manifest(tmp_path, "ruler").sign(path)
    assert [is_replaceable(path, writer) for writer in ("ruler", "detect", SAVED)] == [True, False, True]


def test_runs_share_one_manifest_that_stays_small(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    first, second = (Manifest(tmp_path, "detect") for _ in paths)
    for path in paths:
        path.write_text(ROWS)
    first.sign(paths[0])
    for _ in range(300):
        second.sign(paths[1])
    assert all(is_replaceable(path, "detect") for path in paths)
    assert {path.name for path in tmp_path.iterdir()} == {MANIFEST, "a.csv", "b.csv"}
    assert len((tmp_path / MANIFEST).read_text().splitlines()) < 110


@pytest.mark.parametrize("content", [b"", b"\xff\x00 a\n\n", b"0 detect a.csv"])
def test_a_damaged_manifest_keeps_every_file(tmp_path, content):
    (tmp_path / "a.csv").write_text(ROWS)
    (tmp_path / MANIFEST).write_bytes(content)
    assert not is_replaceable(tmp_path / "a.csv", "detect")


@pytest.mark.parametrize(("earlier", "writers"), [("", {SAVED, "export"}), ("0\n", {SAVED, "export", "detect"})])
def test_what_version_0_2_saved_is_not_taken_for_a_search_s_own(tmp_path, earlier, writers):
    path = tmp_path / "a.csv"
    path.write_bytes(ROWS.encode())
    (tmp_path / ".a.csv.sha256").write_text(f"{earlier}{hashlib.sha256(ROWS.encode()).hexdigest()}\n")
    assert {writer for writer in (SAVED, "export", "detect", "convert") if is_replaceable(path, writer)} == writers
    path.write_text("edited")
    assert not is_replaceable(path)
    Manifest(tmp_path, "detect").sign(path)
    assert {path.name for path in tmp_path.iterdir()} == {MANIFEST, "a.csv"}


def test_the_crops_of_an_export_of_version_0_2_pass_into_the_manifest(tmp_path):
    crop = tmp_path / "crops/000001_a.tif"
    crop.parent.mkdir()
    crop.write_bytes(b"II")
    (tmp_path / ".pictures.sha256").write_text(f"{hashlib.sha256(b'II').hexdigest()}  crops/000001_a.tif\n")
    Manifest(tmp_path, "detect").sign(tmp_path / "a.csv", "0")
    assert Manifest(tmp_path, "export").owns(crop)
    assert not (tmp_path / ".pictures.sha256").exists()


def test_convert_replaces_the_untouched_results_of_a_search(tmp_path):
    path = tmp_path / "found.csv"
    path.write_text(ROWS)
    Manifest(tmp_path, "detect").sign(path)
    assert [is_replaceable(path, writer) for writer in ("convert", "merge", "ruler")] == [True, True, False]
