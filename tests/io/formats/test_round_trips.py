"""What is written reads back, and what is damaged is read or refused, but never crashes."""

import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from label_examples import assert_points, blank, instance, labels_of, points_of, wings

from napari_gabor_parts.errors import GaborPartsError
from napari_gabor_parts.io.formats import WRITABLE
from napari_gabor_parts.io.formats.target import Holds
from napari_gabor_parts.io.label_files import import_labels, write_labels
from napari_gabor_parts.labels import Source

ODD = ["01", "1", "NA", "=1+1", "'=2", "-", "a,b", 'q"q', "x;y", "左", "é <&>", "x", "x_y", "#", "A", "a", "single"]
IMAGES = ["a.png", "ü 1.PNG", "=1.png", "sub/a.png", "FISH_SCALE_ID.png", "1,5;2.png", "a&b.png"]
STACK = "stack.tif"
TOLERANCE = {"dlib": 0.5, "roi": 1e-3, "csv": 0}
quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)

names = st.sampled_from(ODD) | st.text(st.characters(categories="LNPS"), min_size=1, max_size=6)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for name in IMAGES:
        blank(folder / name)
    tifffile.imwrite(folder / STACK, np.zeros((5, 100, 160), np.uint8), imagej=True, metadata={"axes": "TYX"})
    return folder


@st.composite
def any_labels(draw, folder):
    landmarks = draw(st.lists(names, min_size=12, max_size=15, unique=True))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    instances = []
    for image in draw(st.lists(st.sampled_from([STACK, *IMAGES]), min_size=1, max_size=3, unique=True)):
        frame = 3 if image == STACK else None
        for name in draw(st.lists(names, min_size=1, max_size=2, unique=True)):
            points = rng.uniform(-20, 2000, (len(landmarks), 2))
            points[rng.permutation(len(points))[: rng.integers(5)]] = np.nan
            sources = tuple(map(Source, rng.choice(["hand", "accepted", "corrected"], len(points))))
            instances.append(replace(instance(folder / image, points, name, frame=frame), sources=sources))
    return labels_of(landmarks, *instances)


@pytest.mark.parametrize("format", WRITABLE)
@quick
@given(data=st.data())
def test_every_writable_format_gives_back_what_it_holds(folder, format, data):
    labels = data.draw(any_labels(folder))
    if format == "sleap":
        pytest.importorskip("sleap_io")
    write_labels(labels, folder / "out.dat", format=format, overwrite=True)
    read = import_labels(folder / "out.dat", y_axis="up").labels
    if format == "dlc":  # its columns fix one order of animals for all images
        labels, read = (
            replace(side, instances=sorted(side.instances, key=lambda i: np.nansum(i.points)))
            for side in (labels, read)
        )

    assert_points(read, points_of(labels), TOLERANCE.get(format, 1e-5))
    holds = WRITABLE[format].holds
    if Holds.LANDMARK_NAMES in holds:
        assert read.landmarks.names == labels.landmarks.names
    for before, after in zip(labels.instances, read.instances, strict=True):
        assert after.image == before.image
        if Holds.WHO_PLACED_EACH_POINT in holds:
            assert [after.sources[i] for i in after.placed] == [before.sources[i] for i in before.placed]
        if format in ("csv", "coco", "dlib", "roi"):
            assert after.name == before.name


READ_ONLY = {
    "pts": "version: 1\nn_points: 2\n{\n1 2\n3.5 4\n}\n",
    "curves": "LM=1\n1 2\nCURVES=1\nPOINTS=2\n3 4\n5 6\nIMAGE=a.png\nID=0\nSCALE=0.5\n",
    "napari": "index,axis-0,axis-1,axis-2,name\n0,0,2,3,eye\n1,0,4,5,fin\n",
    "results": " ,Label,X,Y,Slice\n1,a.png,2,3,1\n2,a.png,4,5,1\n",
    "xy": "1 2\n3.5 4\n",
    "yolo": "0 0.5 0.5 0.4 0.4 0.4 0.4 2 0.6 0.5 1\n",
    "sleap-csv": "track,frame_idx,instance.score,eye.x,eye.y,eye.score\nann,0,0.9,1,2,0.8\n",
    "stereomorph": "<shapes type=list>\n<landmarks.pixel type=matrix>\neye\t1\t2\n</landmarks.pixel>\n"
    "<curves.control type=list>\n<rim type=matrix>\n1\t2\n3\t4\n5\t2\n</rim>\n</curves.control>\n</shapes>\n",
    "cvat": '<annotations><image name="a.png" width="160" height="100"><skeleton label="fly"><points label="eye" '
    'points="1,2"/></skeleton><polygon label="rim" points="1,2;3,4;5,2"/></image></annotations>',
    "label-studio": '[{"data": {"image": "a.png"}, "annotations": [{"result": [{"type": "keypointlabels", '
    '"original_width": 160, "original_height": 100, "value": {"x": 10, "y": 20, "keypointlabels": ["eye"]}}]}]}]',
    "voc": "<annotation><filename>a.png</filename><object><bndbox><xmin>1</xmin><ymin>2</ymin>"
    "<xmax>3</xmax><ymax>4</ymax></bndbox></object></annotation>",
    "labelme": json.dumps(
        {
            "imagePath": "a.png",
            "shapes": [
                {"label": "eye", "points": [[1, 2]], "shape_type": "point", "group_id": 1},
                {"label": "fish", "points": [[1, 2], [3, 4]], "shape_type": "rectangle"},
            ],
        }
    ),
}
PIECES = [b"", b"\n", b",", b"-", b'"', b"\0", b"\xff", b"1e999", b"nan", b"9" * 30, b"null", b"[]", b"=", b"\xc2\xb2"]


@pytest.mark.parametrize("kind", [*sorted(WRITABLE.keys() - {"sleap", "mlmorph", "morphoj"}), "one.roi", *READ_ONLY])
def test_a_mutated_file_is_read_or_refused(tmp_path, kind):
    labels = wings(tmp_path)
    path = tmp_path / (kind if "." in kind else "a.dat")
    if kind in READ_ONLY:
        path.write_text(READ_ONLY[kind])
    else:
        labels = replace(labels, instances=labels.instances[: 1 if kind == "one.roi" else None])
        write_labels(labels, path, format=kind.removeprefix("one."))
    assert import_labels(path, y_axis="up").labels.instances

    sound = path.read_bytes()
    rng = np.random.default_rng(0)
    for _ in range(60):
        data = bytearray(sound)
        for at in rng.integers(len(sound), size=rng.integers(1, 4)):
            data[at : at + rng.choice([0, 1, 1, 4, 30])] = PIECES[rng.integers(len(PIECES))]
        path.write_bytes(data)
        with suppress(GaborPartsError):
            assert not np.isinf(points_of(import_labels(path, y_axis="up").labels)).any()
