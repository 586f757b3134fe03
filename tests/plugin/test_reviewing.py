import numpy as np
from plugin.fakes import TRIANGLE, detection, label, predict

from napari_gabor_parts.labels import ImageRef
from napari_gabor_parts.plugin.controller.reviewing import survey
from napari_gabor_parts.plugin.state.predictions import Prediction


def test_results_come_worst_first(edit, blanks):
    editor = edit(blanks)
    rng = np.random.default_rng(0)
    project = editor.project
    label(editor)
    kinds = ["sure", "sure too", "odd", "doubtful", "empty", "broken"]
    images = {kind: ImageRef(blanks / kind) for kind in kinds}
    for kind, confidence in [("sure", 0.9), ("sure too", 0.8), ("doubtful", 0.3)]:
        predict(project, images[kind], detection(TRIANGLE + rng.normal(0, 0.01, (3, 2)), 0.95, confidence))
    predict(project, images["odd"], detection(TRIANGLE + np.array([[0, 0], [0, 15], [0, 0]]), 1.0, 1.0))
    predict(project, images["empty"], detection(score=0.2))
    project.predict({images["broken"]: Prediction(error="cut short")})
    rows = survey(project).rows
    assert [row.image.path.name for row in rows] == [*kinds[::-1], "1.png"]
    assert [row.problem for row in rows[:4]] == ["cut short", "nothing found", "", "odd shape"]


def test_an_unusual_shape_stays_flagged_under_a_new_name_and_on_another_day(edit, blanks):
    project = edit(blanks).project
    predict(project, project.catalogue.images[0], detection())
    predict(project, project.catalogue.images[1], detection(unusual=True))
    project.save_as(blanks / "new.labels.csv")
    result = survey(edit(blanks / "new.labels.csv").project)
    assert [(row.image.path.name, row.problem) for row in result.rows] == [("2.png", "odd shape"), ("1.png", "")]
