import struct
import sys

import numpy as np
import pytest

from napari_gabor_parts.errors import ImageError
from napari_gabor_parts.io.images import image_info, list_images, open_image, read_image, series_of
from napari_gabor_parts.labels import ImageRef

TZCYX = np.random.default_rng(0).integers(0, 4096, (2, 3, 2, 20, 30), dtype=np.uint16)


def assert_holds_the_stack(path, frames, aspect=2):
    info = image_info(path)
    assert list_images(path.parent) == [path]
    assert (info.shape, info.frames, info.channels, info.planes) == ((20, 30), frames, 2, 3)
    assert (info.pixel_size, info.pixel_aspect) == pytest.approx((0.5, aspect))
    later = ImageRef(path, 1)
    np.testing.assert_array_equal(read_image(later), np.moveaxis(TZCYX[1, 1], 0, -1), strict=True)
    np.testing.assert_array_equal(read_image(later, channel=1, plane="max"), TZCYX[1, :, 1].max(axis=0))


def test_czi_gives_each_scene_with_its_axes_and_calibration(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    path = tmp_path / "a.czi"
    with czi.create_czi(str(path)) as file:
        for scene in range(2):
            for index in np.ndindex(TZCYX.shape[:3]):
                plane = dict(zip("TZC", index, strict=True))
                file.write(TZCYX[index][..., None] + scene, (100 * scene - 7, 5), plane, scene=scene)
        file.write_metadata(channel_names={0: "DAPI", 1: "GFP"}, scale_x=0.5e-6, scale_y=1e-6)
    assert_holds_the_stack(path, frames=4)
    np.testing.assert_array_equal(read_image(ImageRef(path, 2), channel="GFP", plane=0), TZCYX[0, 0, 1] + 1)
    with open_image(path) as file:
        assert series_of(file) == [(range(2), "film"), (range(2, 4), "film")]
        np.testing.assert_array_equal(file.stacks[0].levels[0][0, 0, 0, 3:17:4, 5::3, 0], TZCYX[0, 0, 0, 3:17:4, 5::3])


def test_czi_colours_come_red_first(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        file.write(np.full((4, 5, 3), (10, 20, 30), np.uint8))
    assert read_image(tmp_path / "a.czi")[0, 0].tolist() == [30, 20, 10]


def write_lif(path):
    """A header in XML, then one block of memory."""
    time, depth, channel, row, col = TZCYX.strides
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="12" NameOfMeasuredQuantity="" Min="0" Max="4095"'
        f' Unit="" LUTName="Gray" IsLUTInverted="0" BytesInc="{number * channel}" BitInc="0"/>'
        for number in range(2)
    )
    axes = [(1, 30, 0.5e-6, col), (2, 20, 1e-6, row), (3, 3, 2e-6, depth), (4, 2, 60, time)]
    dimensions = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{count}" Origin="0" Length="{step * (count - 1)}"'
        f' Unit="{"s" if number == 4 else "m"}" BytesInc="{stride}" BitInc="0"/>'
        for number, count, step, stride in axes
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Children><Element Name="well"><Data><Image>'
        f"<ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription>"
        f'</Image></Data><Memory Size="{TZCYX.nbytes}" MemoryBlockID="block"/></Element></Children></Element>'
        "</LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 24, 0x2A, TZCYX.nbytes, 0x2A, 5) + "block".encode("utf-16-le")
    path.write_bytes(header + block + TZCYX.astype("<u2").tobytes())


def test_lif_gives_its_axes_calibration_and_times(tmp_path):
    pytest.importorskip("liffile")
    write_lif(path := tmp_path / "a.lif")
    assert_holds_the_stack(path, frames=2)
    assert image_info(path).interval == 60
    path.write_bytes(path.read_bytes()[:-4000])
    with pytest.raises(ImageError, match=r"a\.lif"):
        read_image(ImageRef(path, 1), plane=2)


def nd2_record(name, value):
    """A named value in ND2's binary tree, with the number that stands for its type."""
    if isinstance(value, dict):
        inside = b"".join(nd2_record(*item) for item in value.items())
        length = 2 * len(name) + 16 + len(inside)
        kind = 11
        content = struct.pack("<IQ", len(value), length) + inside + bytes(8 * len(value))
    elif isinstance(value, str):
        kind = 8
        content = f"{value}\0".encode("utf-16-le")
    else:
        kind, layout = {bool: (1, "?"), int: (3, "<I"), float: (6, "<d")}[type(value)]
        content = struct.pack(layout, value)
    return bytes([kind, len(name) + 1]) + f"{name}\0".encode("utf-16-le") + content


def write_nd2(path, pages_written=6):
    """Named chunks, and then a map of them."""

    def chunk(name, data, name_length=4072):
        return struct.pack("<IIQ", 0x0ABECEDA, name_length, len(data)) + name.encode().ljust(name_length, b"\0") + data

    sizes = {"uiWidth": 30, "uiHeight": 20, "uiWidthBytes": 120, "uiComp": 2, "uiSequenceCount": pages_written}
    planes = {name: {"sDescription": name, "pFluorescentProbe": {"m_sName": name}} for name in ("DAPI", "GFP")}
    channels = {"uiCount": 2, "sPlaneNew": planes}
    depth = {"eType": 4, "uLoopPars": {"uiCount": 3, "dZStep": 2.0}}
    time = {"uiCount": 2, "dStart": 0.0, "dPeriod": 60e3, "dDuration": 0.0}
    picture = {"bCalibrated": True, "dCalibration": 0.5, "sPicturePlanes": channels}
    chunks = {
        "ImageAttributesLV!": nd2_record("SLxImageAttributes", sizes | {"uiBpcInMemory": 16, "uiBpcSignificant": 12}),
        "ImageMetadataSeqLV|0!": nd2_record("SLxPictureMetadata", picture),
        "ImageMetadataLV!": nd2_record("SLxExperiment", {"eType": 1, "uLoopPars": time, "ppNextLevelEx": {"": depth}}),
        "CustomData|AcqTimesCache!": np.array([1e3, 2e3, 3e3, 62e3, 63e3, 64e3]).tobytes(),
    }
    for number, page in enumerate(np.moveaxis(TZCYX, 2, -1).reshape(6, -1)[:pages_written]):
        chunks[f"ImageDataSeq|{number}!"] = bytes(8) + page.tobytes()
    content = chunk("ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32)
    places = b""
    for name, data in chunks.items():
        places += name.encode() + struct.pack("<QQ", len(content), len(data))
        content += chunk(name, data)
    ending = b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(content))
    path.write_bytes(content + chunk("ND2 FILEMAP SIGNATURE NAME 0001!", places + ending, 32))


def test_nd2_gives_its_axes_calibration_and_times(tmp_path):
    pytest.importorskip("nd2")
    write_nd2(path := tmp_path / "a.nd2")
    assert_holds_the_stack(path, frames=2, aspect=1)
    assert (image_info(path).interval, image_info(path).channel_names) == (61, ("DAPI", "GFP"))
    write_nd2(path, pages_written=4)
    with pytest.raises(ImageError, match="stopped before this frame"):
        read_image(ImageRef(path, 1))


def test_a_missing_reader_is_named_with_its_extra(tmp_path, monkeypatch):
    write_lif(tmp_path / "a.lif")
    monkeypatch.setitem(sys.modules, "liffile", None)
    monkeypatch.delitem(sys.modules, "napari_gabor_parts.io.images.vendors.lif", raising=False)
    with pytest.raises(ImageError, match="'microscopy' extra, or: pip install liffile"):
        read_image(tmp_path / "a.lif")
