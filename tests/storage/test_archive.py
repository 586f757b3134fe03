import hashlib
import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import napari_gabor_parts as gp
from napari_gabor_parts.errors import ModelError
from napari_gabor_parts.storage import archive
from napari_gabor_parts.storage.schema import VERSION

MEAN = "model/components/0/fitter/constellation/shapes/mean.npy"


@pytest.fixture(scope="module")
def members(model_path):
    with zipfile.ZipFile(model_path) as file:
        return {name: file.read(name) for name in file.namelist()}


@pytest.fixture
def load_with(members, tmp_path):
    """Load the model with some members replaced, or left out where None. A new checksum lets them reach the parser."""

    def load(changes, *, new_checksum=True, compression=zipfile.ZIP_STORED):
        kept = {name: content for name, content in sorted((members | changes).items()) if content is not None}
        if new_checksum:
            del kept["sha256.txt"]
            kept["sha256.txt"] = hashlib.sha256(b"".join(kept.values())).hexdigest()
        with zipfile.ZipFile(tmp_path / "changed.gparts", "w", compression) as file:
            for name, content in kept.items():
                file.writestr(name, content)
        return gp.load_model(tmp_path / "changed.gparts")

    return load


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_a_model_is_json_and_plain_arrays_and_saves_to_the_same_bytes(members, model_path, tmp_path):
    assert json.loads(members["model.json"])["version"] == VERSION
    arrays = [np.load(io.BytesIO(content)) for name, content in members.items() if name.endswith(".npy")]
    assert len(arrays) == len(members) - 2
    assert {array.dtype.kind for array in arrays} <= set("biufc")
    gp.load_model(model_path).save(tmp_path / "again.gparts")
    assert (tmp_path / "again.gparts").read_bytes() == model_path.read_bytes()


def test_a_failed_save_keeps_the_old_file(model, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left")

    (path := tmp_path / "wings.gparts").write_text("old")
    monkeypatch.setattr(zipfile.ZipFile, "writestr", full_disk)
    with pytest.raises((OSError, ModelError), match="No space left"):
        model.save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_model_that_was_zipped_again_still_loads(load_with, model):
    assert load_with({"model/": b""}, new_checksum=False, compression=zipfile.ZIP_DEFLATED).identity == model.identity


@pytest.mark.parametrize("name", ["missing.gparts", "."])
def test_what_is_no_file_is_named(name, tmp_path):
    with pytest.raises(ModelError, match=f"Cannot read the model .*{tmp_path.name}"):
        gp.load_model(tmp_path / name)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_cut_off_file_is_named(share, model_path, tmp_path):
    content = model_path.read_bytes()
    (tmp_path / "cut.gparts").write_bytes(content[: int(share * len(content))])
    with pytest.raises(ModelError, match=r"cut\.gparts .* cut off"):
        gp.load_model(tmp_path / "cut.gparts")


def test_a_newer_model_asks_for_an_update(load_with):
    with pytest.raises(ModelError, match="Update napari-gabor-parts"):
        load_with({"model.json": json.dumps({"format": archive.FORMAT, "version": VERSION + 1}).encode()})


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_JSON_BYTES"])
def test_an_oversized_model_is_refused_unread(limit, model_path, monkeypatch):
    monkeypatch.setattr(archive, limit, 1000)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(ModelError, match=r"unpacks to .* 1,000"):
        gp.load_model(model_path)


DAMAGE = {
    "no index": {"model.json": None},
    "another program's index": {"model.json": b'{"format": "other"}'},
    "deep nesting": {"model.json": b"[" * 100_000},
    "a lost array": {MEAN: None},
    "a pickle": {MEAN: npy(np.array([{}]))},
    "a header that claims terabytes": {
        MEAN: npy(np.zeros((1, 1))).replace(b"(1, 1), }" + b" " * 12, b"(9999999, 9999999), }")
    },
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_model_is_refused(damage, load_with):
    with pytest.raises(ModelError, match="damaged"):
        load_with(DAMAGE[damage])


def test_an_edited_model_is_refused(load_with, model):
    assert load_with({}).identity == model.identity
    with pytest.raises(ModelError, match="changed since it was saved"):
        load_with({MEAN: npy(np.zeros((5, 2)))}, new_checksum=False)


def test_a_flipped_bit_is_refused_or_changes_nothing(model, model_path, tmp_path):
    rng = np.random.default_rng(0)
    content = np.fromfile(model_path, np.uint8)
    # The zip's directory is at the end.
    for at in [*rng.integers(len(content), size=20), *rng.integers(-3000, 0, 80)]:
        damaged = content.copy()
        damaged[at] ^= 1 << int(rng.integers(8))
        damaged.tofile(tmp_path / "damaged.gparts")
        with suppress(ModelError):
            assert gp.load_model(tmp_path / "damaged.gparts").identity == model.identity


def test_a_mutated_index_never_crashes_the_parser(members, load_with):
    rng = np.random.default_rng(0)
    lines = members["model.json"].decode().splitlines()
    refused = 0
    values = ["null", "-1", "1e999", '"text"', "[]", "{}"]
    for at in rng.choice([at for at, line in enumerate(lines) if ": " in line and line.endswith(",")], 100):
        edited = [*lines[:at], f"{lines[at].split(': ')[0]}: {rng.choice(values)},", *lines[at + 1 :]]
        try:
            load_with({"model.json": "\n".join(edited).encode()})
        except ModelError:
            refused += 1
    assert refused > 40


def records(tree):
    """Every record in a tree of JSON."""
    if isinstance(tree, dict):
        yield tree
    for item in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from records(item)


def test_a_missing_or_an_unknown_field_in_any_record_is_an_error(members, load_with):
    index = json.loads(members["model.json"])
    kinds = {tuple(record): record for record in records(index["model"])}
    assert len(kinds) > 20
    for names, record in kinds.items():
        record["surprise"] = 1
        with pytest.raises(ModelError, match="surprise"):
            load_with({"model.json": json.dumps(index).encode()})
        del record["surprise"]
        value = record.pop(names[-1])
        with pytest.raises(ModelError, match=names[-1]):
            load_with({"model.json": json.dumps(index).encode()})
        record[names[-1]] = value


@pytest.mark.parametrize("array", [np.zeros(3), np.zeros((12, 2), int)], ids=["one dimension", "integers"])
def test_an_array_of_another_kind_is_an_error(array, load_with):
    with pytest.raises(ModelError, match=r"shapes\.mean"):
        load_with({MEAN: npy(array)})
