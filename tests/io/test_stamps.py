import os
import shutil

from napari_gabor_parts.io.stamps import Stamp, portable_stamp, renewed


def test_a_folder_s_stamp_changes_with_any_file_in_it(tmp_path):
    (tmp_path / "0").mkdir()
    (tmp_path / "0/chunk").write_text("a")
    before = Stamp.of(tmp_path)
    assert Stamp.of(tmp_path) == before
    (tmp_path / "0/chunk").write_text("ab")
    assert Stamp.of(tmp_path) != before


def test_a_portable_stamp_follows_the_content_and_not_the_date(tmp_path):
    original = tmp_path / "a.png"
    original.write_text("a")
    stamp = portable_stamp(original)
    copy = shutil.copy(original, tmp_path / "b.png")
    os.utime(copy, (1e9, 1e9))
    assert renewed(copy, stamp).digest == stamp.digest
    copy.write_text("b")
    os.utime(copy, (1e9, 1e9))
    assert renewed(copy, stamp) is None
