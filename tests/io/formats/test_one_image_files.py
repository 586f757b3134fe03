"""ImageJ's ROIs and Results, napari's Points and .pts: files that do not name their image."""

import numpy as np
import pytest
import roifile
import tifffile
from label_examples import assert_points, blank, imported, wings

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.formats import imagej
from napari_gabor_parts.io.label_files import import_labels, write_labels
from napari_gabor_parts.labels import ImageRef

PTS = "version: 1\nn_points:  2\n{\n2 3\n4.5 5\n}"


def roi(points, name, roitype=roifile.ROI_TYPE.POINT, **options):
    made = roifile.ImagejRoi.frompoints(np.array(points, float), name=name, **options)
    made.roitype = roitype
    return made


@pytest.mark.parametrize(
    ("text", "format"),
    [
        (PTS, None),
        ("n_points: 2\n{\n1 2\n3.5 4\n}\n", "pts0"),
        ("point\n2\n1 2\n3.5 4\n", None),
        (" ,Area,X,Y\n1,0,1,2\n2,0,3.5,4\n", None),
        (
            " \tLabel\tX\tY\tSlice\n1\twing.png:0001-0002\t1\t2\t1\n2\twing.png:0003\t3.5\t4\t1\n3\tMean\t2\t3\t1\n",
            None,
        ),
        ("index,axis-0,axis-1\n0,2,1\n1,4,3.5\n", None),
        ("1.0000\t2.0000\n3.5000\t4.0000\n", None),
        ("# by Ann\n2\nx y\n1 2\n3,5 4\n", None),
    ],
)
def test_each_gives_the_same_pixels_on_the_image_of_its_name(tmp_path, text, format):
    image = blank(tmp_path / "wing.png")
    blank(tmp_path / "other.png")
    labels = imported(tmp_path, "wing.txt", text, format=format).labels
    assert_points(labels, [[[2, 1], [4, 3.5]]])
    assert labels.instances[0].image == ImageRef(image)


def test_spaces_between_thousands_do_not_make_the_decimal_comma_a_separator(tmp_path):
    labels = imported(tmp_path, "a.csv", "x;y\n658,64;1 282,83\n1 751,68;1 582,56\n").labels
    assert_points(labels, [[[1282.83, 658.64], [1582.56, 1751.68]]])


def test_the_image_may_be_the_only_one_or_be_given(tmp_path):
    image = blank(tmp_path / "wing.png")
    assert imported(tmp_path, "x.pts", PTS).labels.instances[0].image.path == image
    other = blank(tmp_path / "other.png")
    assert "not found" in imported(tmp_path, "x.pts", PTS).notes[0]
    assert imported(tmp_path, "x.pts", PTS, images=other).labels.instances[0].image.path == other


def test_a_folder_of_them_is_one_set_of_labels(tmp_path):
    for name in "ab":
        blank(tmp_path / f"{name}.png")
        (tmp_path / f"{name}.pts").write_text(PTS)
    (tmp_path / "notes.txt").write_bytes(b"caf\xe9")
    read = import_labels(tmp_path)
    assert [animal.image.path.name for animal in read.labels.instances] == ["a.png", "b.png"]
    assert read.notes == ("files that do not label one image are left out, such as notes.txt (1)",)


def test_napari_features_and_frames(tmp_path):
    text = "index,axis-0,axis-1,axis-2,name,object\n0,12.000000000000002,2,1,01,7\n"
    labels = imported(tmp_path, "p.csv", text).labels
    assert (labels.landmarks.names, labels.instances[0].name, labels.instances[0].image.frame) == (("01",), "7", 12)
    assert_points(labels, [[[2, 1]]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("index,axis-0,axis-1,axis-2\n0,1.5,2,3\n", "3-D"),
        ("index,shape-type,vertex-index,axis-0,axis-1\n0,line,0,1,2\n", "Shapes"),
        ("#DIV/0!\t12.5\n1\t2\n3\t4\n", "line 1: '#DIV/0!' is not a number"),
        ("\t12.5\n1\t2\n3\t4\n", "line 1: '12.5' is not an x and a y"),
        ("about 10.5\t12.5\n1\t2\n3\t4\n", "line 1: 'about' is not a number"),
        ("x,y\n-,-\n1,2\n3,4\n", "line 2: this may be a row of units"),
        ("age\tmass\n1\t2\n3\t4\n", "Its columns are age, mass"),
        ("n_points: 3\n{\n1 2\n}", "promises 3 points and gives 1"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(LabelsError, match=message):
        imported(tmp_path, "p.txt", text)


def test_results_in_real_lengths_are_not_taken_for_pixels(tmp_path):
    pixels = np.zeros((9, 9), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    with pytest.raises(LabelsError, match="may be real lengths"):
        imported(tmp_path, "Results.csv", " ,X,Y\n1,0.625,1.125\n")


def test_a_table_with_other_headings_is_not_taken_for_one_object(tmp_path):
    with pytest.raises(LabelsError, match="line 2: with the columns Filename it is not ImageJ"):
        imported(tmp_path, "a.csv", "Filename,Point,X,Y\na.JPG,eye,1,2\nb.JPG,eye,3,4\n")


def test_multi_point_rois_are_objects(tmp_path):
    image = tmp_path / "wing.tif"
    tifffile.imwrite(image, np.zeros((5, 9, 9), np.uint8))
    rois = [roi([[1, 2], [3, 4.5]], "a", position=0), roi([[5, 6], [7, 8]], "b", position=2)]
    roifile.roiwrite(tmp_path / "wing_RoiSet.zip", rois)
    labels = import_labels(tmp_path / "wing_RoiSet.zip").labels
    assert [animal.image for animal in labels.instances] == [ImageRef(image, 0), ImageRef(image, 2)]
    assert_points(labels, [[[2, 1], [4.5, 3]], [[6, 5], [8, 7]]])


@pytest.mark.parametrize(("given", "names"), [(("fin", "eye"),) * 2, (("0002-0001", "0004-0003"), ("L01", "L02"))])
def test_lone_points_make_one_object(tmp_path, given, names):
    roifile.roiwrite(tmp_path / "RoiSet.zip", [roi([[1, 2]], given[0]), roi([[3, 4]], given[1])])
    labels = import_labels(tmp_path / "RoiSet.zip").labels
    assert labels.landmarks.names == names
    assert_points(labels, [[[2, 1], [4, 3]]])


def test_lines_and_outlines_join_the_nearest_object(tmp_path):
    rois = [
        roi([[1, 2], [3, 4]], "a"),
        roi([[51, 52], [53, 54]], "b"),
        roi([[50, 50], [51, 55], [55, 51]], "rim", roifile.ROI_TYPE.POLYGON),
        roi([[0, 0], [4, 4]], "0002-0002", roifile.ROI_TYPE.POLYLINE),
    ]
    roifile.roiwrite(tmp_path / "RoiSet.zip", rois)
    animal, other = import_labels(tmp_path / "RoiSet.zip").labels.instances
    assert animal.traces["curve1"].points.tolist() == [[0, 0], [4, 4]]
    assert other.traces["rim"].points[0].tolist() == [49.5, 49.5]


@pytest.fixture
def hyperstack(tmp_path):
    """Four time points of three planes of two channels."""
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((4, 3, 2, 9, 9), np.uint8), imagej=True, metadata={"axes": "TZCYX"})
    return tmp_path / "a.tif"


@pytest.mark.parametrize("position", [{"position": 12}, {"position": 17}, {"c": 1, "z": 0, "t": 2}])
def test_a_position_in_a_hyperstack_gives_its_time(tmp_path, hyperstack, position):
    roi([[1, 2], [3, 4]], "a", **position).tofile(tmp_path / "a.roi")
    labels = import_labels(tmp_path / "a.roi").labels
    assert labels.instances[0].image == ImageRef(hyperstack, 2)
    write_labels(labels, tmp_path / "b.roi")
    assert roifile.roiread(tmp_path / "b.roi").position == 15  # the first channel of the middle plane


@pytest.mark.parametrize(("columns", "places"), [("Slice", ("13", "14")), ("Ch,Slice,Frame", ("1,1,3", "2,2,3"))])
def test_clicks_in_different_channels_are_one_object(tmp_path, hyperstack, columns, places):
    labels = imported(tmp_path, "a.csv", f" ,X,Y,{columns}\n1,1,2,{places[0]}\n2,3,4,{places[1]}\n").labels
    assert [animal.image for animal in labels.instances] == [ImageRef(hyperstack, 2)]


def test_the_counter_names_the_landmark(tmp_path):
    rows = ["a.png,5,6,2", "a.png,1,2,0", "b.png,3,4,1", "b.png,1,2,0", "b.png,5,6,2"]
    labels = imported(tmp_path, "Results.csv", "Label,X,Y,Counter\n" + "\n".join(rows) + "\n").labels
    assert_points(labels, [[[2, 1], [np.nan, np.nan], [6, 5]], [[2, 1], [4, 3], [6, 5]]])


@pytest.mark.parametrize("label", ["frames:{}", "frames:{}.png", "frames:0012-0010:{}"])
def test_the_slices_of_a_sequence_are_its_images(tmp_path, label):
    images = [ImageRef(blank(tmp_path / "frames" / f"{name}.png")) for name in "ab"]
    text = f" ,Label,X,Y,Slice\n1,{label.format('a')},1,2,1\n2,{label.format('b')},3,4,2\n"
    assert list(imported(tmp_path, "Results.csv", text).labels.by_image()) == images


@pytest.mark.parametrize(("dpi", "row"), [(200, "0.1,0.05"), (200, "20,10"), (72, "20,10")])
def test_results_on_a_scan_are_in_inches(tmp_path, dpi, row):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((40, 40), np.uint8), resolution=(dpi, dpi), resolutionunit="INCH")
    assert_points(imported(tmp_path, "a.csv", f" ,X,Y\n1,{row}\n").labels, [[[10, 20]]])


def test_a_roi_set_past_the_limit_is_not_unpacked(tmp_path, monkeypatch):
    write_labels(wings(tmp_path), tmp_path / "a.zip")
    monkeypatch.setattr(imagej, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(LabelsError, match="unpacks to more than the limit"):
        import_labels(tmp_path / "a.zip")


@pytest.mark.parametrize("header", [" ,Y,X", "index,axis-0,axis-1"])
def test_a_missing_point_keeps_its_place_in_the_order(tmp_path, header):
    labels = imported(tmp_path, "a.csv", f"{header}\n1,1,2\n2,NaN,NaN\n3,5,6\n4,,\n").labels
    assert_points(labels, [[(1, 2), (np.nan, np.nan), (5, 6)]])


@pytest.mark.parametrize("header", ["index,axis-0,axis-1", " ,Y,X"])
@pytest.mark.parametrize("units", [",-,-", "-,-,-"])
def test_a_row_of_units_is_no_point_but_a_missing_point_is(tmp_path, header, units):
    labels = imported(tmp_path, "p.csv", f"{header}\n{units}\n1,NaN,NaN\n2,20,10\n").labels
    assert_points(labels, [[[np.nan, np.nan], [20, 10]]])
