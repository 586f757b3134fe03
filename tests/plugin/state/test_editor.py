import copy
import random

import numpy as np
import pytest
from plugin.fakes import TRIANGLE, box, detection, label, open_path, predict

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.labels import Source
from napari_gabor_parts.plugin.state.editor import Editor, prompt
from napari_gabor_parts.plugin.state.results import State
from napari_gabor_parts.plugin.state.targets import Spot


@pytest.fixture
def editor(edit, blanks):
    return edit(blanks)


def test_clicks_go_through_the_names_and_pass_over_a_hidden_one(editor):
    assert prompt(editor) == "Click landmark a."
    editor.click((1, 2))
    editor.skip()
    assert prompt(editor) == "Click landmark c."
    editor.click((3, 4))
    np.testing.assert_array_equal(editor.objects[0].points, [[1, 2], [np.nan, np.nan], [3, 4]])
    with pytest.raises(LabelsError, match="new object"):
        editor.click((5, 6))


def test_a_landmark_chosen_out_of_turn_is_followed_by_those_left_open(editor):
    editor.aim_at(2)
    editor.click((3, 4))
    assert editor.target == Spot("0", 0)


def test_a_second_object_leaves_the_first_alone(editor):
    label(editor)
    editor.new_object()
    label(editor, TRIANGLE + 1)
    np.testing.assert_array_equal([instance.points for instance in editor.objects], [TRIANGLE, TRIANGLE + 1])


def test_an_unfinished_object_is_taken_up_after_reopening(editor, edit, blanks):
    editor.click((1, 2))
    again = edit(blanks)
    again.go(editor.image)
    assert again.target == Spot("0", 1)


def test_each_point_records_who_placed_it(editor):
    predict(editor.project, editor.image, detection())
    image = editor.image
    editor.drag(Spot("0", 1), (7, 7))
    assert editor.objects[0].sources == (Source.PREDICTED, Source.CORRECTED, Source.PREDICTED)
    editor.accept()
    assert editor.project.objects(image)[0].sources == (Source.ACCEPTED, Source.CORRECTED, Source.ACCEPTED)
    assert editor.image != image


def test_unchecked_predictions_are_not_training_labels(editor):
    for image in editor.project.catalogue.images:
        predict(editor.project, image, detection(), detection(TRIANGLE + 9))
    editor.drag(Spot("1", 0), (7, 7))
    (instance,) = editor.project.training_labels().instances
    np.testing.assert_array_equal(instance.checked_points, [[7, 7], [np.nan] * 2, [np.nan] * 2])


def test_a_refit_moves_only_undecided_points_and_is_undone_with_its_drag(editor):
    predict(editor.project, editor.image, detection())
    editor.move({Spot("0", 2): None})
    editor.drag(Spot("0", 0), (7, 7))
    editor.refit(editor.objects[0], detection(TRIANGLE + 3))
    np.testing.assert_array_equal(editor.objects[0].points, [[7, 7], TRIANGLE[1] + 3, [np.nan] * 2])
    editor.undo()
    np.testing.assert_array_equal(editor.objects[0].points[:2], TRIANGLE[:2])


def test_a_refit_that_comes_after_another_edit_is_dropped(editor):
    predict(editor.project, image := editor.image, detection())
    editor.drag(Spot("0", 0), (7, 7))
    dragged = editor.objects[0]
    editor.accept()
    editor.refit(dragged, detection(TRIANGLE + 3))
    np.testing.assert_array_equal(editor.project.objects(image)[0].points[1:], TRIANGLE[1:])


def test_rejecting_keeps_hand_points_and_can_be_limited_to_one_object(editor):
    predict(editor.project, editor.image, detection(), detection(TRIANGLE + 9), detection(TRIANGLE + 20))
    editor.drag(Spot("0", 0), (7, 7))
    editor.selected = "1"
    editor.reject()
    assert [(instance.name, instance.placed) for instance in editor.objects] == [("0", [0, 1, 2]), ("2", [0, 1, 2])]
    editor.reject()
    assert [(instance.name, instance.placed) for instance in editor.objects] == [("0", [0])]


def test_a_rejection_outlasts_reopening_and_new_predictions(editor, edit, blanks):
    predict(editor.project, editor.image, detection())
    editor.reject()
    project = edit(blanks).project
    predict(project, editor.image, detection())
    assert (project.state(editor.image), project.objects(editor.image)) == (State.CHECKED, ())


def test_undo_goes_to_the_image_of_the_edit(editor):
    first = editor.image
    editor.click((1, 2))
    editor.step(1)
    editor.undo()
    assert (editor.image, editor.objects, editor.target) == (first, (), Spot("0", 0))


def test_stepping_follows_a_queue(editor):
    images = editor.project.catalogue.images
    editor.follow([images[0], images[3]])
    editor.step(1)
    assert (editor.image, editor.neighbour(1)) == (images[3], None)


class Reference:
    """Labels as {image: {(object, landmark): (row, col, source)}}, copied whole for undo."""

    def __init__(self):
        self.now = {"names": ["a", "b", "c"], "images": {}}
        self.past = []
        self.future = []

    def begin(self):
        self.past.append(copy.deepcopy(self.now))
        self.future.clear()

    def travel(self, source, target):
        if source:
            target.append(self.now)
            self.now = source.pop()


def as_dictionaries(project):
    names = project.landmarks.names
    images = {
        image: {
            (instance.name, names[i]): (*instance.points[i], instance.sources[i])
            for instance in objects
            for i in instance.placed
        }
        for image, objects in project.document.objects.items()
    }
    return {"names": list(names), "images": images}


@pytest.mark.parametrize("seed", range(8))
def test_random_edits_undos_and_reopenings_match_a_reference(edit, blanks, seed):
    rng = random.Random(seed)
    reference = Reference()
    edit(blanks)
    editor = edit(blanks)
    actions = "click click click drag delete skip new go accept reject undo undo redo rename add order reopen"
    for turn in range(150):
        action = rng.choice(actions.split())
        project = editor.project
        image = editor.image
        names = reference.now["names"]
        point = (rng.uniform(0, 39), rng.uniform(0, 59))
        here = reference.now["images"].get(image)
        guess = {("0", name): (float(i), 2.0 * i, Source.PREDICTED) for i, name in enumerate(names)}
        if action in ("accept", "reject") and here is None:
            predict(project, image, detection([value[:2] for value in guess.values()]))
            getattr(editor, action)()
            project.propose(image, None)
            reference.begin()
            accepted = {key: (*value[:2], Source.ACCEPTED) for key, value in guess.items()}
            reference.now["images"][image] = accepted if action == "accept" else {}
        elif action in ("click", "skip") and editor.target:
            key = (editor.target.instance, names[editor.target.landmark])
            reference.begin()
            if action == "click":
                editor.click(point)
                reference.now["images"].setdefault(image, {})[key] = (*point, Source.HAND)
            else:
                editor.skip()
                reference.now["images"].setdefault(image, {})
        elif action in ("drag", "delete") and here:
            key = rng.choice(sorted(here))
            editor.move({Spot(key[0], names.index(key[1])): point if action == "drag" else None})
            reference.begin()
            source = here.pop(key)[2]
            if action == "drag":
                here[key] = (*point, Source.HAND if source is Source.HAND else Source.CORRECTED)
        elif action in ("rename", "add", "order"):
            old = rng.choice(names)
            new = f"{turn:03}"
            order = rng.sample(names, max(2, len(names) - rng.randrange(2)))
            document = project.document
            project.edit(
                {"rename": document.with_renamed(old, new), "add": document.with_added([new])}.get(action)
                or document.with_order(order)
            )
            reference.begin()
            renamed = {old: new} if action == "rename" else {}
            names[:] = {"add": [*names, new], "order": order}.get(action, [renamed.get(n, n) for n in names])
            for path, points in reference.now["images"].items():
                moved = {(owner, renamed.get(name, name)): value for (owner, name), value in points.items()}
                reference.now["images"][path] = {key: moved[key] for key in moved if key[1] in names}
        elif action == "undo":
            editor.undo()
            reference.travel(reference.past, reference.future)
        elif action == "redo":
            editor.redo()
            reference.travel(reference.future, reference.past)
        elif action == "new":
            editor.new_object()
        elif action == "go":
            editor.go(rng.choice(project.catalogue.images))
        elif action == "reopen":
            editor = edit(blanks)
            reference.past = []
            reference.future = []
        assert as_dictionaries(editor.project) == reference.now, (turn, action)
    assert as_dictionaries(edit(blanks).project) == reference.now


def test_a_box_stays_a_box_however_its_corners_move(blanks):
    editor = Editor(open_path(blanks).project)
    predict(editor.project, editor.image, box(0, 0, 10, 10))
    editor.move({Spot("0", 0): (20, 20), Spot("0", 1): (30, 30)})
    assert editor.objects[0].box.tolist() == [[20, 20], [30, 30]]
    editor.drag(Spot("0", 0), (35, 25))
    assert editor.objects[0].box.tolist() == [[30, 25], [35, 30]]


def test_after_a_drag_only_a_doubtful_point_follows_and_only_to_a_different_and_surer_place(edit, blanks):
    editor = edit(blanks)
    editor.project.edit(editor.project.document.with_added(["d", "e"]))
    points = np.array([*TRIANGLE, (20, 20), (30, 30)])
    predict(editor.project, editor.image, detection(points, confidence=[0.3, 0.9, 0.3, 0.3, 0.45]))
    editor.drag(Spot("0", 0), points[0])
    fit = detection(points + np.array([[5], [5], [5], [0.2], [5]]), confidence=[0.4, 0.95, 0.4, 0.4, 0.4])
    editor.refit(editor.objects[0], fit, after_drag=True)
    assert (editor.objects[0].points - points)[:, 0].tolist() == [0, 0, 5, 0, 0]
    assert editor.objects[0].confidence[1:].tolist() == [0.9, 0.4, 0.3, 0.45]
