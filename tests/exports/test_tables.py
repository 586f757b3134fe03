"""The tables of an export, from objects whose measures are known."""

import csv
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import tifffile
from label_examples import NAN, blank, instance, labels_of
from matplotlib.path import Path as Polygon
from ome_zarr_files import write_plate

import napari_gabor_parts as gp
from napari_gabor_parts import exports
from napari_gabor_parts.batch import Result
from napari_gabor_parts.io.images import list_images
from napari_gabor_parts.labels import Curve, ImageRef, Labels, Landmarks, Scale, Source, Trace
from napari_gabor_parts.samples.photographs import draw_photograph, write_study
from napari_gabor_parts.specimens import Absence

BOX = np.array([[10.0, 10], [10, 50], [40, 50], [40, 10]])
WORM = Landmarks(("head", "middle", "tail"), skeleton=(("head", "middle"), ("middle", "tail")))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def column(path, *headings):
    rows = [[row[heading] for heading in headings] for row in csv.DictReader(path.read_text().splitlines())]
    return [row[0] for row in rows] if len(headings) == 1 else rows


def numbers(path, *headings):
    return np.vectorize(lambda cell: float(cell or "nan"))(column(path, *headings))


def test_every_table_keeps_the_lacking_and_the_users_columns(tmp_path, out):
    objects = [
        instance(blank(tmp_path / "a.png"), BOX, columns={"ID": "=1", "unit": "north", "depth": "-3"}),
        instance(blank(tmp_path / "b.png"), BOX * (1, 2), source=Source.PREDICTED, score=0.9),
        instance(tmp_path / "c.png", BOX * NAN),
    ]
    lacking = {ImageRef(tmp_path / "d.png"): Absence.NOTHING_FOUND, ImageRef(tmp_path / "e.png"): Absence.UNREADABLE}
    (tmp_path / "own.csv").write_text("image,species\na,x\nb,x\nc,x\nd,y\ne,z\n")
    options = {"lacking": lacking, "specimens": tmp_path / "own.csv", "group_by": "species", "crops": True}
    notes = exports.export(labels_of("abcd", *objects), out, **options)

    statuses = ["found", "found", "rejected", "nothing found", "unreadable"]
    for name in ("measurements", "procrustes", "shape_space", "crops", "images"):
        assert column(out / f"{name}.csv", "status") == statuses
        assert column(out / f"{name}.csv", "species") == list("xxxyz")
        assert column(out / f"{name}.csv", "ID", "depth")[0] == ["'=1", "-3"]
    assert column(out / "coordinates.csv", "status")[::4] == statuses
    assert column(out / "measurements.csv", "placed_by", "unit_own")[:2] == [["hand", "north"], ["predicted", ""]]
    counts = column(out / "groups.csv", "species", "images", "images_empty", "images_unknown", "count")
    assert counts == [["x", "3", "1", "0", "2"], ["y", "1", "1", "0", "0"], ["z", "1", "0", "1", ""]]
    assert [note.rpartition(": ")[2] for note in notes[:3]] == ["d.png (1)", "c.png (1)", "e.png (1)"]
    assert "by hand and by the model are mixed" in notes[3]


def test_a_new_export_removes_what_the_last_wrote_and_nothing_else(tmp_path, out):
    labels = labels_of("abcd", *(instance(blank(tmp_path / f"{name}.png"), BOX) for name in "ab"))
    exports.export(labels, out, crops=True, label_images=True, pattern="{well_name}", group_by="well_name")
    (out / "crops/000002_b.tif").write_text("painted over")
    (out / "tracks.csv").write_text("mine")
    with pytest.raises(gp.GaborPartsError, match=r"000002_b\.tif exists"):
        exports.export(labels, out, crops=True)
    assert (out / "crops/000001_a.tif").exists()
    assert "are left (2)" in exports.export(labels, out)[-1]
    left = {path.name for path in out.rglob("[!.]*.*")}
    assert left == {"000002_b.tif", "tracks.csv", "images.csv", "coordinates.csv", "measurements.csv", "procrustes.csv"}


def test_oblong_pixels_give_the_lengths_angles_and_shape_of_square_ones(tmp_path, out):
    for name, height in (("square", 0.5), ("oblong", 1.0)):
        sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": height}
        ramp = np.arange(90, dtype=np.float32)[:, None] * height * np.ones(90, np.float32)
        tifffile.imwrite(tmp_path / f"{name}.tif", ramp, ome=True, metadata=sizes)
    objects = instance(tmp_path / "square.tif", BOX), instance(tmp_path / "oblong.tif", BOX / (2, 1))
    exports.export(labels_of("abcd", *objects), out, distances=[("a", "c")], heading=("a", "c"), crops=True)
    measured = numbers(out / "measurements.csv", "a_to_c_real", "centroid_size_real", "heading_deg")
    np.testing.assert_allclose(measured, [[25, 25, -np.degrees(np.arctan(0.75))]] * 2)
    np.testing.assert_allclose(*numbers(out / "coordinates.csv", "x_real", "y_real").reshape(2, -1))
    np.testing.assert_allclose(numbers(out / "procrustes.csv", "c_x", "c_y"), [[0.4, 0.3]] * 2, atol=1e-4)
    np.testing.assert_allclose(*(gp.read_image(out / name) for name in column(out / "crops.csv", "crop")), atol=1e-3)


def test_scales_come_from_a_table_or_from_the_ruler_in_the_image(tmp_path, out):
    labels = gp.read_labels(write_study(tmp_path, 4, labelled=4))
    true = [draw_photograph(seed)[2].per_pixel for seed in range(4)]
    scaled = {specimen.image: labels.scale_of(specimen) for specimen in labels.instances[:2]}
    labels = Labels(labels.landmarks, tuple(replace(specimen, scale=None) for specimen in labels.instances), scaled)
    exports.export(labels, out)
    np.testing.assert_allclose(numbers(out / "measurements.csv", "units_per_pixel"), true, rtol=0.005)
    (tmp_path / "scales.csv").write_text("image,units_per_pixel,unit\nW000.png,,\nW002.png,7,mm\n")
    exports.export(labels, out, scale_table=tmp_path / "scales.csv", read_rulers=False)
    np.testing.assert_allclose(numbers(out / "measurements.csv", "units_per_pixel"), [*true[:2], 7, NAN])


def test_two_digitisations_count_once_and_neighbours_twice(tmp_path, out):
    worm = np.array([[20.0, 10], [20, 60], [20, 110]])
    objects = [instance(tmp_path / "a.png", np.add(worm, (down, 0)), str(at)) for at, down in enumerate((0, 6, 1))]
    exports.export(Labels(WORM, tuple(objects)), out)
    assert column(out / "measurements.csv", "replicate_of") == ["", "", "0"]
    assert column(out / "images.csv", "count") == ["2"]


def circle(count, radii=(20, 20)):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.add((50, 80), np.column_stack([np.sin(angles), np.cos(angles)]) * radii)


def test_curves_give_lengths_areas_semilandmarks_and_sliders(tmp_path, out):
    landmarks = Landmarks(("a", "b"), curves=(Curve("edge", 5, start="a", end="b"), Curve("rim", 4, closed=True)))
    traces = {"edge": Trace(BOX[[2, 1]]), "rim": Trace(circle(360))}
    specimen = instance(blank(tmp_path / "a.png"), BOX[[0, 3]], traces=traces, scale=Scale(0.5, "mm"))
    exports.export(Labels(landmarks, (specimen,)), out)
    measured = numbers(out / "measurements.csv", "edge_length_px", "rim_perimeter_real", "rim_area_real")
    np.testing.assert_allclose(measured, [[110, 20 * np.pi, 100 * np.pi]], rtol=1e-3)
    assert column(out / "coordinates.csv", "curve") == ["", "", *["edge"] * 3, *["rim"] * 4]
    np.testing.assert_allclose(
        numbers(out / "coordinates.csv", "x_px", "y_px")[2:5], [[37.5, 10], [50, 25], [37.5, 40]]
    )
    expected = [[1, 3, 4], [3, 4, 5], [4, 5, 2], [9, 6, 7], [6, 7, 8], [7, 8, 9], [8, 9, 6]]
    assert numbers(out / "sliders.csv", "before", "slide", "after").tolist() == expected
    written = gp.read_labels(out / "semilandmarks.tps").instances[0].points
    np.testing.assert_allclose(written, numbers(out / "coordinates.csv", "y_px", "x_px"))


def test_outlines_traced_from_anywhere_and_either_way_have_one_shape(tmp_path):
    egg = circle(240, radii=(15, 30))
    egg[:, 0] = 50 + (egg[:, 0] - 50) * (1 + (egg[:, 1] - 80) / 80)
    traces = (egg, np.roll(egg, 77, axis=0), np.roll(egg[::-1], 150, axis=0) @ [[0, 1], [-1, 0]])
    objects = tuple(instance(tmp_path / "a.png", [], traces={"rim": Trace(points)}) for points in traces)
    fitted = exports.procrustes(Labels(Landmarks((), curves=(Curve("rim", 24, closed=True),)), objects))
    assert np.linalg.norm(fitted.points - fitted.points[0], axis=(1, 2)).max() < 0.02


def test_shape_space_finds_a_planted_change_and_leaves_out_the_incomplete(tmp_path):
    amounts = np.array([-2.0, -1, 0, 1, 2, 0])
    shapes = BOX + amounts[:, None, None] * [[0, 1], [0, -1], [0, 0], [0, 0]]
    shapes[-1, 0] = NAN
    labels = labels_of("abcd", *(instance(tmp_path / "a.png", shape * (2 + at)) for at, shape in enumerate(shapes)))
    space = exports.shape_space(labels)
    assert space.shares[0] > 0.999
    assert abs(np.corrcoef(space.scores[:5, 0], amounts[:5])[0, 1]) > 0.999
    assert np.isnan(space.scores[5]).all()
    np.testing.assert_allclose(space.shape_at(0, space.scores[4, 0]), exports.procrustes(labels).points[4], atol=2e-3)


def test_each_class_is_measured_by_its_own_landmarks_or_its_box(tmp_path, out):
    path = blank(tmp_path / "a.png")
    objects = [
        instance(path, BOX, class_name="whole"),
        instance(path, [*BOX[:2] + 50, [NAN, NAN], [NAN, NAN]], "1", class_name="rod"),
        instance(path, BOX * NAN, "2", class_name="cell", box=np.array([[0.0, 0], [4, 9]])),
    ]
    exports.export(labels_of("abcd", *objects), out, crops=True)
    measured = numbers(out / "measurements.csv", "centroid_size_px", "box_width_px")
    np.testing.assert_allclose(measured, [[50, NAN], [800**0.5, NAN], [NAN, 10]])
    assert column(out / "images.csv", "count", "count_cell", "count_rod", "count_whole") == [["3", "1", "1", "1"]]
    assert gp.read_image(out / column(out / "crops.csv", "crop")[2]).shape == (5, 10)


def test_a_plate_with_known_counts_and_empty_wells_comes_out_exactly(tmp_path, out):
    counts = {"A/1/0": (2, 1), "A/1/1": (1, 0), "A/2/0": (0, 0), "B/1/0": (0, 3)}
    fields = {name: np.zeros((2, 120, 100), np.uint16) for name in counts}
    plate = tmp_path / "screen.zarr"
    objects = []
    for name, (live, dead) in counts.items():
        for at, kind in enumerate(["live"] * live + ["dead"] * dead):
            row = 10 + 35 * at
            fields[name][:, row - 3 : row + 4, 7:54] = fields[name][:, row : row + 24, 47:54] = [[[100]], [[7 + at]]]
            points = [[row, 10], [row, 50], [row + 20, 50]]
            objects.append(instance(plate / name, points, str(at), Source.PREDICTED, class_name=kind, score=0.9))
    write_plate(plate, fields)
    lacking = {ImageRef(plate / "A/2/0"): Absence.NOTHING_FOUND}
    options = {"intensity": True, "label_images": True, "horizontal": True, "heading": ("tail", "middle")}
    exports.export(Labels(WORM, tuple(objects)), out, lacking=lacking, **options)

    wells = column(out / "wells.csv", "plate", "well", "images", "count", "count_live", "count_dead")
    assert wells == [["screen", "A1", *"2431"], ["screen", "A2", *"1000"], ["screen", "B1", *"1303"]]
    medians = ("median_skeleton_length_real", "median_angle_head_middle_tail_deg", "median_mean_Brightfield")
    np.testing.assert_allclose(numbers(out / "wells.csv", *medians), [[30, 90, 7.5], [NAN] * 3, [30, 90, 8]])
    assert column(out / "images.csv", "field", "count") == [["0", "3"], ["1", "1"], ["0", "0"], ["0", "3"]]
    assert column(out / "measurements.csv", "mean_DAPI", "heading_deg", "label")[1] == ["100", "90", "2"]
    painted = gp.read_image(out / column(out / "measurements.csv", "label_image")[0])
    assert (painted[[10, 45, 80, 20], 30].tolist(), (painted[fields["A/1/0"][0] == 0] == 0).all()) == (
        [1, 2, 3, 0],
        True,
    )
    # The tail's 20 px now run level and to the right, and the head's 40 px upright.
    crop = gp.read_image(out / "crops/000002_screen_A1_0.tif", channel=0)
    assert ((crop > 50).sum(axis=0).argmax() > crop.shape[1] / 2, crop.shape[0] > crop.shape[1]) == (True, True)


def test_a_focal_stack_is_one_image_and_each_object_is_measured_in_its_plane(tmp_path, out):
    planes = np.arange(4, dtype=np.uint8)[:, None, None] * np.ones((60, 60), np.uint8)
    tifffile.imwrite(tmp_path / "z.tif", planes, ome=True, metadata={"axes": "ZYX"})
    tifffile.imwrite(tmp_path / "tz.tif", [planes, planes + 10], ome=True, metadata={"axes": "TZYX"})
    objects = [instance(tmp_path / "z.tif", BOX, frame=plane, columns={"plane": str(plane)}) for plane in (1, 3)]
    objects.append(instance(tmp_path / "tz.tif", BOX, frame=1, columns={"plane": "3"}))
    exports.export(labels_of("abcd", *objects), out, intensity=True)
    assert column(out / "measurements.csv", "mean_0") == ["1", "3", "13"]
    assert column(out / "images.csv", "frame", "count") == [["1", "1"], ["", "2"]]
    assert not (out / "tracks.csv").exists()


def test_a_track_has_the_length_of_its_path_whichever_points_go_missing(tmp_path, out):
    walks = {frame: BOX + frame * np.array([3, 4]) for frame in (0, 1, 2, 5)}
    walks[1][0] = NAN
    film = tmp_path / "film.mp4"
    objects = [instance(film, points, "male", frame=frame, scale=Scale(2, "mm")) for frame, points in walks.items()]
    objects += [instance(film, BOX + 200, "female", frame=frame) for frame in (0, 1)]
    exports.export(labels_of("abcd", *objects), out)
    rows = column(out / "tracks.csv", "instance", "last_frame", "frames", "path_px", "a_path_px", "path_real")
    assert rows == [["male", "5", "4", "25", "25", "50"], ["female", "1", "2", "0", "0", ""]]


def test_a_film_gives_times_speeds_and_signed_angles(tmp_path):
    film = tmp_path / "film.tif"
    metadata = {"axes": "TYX", "finterval": 0.5}
    tifffile.imwrite(film, np.zeros((6, 9, 9), np.uint8), imagej=True, metadata=metadata)
    bent = {0: 10, 1: 10, 5: -10}
    worms = {frame: np.add([[0.0, 0], [0, 10], [down, 10]], (0, 3 * frame)) for frame, down in bent.items()}
    worms[5][:, 0] += 20 / 3  # The centre moves only sideways.
    objects = [instance(film, worms[frame], frame=frame, scale=Scale(2, "mm")) for frame in (5, 0, 1)]
    tables, _ = exports.tabulate(Labels(WORM, tuple(objects)))
    table = tables["measurements"].sort_values("frame")
    np.testing.assert_allclose(table["time_s"], [0, 0.5, 2.5])
    speeds = table[["speed_px_per_frame", "speed_px_per_s", "speed_real_per_s"]]
    np.testing.assert_allclose(speeds, [[NAN] * 3, [3, 6, 12], [3, 6, 12]])
    assert table["signed_angle_head_middle_tail_deg"].tolist() == [90, 90, -90]
    assert table["angle_head_middle_tail_deg"].tolist() == [90] * 3
    np.testing.assert_allclose(tables["tracks"][["duration_s", "mean_speed_real_per_s"]], [[2.5, 12]])
    assert tables["images"]["time_s"].tolist() == [0, 0.5, 2.5]

    film.unlink()
    tables, notes = exports.tabulate(Labels(WORM, tuple(objects)))
    assert tables["measurements"]["speed_px_per_s"].isna().all()
    assert any("fps" in note for note in notes)
    assert exports.tabulate(Labels(WORM, tuple(objects)), fps=10)[0]["measurements"]["speed_px_per_s"][2] == 30


def test_a_detection_run_becomes_tables_with_a_row_for_every_image(tmp_path):
    images = [ImageRef(tmp_path / f"{name}.png") for name in "abc"]
    found = Mock(as_instance=lambda image, name: instance(image.path, BOX, name, Source.PREDICTED, score=0.9))
    results = [Result(images[0], {"0": found}, scale=Scale(2, "mm")), Result(images[1]), Result(images[2], error="x")]
    table = exports.tabulate_results(iter(results), Landmarks(tuple("abcd")), read_rulers=False)[0]["measurements"]
    assert table["image"].tolist() == [str(image.path) for image in images]
    assert table["status"].tolist() == ["found", "nothing found", "unreadable"]
    np.testing.assert_allclose(table["centroid_size_real"], [100, NAN, NAN])


def test_a_label_image_fills_outlines_hulls_and_boxes_with_the_smaller_on_top(tmp_path):
    landmarks = Landmarks(tuple("abcd"), curves=(Curve("rim", 8, closed=True),))
    objects = [
        instance(tmp_path, BOX * NAN, box=np.array([[20.0, 20], [24, 29]])),
        instance(tmp_path, BOX + 0.5),
        instance(tmp_path, BOX + 50, traces={"rim": Trace(circle(90))}),
        instance(tmp_path, BOX + 500),
    ]
    areas = np.bincount(exports.label_image(landmarks, objects, (100, 160)).ravel())
    assert areas[1:].tolist() == [50, 1200 - 50, pytest.approx(400 * np.pi, rel=0.02)]


@pytest.mark.parametrize("seed", range(5))
def test_an_outline_is_filled_as_matplotlib_fills_it(tmp_path, seed):
    outline = np.random.default_rng(seed).uniform(-20, 80, (9, 2))
    landmarks = Landmarks((), curves=(Curve("rim", 8, closed=True),))
    painted = exports.label_image(landmarks, [instance(tmp_path, [], traces={"rim": Trace(outline)})], (50, 60))
    np.testing.assert_array_equal(painted.ravel(), Polygon(outline).contains_points(list(np.ndindex(50, 60))))


def test_semilandmarks_on_oblong_pixels_are_evenly_spaced_in_real_lengths(tmp_path, out):
    corner = Trace(np.array([[10.0, 10], [10, 30], [20, 30]]))
    specimen = instance(blank(tmp_path / "a.png"), [], traces={"edge": corner}, scale=Scale(1, "um", 2))
    exports.export(Labels(Landmarks((), curves=(Curve("edge", 3),)), (specimen,)), out)
    assert numbers(out / "coordinates.csv", "x_real", "y_real").tolist() == [[10, 20], [30, 20], [30, 40]]


def test_wells_come_in_the_order_of_their_numbers(tmp_path, out):
    objects = (instance(tmp_path / f"{well}.png", BOX) for well in ("B10", "B2", "A3"))
    exports.export(labels_of("abcd", *objects), out, pattern="{well}")
    assert column(out / "wells.csv", "well") == ["A3", "B2", "B10"]


def test_a_file_is_no_folder_to_export_into(tmp_path):
    with pytest.raises(gp.GaborPartsError, match="needs a folder"):
        exports.export(labels_of("abcd", instance(tmp_path / "a.png", BOX)), blank(tmp_path / "b.png"))


@pytest.mark.parametrize("fault", ["missing images", "interrupted", "a table is open elsewhere"])
def test_a_failed_export_leaves_the_last_one_whole(tmp_path, out, monkeypatch, fault):
    def contents():
        return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    def progress(stage, done, total):
        if fault == "interrupted" and done:
            raise KeyboardInterrupt

    def move(source, target):
        if source.name == ".new.measurements.csv":
            raise PermissionError
        return source.rename(target)

    images = [blank(tmp_path / f"{name}.png") for name in "ab"]
    exports.export(labels_of("abcd", *(instance(path, BOX) for path in images)), out, crops=True)
    before = contents()
    larger = labels_of("abcd", *(instance(path, BOX + 1) for path in images))
    if fault == "missing images":
        for path in images:
            path.unlink()
    monkeypatch.setattr(type(out), "replace", move)
    with pytest.raises({"missing images": gp.GaborPartsError, "interrupted": KeyboardInterrupt}.get(fault, OSError)):
        exports.export(larger, out, crops=True, progress=progress)
    assert contents() == before


@pytest.mark.parametrize("units", [("mm", "MM"), ("um", "\N{MICRO SIGN}m"), ("inch", "Inch")])
def test_a_unit_has_one_spelling(tmp_path, out, units):
    objects = [instance(tmp_path / f"{at}.png", BOX, scale=Scale(2, unit)) for at, unit in enumerate(units)]
    exports.export(labels_of("abcd", *objects), out)
    assert column(out / "measurements.csv", "unit") == [units[0]] * 2


def test_a_plates_fields_are_called_by_their_wells(tmp_path, out):
    plate = tmp_path / "screen.zarr"
    write_plate(plate, {f"B/{col}/0": np.zeros((2, 60, 60), np.uint16) for col in "123"})
    labels = labels_of("abcd", *(instance(plate / f"B/{col}/0", BOX) for col in "12"))
    notes = exports.export(labels, out, crops=True, lacking={ImageRef(plate / "B/3/0"): Absence.NOTHING_FOUND})
    assert "screen_B3_0" in notes[0]
    assert column(out / "crops.csv", "crop")[1] == "crops/000002_screen_B2_0.tif"
    gp.write_labels(labels, tmp_path / "a.tps")
    assert "ID=screen_B2_0" in (tmp_path / "a.tps").read_text()


def test_exported_images_do_not_become_specimens(tmp_path, out):
    (tmp_path / "crops").mkdir()
    image = blank(tmp_path / "crops/a.png")
    exports.export(labels_of("abcd", instance(image, BOX)), out, crops=True, label_images=True)
    assert list_images(tmp_path) == [image]
    assert len(list_images(out / "crops")) == 1


def test_an_export_does_not_hide_the_users_own_images(tmp_path):
    own = blank(tmp_path / "objects/b.png")
    image = blank(tmp_path / "a.png")
    exports.export(labels_of("abcd", instance(image, BOX)), tmp_path, crops=True)
    assert list_images(tmp_path) == [image, own]
