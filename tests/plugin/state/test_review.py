import numpy as np
from plugin.fakes import TRIANGLE, detection, label, predict

from napari_gabor_parts.labels import ImageRef
from napari_gabor_parts.plugin.state.predictions import Prediction
from napari_gabor_parts.plugin.state.review import review
from napari_gabor_parts.plugin.state.suggestions import suggest
from napari_gabor_parts.samples.synthetic import draw_specimen


def test_results_come_worst_first(edit, blanks):
    editor = edit(blanks)
    rng = np.random.default_rng(0)
    project = editor.project
    label(editor)
    kinds = ["sure", "sure too", "doubtful", "odd", "empty", "broken"]
    images = {kind: ImageRef(blanks / kind) for kind in kinds}
    for kind, confidence in [("sure", 0.9), ("sure too", 0.8), ("doubtful", 0.3)]:
        predict(project, images[kind], detection(TRIANGLE + rng.normal(0, 0.01, (3, 2)), 0.95, confidence))
    predict(project, images["odd"], detection(TRIANGLE + np.array([[0, 0], [0, 15], [0, 0]]), 1.0, 1.0))
    predict(project, images["empty"], detection(score=0.2))
    project.predict({images["broken"]: Prediction(error="cut short")})
    rows = review(project).rows
    assert [row.image.path.name for row in rows] == [*kinds[::-1], "1.png"]
    assert [row.problem for row in rows[:4]] == ["cut short", "nothing found", "odd shape", ""]


def test_suggestions_differ_from_the_labelled_images_and_from_each_other(tmp_path):
    def stripes(axis):
        return np.indices((64, 64))[axis] // 16 % 2

    pictures = {"known": stripes(0), "brighter": 3 * stripes(0) + 9, "new": stripes(1), "twin": stripes(1)}
    pictures["other"] = stripes(0) ^ stripes(1)
    known, *rest = (ImageRef(tmp_path / name) for name in pictures)
    chosen = suggest(rest, [known], lambda image: pictures[image.path.name], None, count=2)
    assert {image.path.name for image in chosen} == {"new", "other"}


def test_among_images_that_look_alike_the_doubtful_one_is_suggested(tmp_path, model):
    wing = draw_specimen(100)[0]
    # Shuffling the pixels within each block keeps the thumbnail and destroys the wing.
    blocks = wing.reshape(16, 24, 16, 32).swapaxes(1, 2).reshape(16, 16, -1)
    shuffled = np.random.default_rng(0).permuted(blocks, axis=2).reshape(16, 16, 24, 32).swapaxes(1, 2)
    pictures = {"known": draw_specimen(0)[0], "clear": wing, "spoilt": shuffled.reshape(wing.shape)}
    known, *rest = (ImageRef(tmp_path / name) for name in pictures)
    assert suggest(rest, [known], lambda image: pictures[image.path.name], model)[0].path.name == "spoilt"


def test_an_unusual_shape_stays_flagged_under_a_new_name_and_on_another_day(edit, blanks):
    project = edit(blanks).project
    predict(project, project.catalogue.images[0], detection())
    predict(project, project.catalogue.images[1], detection(unusual=True))
    project.save_as(blanks / "new.labels.csv")
    result = review(edit(blanks / "new.labels.csv").project)
    assert [(row.image.path.name, row.problem) for row in result.rows] == [("2.png", "odd shape"), ("1.png", "")]
    assert result.odd.tolist() == [False, True]


def test_suggestions_cover_every_group_and_every_cluster_of_looks(tmp_path):
    rng = np.random.default_rng(0)
    looks = rng.random((3, 16, 16))
    images = [ImageRef(tmp_path / str(number)) for number in range(300)]
    look_of = {image: 0 if number < 270 else 1 + number % 2 for number, image in enumerate(images)}
    pictures = {image: looks[look_of[image]] + rng.normal(0, 0.05, (16, 16)) for image in images}
    columns = {image: {"ID": image.path.name, "species": "common"} for image in images}
    columns[images[101]]["species"] = "rare"
    chosen = suggest(images[1:], images[:1], pictures.__getitem__, None, columns=columns, count=3)
    assert (images[101] in chosen, {look_of[image] for image in chosen}, len(chosen)) == (True, {0, 1, 2}, 3)
