"""What a file and its images prove is used, in every format that can show it."""

import io
import json
import zipfile

import numpy as np
import pytest
from label_examples import HEIGHT, NAN, WIDTH, assert_points, blank, imported, instance, labels_of
from PIL import Image, ImageOps

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.label_files import import_labels, write_labels
from napari_gabor_parts.labels import ImageRef

DLC = "bodyparts,a,a,b,b\ncoords,x,y,x,y\n"


def coco(keypoints, **size):
    annotation = {"image_id": 1, "keypoints": keypoints}
    return json.dumps({"images": [{"id": 1, "file_name": "a.png", **size}], "annotations": [annotation]})


def labelme(x, y, width, height):
    point = {"label": "a", "shape_type": "point", "points": [[x + 0.5, y + 0.5]]}
    return json.dumps({"imagePath": "a.png", "imageWidth": width, "imageHeight": height, "shapes": [point]})


def cvat(x, y, width, height):
    point = f'<points label="a" points="{x + 0.5},{y + 0.5}"/>'
    return f'<annotations><image name="a.png" width="{width}" height="{height}">{point}</image></annotations>'


SIZED = [lambda x, y, width, height: coco([x, y, 2], width=width, height=height), labelme, cvat]


def tagged(path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return blank(path, exif=exif)


def seen_at(row, col, orientation):
    """The x and y of a stored pixel in a viewer, by Pillow."""
    image = Image.new("L", (WIDTH, HEIGHT))
    image.putpixel((col, row), 255)
    image.getexif()[0x0112] = orientation
    return np.argwhere(np.asarray(ImageOps.exif_transpose(image)))[0, ::-1].tolist()


@pytest.mark.parametrize("text", SIZED)
def test_labels_of_a_resized_copy_are_scaled(tmp_path, text):
    blank(tmp_path / "a.png")
    read = imported(tmp_path, "a.dat", text(10, 20, 80, 50))
    assert_points(read.labels, [[[40.5, 20.5]]])
    assert "80 x 50 are scaled to their size now, 160 x 100" in read.notes[0]


@pytest.mark.parametrize("text", SIZED)
@pytest.mark.parametrize("size", [(100, 160), (160, 90)])
def test_labels_of_an_image_of_another_shape_are_refused(tmp_path, text, size):
    blank(tmp_path / "a.png")
    with pytest.raises(LabelsError, match=rf"{size[0]} x {size[1]}, but a\.png is 160 x 100"):
        imported(tmp_path, "a.dat", text(10, 20, *size))


def test_a_box_is_scaled_by_its_edges(tmp_path):
    blank(tmp_path / "a.png")
    box = "<object><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>80</xmax><ymax>10</ymax></bndbox></object>"
    text = f"<annotation><size><width>80</width><height>50</height></size>{box}</annotation>"
    assert imported(tmp_path, "a.xml", text).labels.instances[0].box.tolist() == [[0, 0], [19, 159]]


@pytest.mark.parametrize("text", SIZED)
def test_the_stated_size_tells_whether_the_tool_rotated_the_image(tmp_path, text):
    tagged(tmp_path / "a.png", 6)
    assert_points(imported(tmp_path, "a.dat", text(*seen_at(20, 10, 6), HEIGHT, WIDTH)).labels, [[[20, 10]]])
    assert_points(imported(tmp_path, "a.dat", text(10, 20, WIDTH, HEIGHT)).labels, [[[20, 10]]])


def test_points_that_fit_only_the_upright_image_make_it_ask(tmp_path):
    tagged(tmp_path / "a.png", 8)
    tagged(tmp_path / "b.png", 3)
    x, y = seen_at(20, 150, 8)
    other_x, other_y = seen_at(20, 10, 3)
    text = f"LM=1\n{x} {WIDTH - y}\nIMAGE=a.png\nLM=1\n{other_x} {HEIGHT - other_y}\nIMAGE=b.png\n"
    with pytest.raises(LabelsError, match=r"a\.png has an EXIF .* `orientation`"):
        imported(tmp_path, "a.tps", text, skip_bad=True)
    assert_points(imported(tmp_path, "a.tps", text, orientation="upright").labels, [[[20, 150]], [[20, 10]]])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_tools_built_on_opencv_see_photographs_rotated(tmp_path, orientation):
    points = [[20, 70], [30, 80]]
    labels = labels_of("ab", instance(tagged(tmp_path / "a.png", orientation), points))
    (x, y), (other_x, other_y) = (seen_at(*point, orientation) for point in points)
    up = (WIDTH if orientation > 4 else HEIGHT) - y
    assert_points(imported(tmp_path, "theirs.csv", f"{DLC}a.png,{x},{y},{other_x},{other_y}\n").labels, [points])
    written = {"dlc": f"a.png,{x},{y},", "dlib": f'x="{x}" y="{y}"', "wide": f"a.png,{x},{up},", "mlmorph": f"{x} {up}"}
    for format, expected in written.items():
        write_labels(labels, tmp_path / format, format=format)
        assert expected in (tmp_path / format).read_text()
        assert_points(import_labels(tmp_path / format, y_axis="up").labels, [points])


@pytest.mark.parametrize(
    "text",
    [
        "scorer" + ",gabor-parts" * 2 + "\nbodyparts,a,a\ncoords,x,y\na.png,10,20\n",
        "id,a_x,a_y,b_x,b_y\na.png,10,80,NA,NA\n",
        '<dataset><comment>landmarks: a</comment><images><image file="a.png"><box top="0" left="0" width="1" '
        'height="1"><part name="a" x="10" y="20"/></box></image></images></dataset>',
    ],
)
def test_our_files_without_the_mark_for_rotated_images_lie_on_the_stored_pixels(tmp_path, text):
    tagged(tmp_path / "a.png", 3)
    assert imported(tmp_path, "a.dat", text, y_axis="up").labels.instances[0].points[0].tolist() == [20, 10]


def test_deeplabcut_sees_a_video_rotated(tmp_path):
    av = pytest.importorskip("av")
    with av.open(tmp_path / "clip.mp4", "w") as video:
        stream = video.add_stream("mpeg4", rate=10, width=WIDTH, height=HEIGHT)
        stream.set_display_rotation(180)
        video.mux([*stream.encode(av.VideoFrame(WIDTH, HEIGHT, "yuv420p")), *stream.encode()])
    labels = imported(tmp_path, "clipDLC_net.csv", f"{DLC}0,149,79,0,1\n").labels
    assert labels.instances[0].image == ImageRef(tmp_path / "clip.mp4", 0)
    assert_points(labels, [[[20, 10], [98, 159]]])
    write_labels(labels, tmp_path / "out.dlc.csv")
    assert (tmp_path / "out.dlc.csv").read_text().splitlines()[-1] == "0,149,79,,0,1,"


@pytest.mark.parametrize(
    "text",
    [
        f"{DLC}a.png,10,20,-1,-1\nb.png,-1,-1,-1,-1\nc.png,0,0,0,0\n",
        coco([10, 20, 2, 5, 5, -1]),
        coco([[10, 20, 1], [0, 0, 1]]),
        coco([10, 20, 2, None, None, 0]),
        "LM=2\n10 20\n-1 -1\nID=a\nLM=2\n0 0\n0 0\nID=b\nSCALE=0\n",
        "n_points: 2\n{\n11 21\n-1 -1\n}\n",
        "id,X1,Y1,X2,Y2\na.png,10,20,-999,-999\nb.png,0,0,0,0\n",
        " ,X,Y\n1,10,20\n2,-1,-1\n",
    ],
)
def test_other_tools_marks_for_missing_are_missing(tmp_path, text):
    assert_points(imported(tmp_path, "a.dat", text, y_axis="down").labels, [[[20, 10], [NAN, NAN]]])


@pytest.mark.parametrize(
    "text", ["LM=2\n0.31 1.2\n2.4 0.7\nIMAGE=a.png\n", coco([0.31, 0.2, 2, 0.4, 0.7, 2]), "0.31 -0.2\n-0.4 0.7\n"]
)
def test_objects_that_crowd_the_origin_are_not_in_pixels(tmp_path, text):
    blank(tmp_path / "a.png")
    with pytest.raises(LabelsError, match="x and y are not pixels"):
        imported(tmp_path, "a.dat", text)


def workbook():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return data.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"fish\tage\ttemp\tlat\train\na\t16\t15.5\t40.7\t9.5\n", "Its columns are fish, age, temp"),
        (b"file,stage_x,stage_y,size_x,size_y\na.png,1,2,3,4\n", "none of the formats"),
        (b"specimen,site,x,y\nF1,bay,41.2,9.5\nF2,bay,41.3,9.6\n", "columns specimen, site it is not"),
        (b" ,Area,X,Y\n1,310,41.2,9.5\n", "measures areas"),
        (b'{"annotations": {"sex": "f"}}', "none of the formats"),
        (workbook(), "workbook"),
        (b"\x89HDF\r\n\x1a\n\0\0", "HDF5"),
        (b"\x80\x04\x95", "pickle"),
    ],
    ids=range(8),
)
def test_what_is_not_labels_is_named_for_what_it_is(tmp_path, content, message):
    blank(tmp_path / "a.png")
    (tmp_path / "log.txt").write_bytes(content)
    with pytest.raises(LabelsError, match=message):
        import_labels(tmp_path / "log.txt", y_axis="down")


def test_points_that_contradict_the_stated_size_make_it_ask(tmp_path):
    tagged(tmp_path / "a.png", 6)
    text = coco([*seen_at(20, 150, 6), 2], width=WIDTH, height=HEIGHT)
    with pytest.raises(LabelsError, match="`orientation`"):
        imported(tmp_path, "a.json", text)
    assert_points(imported(tmp_path, "a.json", text, orientation="upright").labels, [[[20, 150]]])


def test_coco_comes_from_both_kinds_of_tool_so_a_half_turn_is_asked_about(cli, tmp_path):
    tagged(tmp_path / "a.png", 3)
    (tmp_path / "a.json").write_text(coco([10, 20, 2], width=WIDTH, height=HEIGHT))
    command = "convert", tmp_path / "a.json", "-o"
    assert "--orientation" in cli(*command, tmp_path / "a.csv").err
    for orientation, expected in ("stored", [20, 10]), ("upright", [79, 149]):
        cli(*command, tmp_path / f"{orientation}.csv", "--orientation", orientation)
        assert_points(import_labels(tmp_path / f"{orientation}.csv").labels, [[expected]])
