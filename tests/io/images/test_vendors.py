import importlib.util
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


def czi_segment(name, content):
    return struct.pack("<16sqq", name, len(content), len(content)) + content


def write_czi(path, tiles, xml="", stamps=None):
    """A header, the tiles, their list, the metadata and any times. A tile is its pixels and its start on each axis."""
    pixel_types = {("uint8", 1): 0, ("uint16", 1): 1, ("uint8", 3): 3}
    content = bytes(544)
    entries = []
    for pixels, starts in tiles:
        pixels = np.atleast_3d(pixels)
        starts = {"X": 0, "Y": 0, "C": 0} | starts
        zoom = starts.pop("zoom", 1)
        kind = pixel_types[pixels.dtype.name, pixels.shape[2]]
        entry = struct.pack("<2siqii6xi", b"DV", kind, len(content), 0, 0, len(starts))
        for axis, start in starts.items():
            stored = dict(zip("YX", pixels.shape, strict=False)).get(axis, 1)
            entry += struct.pack("<4siifi", axis.encode(), start, stored * zoom ** (axis in "XY"), 0, stored)
        entries.append(entry)
        head = struct.pack("<iiq", 0, 0, pixels.nbytes) + entry
        content += czi_segment(b"ZISRAWSUBBLOCK", head.ljust(256, b"\0") + pixels.tobytes())
    directory_at = len(content)
    content += czi_segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    metadata_at = len(content)
    document = f"<ImageDocument><Metadata>{xml}</Metadata></ImageDocument>".encode()
    content += czi_segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(document)) + document)
    attachments_at = 0
    if stamps:
        entry = struct.pack("<2s10xqi16x8s80s", b"A1", len(content), 0, b"CZTIMS", b"TimeStamps")
        data = struct.pack(f"<ii{len(stamps)}d", 8 + 8 * len(stamps), len(stamps), *stamps)
        content += czi_segment(b"ZISRAWATTACH", struct.pack("<i12x", len(data)) + entry + bytes(112) + data)
        attachments_at = len(content)
        content += czi_segment(b"ZISRAWATTDIR", struct.pack("<i252x", 1) + entry)
    header = struct.pack("<ii40xiqqiq", 1, 0, 0, directory_at, metadata_at, 0, attachments_at)
    path.write_bytes(czi_segment(b"ZISRAWFILE", header.ljust(512, b"\0")) + content[544:])


def czi_dimensions(xml):
    return f"<Information><Image><Dimensions>{xml}</Dimensions></Image></Information>"


@pytest.fixture
def czi(tmp_path):
    pytest.importorskip("czifile")
    return tmp_path / "a.czi"


def test_czi_gives_each_scene_with_its_axes_and_calibration(czi):
    tiles = [
        (TZCYX[tuple(index)] + scene, dict(zip("TZC", index, strict=True), S=scene, X=100 * scene - 7, Y=5))
        for scene, *index in np.ndindex(2, *TZCYX.shape[:3])
    ]
    scale = '<Distance Id="X"><Value>5e-7</Value></Distance><Distance Id="Y"><Value>1e-6</Value></Distance>'
    channels = czi_dimensions('<Channels><Channel Name="DAPI"/><Channel Name="GFP"/></Channels>')
    write_czi(czi, tiles, f"<Scaling><Items>{scale}</Items></Scaling>{channels}")
    assert_holds_the_stack(czi, frames=4)
    np.testing.assert_array_equal(read_image(ImageRef(czi, 2), channel="GFP", plane=0), TZCYX[0, 0, 1] + 1)
    with open_image(czi) as file:
        assert series_of(file) == [(range(2), "film"), (range(2, 4), "film")]


def test_czi_tiles_are_put_together_without_their_pyramid(czi):
    whole = TZCYX[0, 0, 0]
    covered = np.pad(whole[:, :12], [(0, 0), (0, 5)])
    reduced = (whole[::2, ::2], {"M": 2, "zoom": 2})
    write_czi(czi, [(whole[:, 12:], {"X": 12, "M": 1}), (covered, {"M": 0}), reduced])
    np.testing.assert_array_equal(read_image(czi), whole, strict=True)
    with open_image(czi) as file:
        np.testing.assert_array_equal(file.stacks[0].levels[0][3:17:4, 5::3, 0], whole[3:17:4, 5::3])


def test_czi_scenes_keep_their_own_depth_and_a_missing_plane_is_not_black(czi):
    tiles = [
        (np.full((4, 5), 100 + plane, np.uint8), {"S": scene, "T": time, "Z": plane})
        for scene, depth in enumerate((7, 2))
        for time, plane in np.ndindex(2, depth)
    ]
    write_czi(czi, tiles[:-1])
    assert [read_image(ImageRef(czi, frame)).mean() for frame in range(3)] == [103, 103, 101]
    with pytest.raises(ImageError, match="never recorded"):
        read_image(ImageRef(czi, 3))


def test_czi_channels_keep_their_own_pixel_types_and_colours_come_red_first(czi):
    deep = TZCYX[0, 0, 0]
    write_czi(czi, [(np.full((*deep.shape, 3), (10, 20, 30), np.uint8), {}), (deep, {"C": 1})])
    np.testing.assert_array_equal(read_image(czi, channel=1), deep, strict=True)
    assert read_image(czi, channel=0)[0, 0].tolist() == [30, 20, 10]
    assert read_image(czi)[0, 0].tolist() == [30, 20, 10, *[deep[0, 0]] * 3]


@pytest.mark.parametrize(
    ("positions", "stamps", "expected"),
    [
        ("<Interval><Increment>2</Increment></Interval>", None, [0, 2, 4]),
        ("<List><Offsets>1 3.5 7</Offsets></List>", None, [0, 2.5, 6]),
        ("<Interval><Increment>2</Increment></Interval>", [100, 102.5, 105], [0, 2.5, 5]),
        ("", None, [None] * 3),
    ],
)
def test_czi_gives_the_times_that_were_recorded(czi, positions, stamps, expected):
    tiles = [(TZCYX[0, 0, 0], {"T": time}) for time in range(3)]
    write_czi(czi, tiles, czi_dimensions(f"<T><Positions>{positions}</Positions></T>"), stamps)
    with open_image(czi) as file:
        assert [file.frame(number).time for number in range(3)] == expected


if importlib.util.find_spec("pylibCZIrw"):  # Zeiss's own writer, which has no wheel for some platforms

    @pytest.mark.parametrize("compression", ["uncompressed:", "zstd0:", "zstd1:", "zstd1:PreProcess=HiLoByteUnpack"])
    @pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
    @pytest.mark.parametrize("samples", [1, 3])
    def test_czi_is_read_as_zeiss_writes_it(czi, compression, dtype, samples):
        from pylibCZIrw.czi import create_czi

        blue_first = np.dstack(TZCYX[0, :samples, 0]).astype(dtype)
        with create_czi(str(czi), compression_options=compression) as file:
            file.write(blue_first, (-7, 5))
        np.testing.assert_array_equal(read_image(czi), blue_first[..., ::-1].squeeze(), strict=True)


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
    image = {"bCalibrated": True, "dCalibration": 0.5, "sPicturePlanes": channels}
    chunks = {
        "ImageAttributesLV!": nd2_record("SLxImageAttributes", sizes | {"uiBpcInMemory": 16, "uiBpcSignificant": 12}),
        "ImageMetadataSeqLV|0!": nd2_record("SLxPictureMetadata", image),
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
    monkeypatch.delitem(sys.modules, "napari_gabor_parts.io.images.lif", raising=False)
    with pytest.raises(ImageError, match="'microscopy' extra, or: pip install liffile"):
        read_image(tmp_path / "a.lif")
