"""What to tell someone who offers a workbook, an archive or another binary file as labels."""

from pathlib import Path

HDF5 = b"\x89HDF"

_WORKBOOK = "it is a spreadsheet workbook. Save the sheet of labels as CSV ('CSV UTF-8' in Excel), and give that."
_BY_SIGNATURE = {
    b"\xd0\xcf\x11\xe0": _WORKBOOK,
    b"PK\3\4": "it is a zip archive with no ImageJ ROIs in it. Unpack it, and give the labels inside.",
    b"\x1f\x8b": "it is compressed with gzip, as R's .rds files are. Unpack it, or save the labels as CSV.",
    b"\x80": "it is a Python pickle, which can run code and is never opened. Save the labels as CSV.",
    b"\x93NUMPY": "it is a NumPy array, which names no images. Save the labels as CSV.",
    b"MATLAB": "it is a MATLAB file. Save the labels as CSV.",
}
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def describe_binary(path: Path, start: bytes) -> str | None:
    """What the file is and what to do about it, from its first bytes. None if it is text in any encoding."""
    if start.startswith(HDF5):
        return _describe_hdf5(path, start)
    if start.startswith(b"PK\3\4") and (b"xl/" in start or b"opendocument.spreadsheet" in start):
        return _WORKBOOK
    if known := [text for signature, text in _BY_SIGNATURE.items() if start.startswith(signature)]:
        return known[0]
    if b"\0\0" in start and not start.startswith(_UTF_16_MARKS):
        return "it is a binary file, in none of the formats that can be read."
    return None


def _describe_hdf5(path: Path, start: bytes) -> str:
    if b"pandas" not in start and "DLC" not in path.name and not path.name.startswith("CollectedData"):
        return "it is an HDF5 file, but not one of SLEAP's. Export the labels as CSV."
    table = path.with_suffix(".csv")
    advice = f"Give {table.name}, which is beside it." if table.exists() else f"Have DeepLabCut save {table.name}."
    return f"DeepLabCut's HDF5 files hold pickles, which can run code and are never opened. {advice}"
