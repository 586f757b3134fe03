import numpy as np
import pytest
from label_examples import NAN, blank, instance, labels_of

from napari_gabor_parts.io.label_files import write_labels

WING = np.array([[0.0, 0], [-8, 30], [0, 60], [20, 35], [5, 20]])
SPINE = np.column_stack([np.zeros(5), np.arange(5) * 15.0])


def notes_on(shapes, path):
    rng = np.random.default_rng(0)
    image = blank(path.with_name("a.png"))
    turns = np.exp(2j * np.pi * rng.random((len(shapes), 1)))
    posed = ((shapes + rng.normal(0, 1, np.shape(shapes))) @ (1, 1j) * turns)[..., None].view(float) + 50
    labels = labels_of("abcde", *(instance(image, points, str(name)) for name, points in enumerate(posed)))
    return [note for note in write_labels(labels, path) if "mirror" in note]


@pytest.mark.parametrize("name", ["a.tps", "a.wide.csv"])
def test_the_rarer_hand_is_counted(tmp_path, name):
    shapes = np.array([WING * (1, -1)] * 3 + [WING] * 7)
    shapes[1, 4] = shapes[5, 0] = shapes[6, 1:] = NAN
    (note,) = notes_on(shapes, tmp_path / name)
    assert note.endswith("(3)")


@pytest.mark.parametrize("shape", [WING, SPINE])
def test_one_hand_or_a_straight_animal_gets_no_note(tmp_path, shape):
    assert notes_on(np.array([shape] * 50), tmp_path / "a.tps") == []
