"""The user's own data, from tables and from names."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest
from label_examples import instance, labels_of

from napari_gabor_parts.errors import GaborPartsError
from napari_gabor_parts.labels import ImageRef, Scale, Source
from napari_gabor_parts.rulers import read_scales
from napari_gabor_parts.specimens import groups_of, with_lacking, with_specimens


def joined(folder, text, *objects, **options):
    (folder / "table.csv").write_text(text, encoding="utf-8")
    labels, notes = with_specimens(labels_of("a", *objects), table=folder / "table.csv", **options)
    return [dict(specimen.columns) for specimen in labels.instances], notes


@pytest.mark.parametrize(
    "text",
    [
        "image,Sex\npics/007.png,f\npics/008.png,m\n",
        "My wings\n\nSex;Photo\nf;007.PNG\nm;008.PNG\n;\n",
        '"",Sex\n008,m\n007,f\n',
        "image\tSex\nD:\\old\\pics\\007.png\tf\nD:\\old\\pics\\008.png\tm\n",
        "image,Sex,,\n007,f,,\n008,m,torn,see notes\n",
        "image,Sex\n7,f\n8,m\n",
        "image,Sex\n7.0,f\n8.0,m\n",
    ],
)
def test_a_table_is_joined_by_image_name_however_it_is_saved(tmp_path, text):
    objects = [instance(tmp_path / "pics" / name, [1, 2]) for name in ("007.png", "008.png")]
    assert joined(tmp_path, text, *objects) == ([{"Sex": "f"}, {"Sex": "m"}], [])


def test_decimal_commas_become_points_where_they_cannot_be_thousands(tmp_path):
    columns, _ = joined(tmp_path, "image;mass;eggs\na;-1,25;1,250\nb;NA;NA\n", instance(tmp_path / "a.png", [1, 2]))
    assert columns == [{"mass": "-1.25", "eggs": "1,250"}]


@pytest.mark.parametrize("mass", ["1.234,5", "1 234,5", "1\N{NARROW NO-BREAK SPACE}234,5"])
def test_thousands_are_dropped_beside_a_decimal_comma(tmp_path, mass):
    columns, _ = joined(tmp_path, f"image;mass\na;{mass}\nb;0,75\n", instance(tmp_path / "a.png", [1, 2]))
    assert columns == [{"mass": "1234.5"}]


def test_a_table_is_joined_by_id_and_what_does_not_match_is_named(tmp_path):
    objects = [instance(tmp_path / f"{name}.png", [1, 2], columns={"ID": name * 2, "sex": "?"}) for name in "abc"]
    columns, notes = joined(tmp_path, "Sex,specimen\nf,AA\nm,bb\nm,zz\n", *objects)
    assert [own["sex"] for own in columns] == ["f", "m", "?"]
    assert [note.rpartition(": ")[2] for note in notes[:2]] == ["c.png (1)", "zz (1)"]
    assert "values of sex are replaced" in notes[2]


def numbered(folder, images="123", ids=""):
    columns = [{"ID": number} for number in ids] or [{}] * len(images)
    return [instance(folder / f"{name}.png", [1, 2], columns=own) for name, own in zip(images, columns, strict=True)]


@pytest.mark.parametrize(
    ("text", "images", "ids", "key"),
    [
        ("id,image,kind\n1,3.png,C\n2,1.png,A\n3,2.png,B\n", "123", "", None),
        ("id,Datei,kind\n0,z.png,C\n1,x.png,A\n2,y.png,B\n", "xyz", "012", None),
        ("id,Bild,kind\n0,z,C\n1,x,A\n2,y,B\n", "xyz", "012", None),
        ("id,photo,kind\n1,3,C\n2,1,A\n3,2,B\n", "123", "", None),
        ("id,Bild,kind\n1,3,C\n2,1,A\n3,2,B\n", "123", "", "Bild"),
        ("id,kind\n1,A\n2,B\n3,C\n", "123", "", None),
        ("id,kind\n1,A\n2,B\n3,C\n", "123", "012", None),
        ("id,kind\n0,A\n1,B\n2,C\n", "123", "012", None),
        ("id,kind\n2,A\n1,B\n3,C\n", "123", "213", "id"),
        ("tag,kind\n7,A\n4,B\n9,C\n", "749", "", None),
        ("specimen,mother,kind\nx,y,A\ny,z,B\nz,x,C\n", "xyz", "", None),
    ],
)
def test_each_specimen_gets_its_own_row_whatever_counts_the_rows(tmp_path, text, images, ids, key):
    columns, _ = joined(tmp_path, text, *numbered(tmp_path, images, ids), key=key)
    assert [row["kind"] for row in columns] == ["A", "B", "C"]
    assert not ids or [row["ID"] for row in columns] == list(ids)


@pytest.mark.parametrize(
    ("text", "images", "ids", "answers"),
    [
        ("id,kind\n1,A\n2,B\n3,C\n", "xyz", "012", ["id"]),
        ("id,kind\n0,A\n1,B\n2,C\n", "xyz", "000", ["id"]),
        ("id,kind\n1,A\n2,B\n3,C\n", "123", "213", ["id"]),
        ("id,kind\n1.0,A\n2.0,B\n3.0,C\n", "xyz", "012", ["id"]),
        ("id,kind\n0,skipped\n1,A\n2,B\n3,C\n", "xyz", "012", ["id"]),
        ("id,Foto,kind\n0,z.CR2,C\n1,x.CR2,A\n2,y.CR2,B\n", "xyz", "012", ["id"]),
        ("row,kind\n1,A\n2,B\n3,C\n", "123", "", ["row"]),
        ("id,image,kind\n1,3.tif,C\n2,1.tif,A\n3,2.tif,B\n", "123", "", ["id"]),
        ("id,Bild,kind\n1,3,C\n2,1,A\n3,2,B\n", "123", "", ["id", "Bild"]),
        ("left,right,kind\nx,y,A\ny,z,B\nz,x,C\n", "xyz", "", ["left", "right"]),
    ],
)
def test_where_a_match_may_be_chance_the_key_is_asked_for(tmp_path, text, images, ids, answers):
    with pytest.raises(GaborPartsError) as raised:
        joined(tmp_path, text, *numbered(tmp_path, images, ids))
    assert [value for _, value in raised.value.remedy.answers] == answers


def test_the_numbers_of_objects_identify_them_only_within_one_file(tmp_path):
    text = "individual,sex\n0,m\n1,f\n"
    pair = [instance(tmp_path / "a.mp4", [1, 2], name) for name in "01"]
    assert [row["sex"] for row in joined(tmp_path, text, *pair)[0]] == ["m", "f"]
    with pytest.raises(GaborPartsError, match="no column holds"):
        joined(tmp_path, text, *numbered(tmp_path, "xy"))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_gives_specimens_and_scales_from_the_sheet_that_names_the_images(tmp_path):
    path = tmp_path / "study.xlsx"
    rows = [[], [None, "Wings"], [None, "image", "site", "mm per pixel", "count"]]
    rows += [[None, 7, "São\xa0Paulo", 1.234, "1,5"], [None, 8, None, 0.1 + 0.2, 3]]
    book = workbook(path, notes=[["made by", "me"]], data=rows)
    book["data"].merge_cells("C4:C5")
    book.save(path)
    objects = numbered(tmp_path, "78")
    labels, _ = with_specimens(labels_of("a", *objects), table=path)
    cells = [list(specimen.columns.values()) for specimen in labels.instances]
    assert cells == [["São Paulo", "1.234", "1.5"], ["São Paulo", "0.3", "3"]]
    scales = read_scales(path, among=[specimen.image.path for specimen in objects])
    assert list(scales.values()) == [Scale(1.234, "mm"), Scale(0.3, "mm")]


def test_a_workbook_that_is_broken_or_has_two_such_sheets_is_refused(tmp_path):
    labels = labels_of("a", *numbered(tmp_path, "x"))
    path = tmp_path / "study.xlsx"
    workbook(path, raw=[["image", "sex"], ["x", "f"]], clean=[["image", "sex"], ["x", "m"]])
    with pytest.raises(GaborPartsError, match="'raw' and 'clean'"):
        with_specimens(labels, table=path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(GaborPartsError, match="cannot be read as a workbook"):
        with_specimens(labels, table=path)


def test_objects_in_one_image_and_wells_of_two_plates_get_their_own_rows(tmp_path):
    pair = [instance(tmp_path / "a.png", [1, 2], name) for name in "01"]
    assert joined(tmp_path, "image,instance,sex\na,1,m\na,0,f\n", *pair)[0] == [{"sex": "f"}, {"sex": "m"}]
    wells = [instance(tmp_path / plate / "B2.png", [1, 2]) for plate in "pq"]
    columns, _ = joined(tmp_path, "plate,well,dose\nq,B2,5\np,B2,0\n", *wells, pattern="{plate}/{well}")
    assert [own["dose"] for own in columns] == ["0", "5"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,sex\n1.png,f\n", "could be"),
        ("image,sex\nday1/1.png,f\nday1/1,m\n", "line 3: 'day1/1' has two rows"),
        ("image,sex\nday3/1.png,f\n", "no column holds"),
        ("name,age\nx,2\ny,40\nz,41\n", "no column holds"),
        ("sex\nf\n", "needs a column of image names"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    objects = [instance(tmp_path / name, [1, 2]) for name in ("day1/1.png", "day2/1.png", "day2/2.png")]
    with pytest.raises(GaborPartsError, match=message):
        joined(tmp_path, text, *objects)


@pytest.mark.parametrize(
    ("pattern", "path", "fields"),
    [
        ("{species}/{ID}_*", "/x/A. cerana/12_left_2.JPG", {"species": "A. cerana", "ID": "12"}),
        ("{plate}_{well}_s{field}", "/x/my_plate_B07_s2.ome.tif", {"plate": "my_plate", "well": "B07", "field": "2"}),
        ("{site}/*", "/x/Nice\N{COMBINING ACUTE ACCENT}/1.png", {"site": "Nic\N{LATIN SMALL LETTER E WITH ACUTE}"}),
        ("*_{dose}.png", "/x/a_0.5.png", {"dose": "0.5"}),
        (r"(?P<row>[A-H])(?P<column>\d\d)\.", "/x/C11.tif", {"row": "C", "column": "11"}),
    ],
)
def test_fields_come_from_the_names_of_folders_and_files(pattern, path, fields):
    labels, notes = with_specimens(labels_of("a", instance(Path(path), [1, 2])), pattern=pattern)
    assert (labels.instances[0].columns, notes) == (fields, [])


@pytest.mark.parametrize("pattern", ["species", "{a", "(?P<a>", "{a}-{b}"])
def test_a_pattern_that_gives_nothing_is_refused(pattern):
    with pytest.raises(GaborPartsError, match="attern"):
        with_specimens(labels_of("a", instance(Path("/x/a.png"), [1, 2])), pattern=pattern)


def test_each_group_shows_what_it_lost_and_the_confidence_of_what_is_unchecked(tmp_path):
    sources = {0: Source.CORRECTED, 1: Source.PREDICTED, 3: Source.PREDICTED}
    found = [
        instance(tmp_path / "x" / f"{at}.png", [1, 2], source=source, confidence=np.array([at / 4]))
        for at, source in sources.items()
    ]
    labels = with_lacking(labels_of("a", *found), [found[0].image, ImageRef(tmp_path / "y" / "1.png")])
    labels, _ = with_specimens(labels, pattern="{species}/*")
    np.testing.assert_equal(
        groups_of(labels, "Species", {found[0].image: 2.0}), [("x", 3, 0, 2.0, 0.5), ("y", 0, 1, np.nan, np.nan)]
    )


@pytest.mark.parametrize("heading", ["Well", "Well ID"])
@pytest.mark.parametrize(("in_name", "in_table"), [("B7", "B07"), ("B07", "b7")])
def test_a_well_matches_with_or_without_its_zero(tmp_path, heading, in_name, in_table):
    wells = [instance(tmp_path / f"{well}_s1.png", [1, 2]) for well in (in_name, "B10", "B1")]
    columns, _ = joined(tmp_path, f"{heading},dose\n{in_table},5\nB10,6\nB01,7\n", *wells, pattern="{well}_*")
    assert [own["dose"] for own in columns] == ["5", "6", "7"]
