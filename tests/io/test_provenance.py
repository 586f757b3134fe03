import shutil

import pytest
from label_examples import blank, instance, labels_of

from napari_gabor_parts import read_labels, write_labels
from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.provenance import growing, is_replaceable
from napari_gabor_parts.labels import Source

ROWS = "image,landmark,x,y\r\na.png,eye,1,2\r\n"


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
    with growing(path) as file:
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
        with growing(tmp_path / "found.csv") as file:
            file.write(ROWS)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
            file.write(ROWS * 100)

    try:
        with pytest.raises(OSError, match="too large"):
            fill()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert is_replaceable(tmp_path / "found.csv")
