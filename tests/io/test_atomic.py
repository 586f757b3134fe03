import stat

import pytest

from napari_gabor_parts.io.atomic import replacing


def write(path, text, **options):
    with replacing(path, **options) as scratch:
        assert scratch.parent == path.parent
        scratch.write_text(text)


def test_a_link_stays_and_its_file_keeps_its_mode(tmp_path):
    (tmp_path / "shared").mkdir()
    real = tmp_path / "shared/labels.csv"
    real.write_text("old")
    real.chmod(0o660)
    link = tmp_path / "link.csv"
    link.symlink_to("shared/labels.csv")
    for path in (link, real):
        write(path, path.name)
        assert link.is_symlink()
        assert real.read_text() == path.name
        assert stat.S_IMODE(real.stat().st_mode) == 0o660
    assert {path.name for path in tmp_path.rglob("*")} == {"shared", "labels.csv", "link.csv"}


def test_a_missing_folder_is_made_only_on_request(tmp_path):
    path = tmp_path / "renamed/labels.csv"
    with pytest.raises(FileNotFoundError, match="renamed"):
        write(path, "new")
    assert not path.parent.exists()
    write(path, "new", make_folder=True)
    assert path.read_text() == "new"


def test_a_failure_leaves_the_old_file(tmp_path):
    def fail_halfway():
        with replacing(tmp_path / "a") as scratch:
            scratch.write_text("half")
            raise RuntimeError

    write(tmp_path / "a", "old")
    with pytest.raises(RuntimeError):
        fail_halfway()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_error_names_the_file_and_not_its_scratch_copy(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(OSError, match="taken") as raised, replacing(tmp_path / "taken") as scratch:
        scratch.touch()
    assert raised.value.filename == str(tmp_path / "taken")
