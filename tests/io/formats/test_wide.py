import pytest
from label_examples import NAN, assert_points, blank, imported

from napari_gabor_parts.errors import LabelsError


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("id,X1,Y1,X2,Y2\na.png,1,2,3,4\n", ("L01", "L02")),
        ("Y2,X2,Y1,X1,id\n4,3,2,1,a.png\n", ("L01", "L02")),
        ("a;1,0;2,0;3;4\n", ("L01", "L02")),
        ("Id\tRawCoord1\tRawCoord2\tRawCoord3\tRawCoord4\na\t1\t2\t3\t4\n", ("L01", "L02")),
        ('Fish\n"",sex,File,Eye.x,Fin.x,Eye.y,Fin.y\n1,f,a.png,1,3,2,4\n', ("Eye", "Fin")),
    ],
)
def test_layouts(tmp_path, text, names):
    image = blank(tmp_path / "a.png")
    labels = imported(tmp_path, "w.csv", text, y_axis="up").labels
    assert (labels.landmarks.names, labels.instances[0].image.path) == (names, image)
    assert_points(labels, [[[98, 1], [96, 3]]])


def test_it_asks_which_way_y_runs(tmp_path):
    text = "id,X1,Y1,X2,Y2\na.png,1,2,9999,9999\n"
    with pytest.raises(LabelsError, match="`y_axis`"):
        imported(tmp_path, "w.csv", text)
    assert_points(imported(tmp_path, "w.csv", text, y_axis="down").labels, [[[2, 1], [NAN, NAN]]])


def test_three_dimensions_are_refused(tmp_path):
    with pytest.raises(LabelsError, match="3-D"):
        imported(tmp_path, "w.csv", "id,x1,y1,z1,x2,y2,z2\na,1,2,3,4,5,6\n", y_axis="down")


def test_a_column_of_images_names_the_image_before_one_of_ids(tmp_path):
    (animal,) = imported(tmp_path, "a.csv", "id,photo,x1,y1,x2,y2\n7,a.png,1,2,3,4\n", y_axis="down").labels.instances
    assert (animal.image.path.name, animal.columns) == ("a.png", {"id": "7"})


def test_a_repeated_heading_is_refused(tmp_path):
    with pytest.raises(LabelsError, match="two columns named 'x2'"):
        imported(tmp_path, "a.csv", "id,x1,y1,x2,y2,x2,y2\na.png,1,2,3,4,5,6\n", y_axis="down")
