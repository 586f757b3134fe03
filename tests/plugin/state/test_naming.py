import pytest

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.labels import Curve, Labels, Landmarks
from napari_gabor_parts.plugin.state import naming
from napari_gabor_parts.plugin.state.document import Document


@pytest.mark.parametrize(
    ("text", "existing", "names"),
    [
        (" snout,left ear ; 01\t\n", (), ["snout", "left ear", "01"]),
        ("3", (), ["1", "2", "3"]),
        ("13", ("12",), ["13"]),
        ("", (), []),
    ],
)
def test_typed_names(text, existing, names):
    assert naming.parse_names(text, existing) == names


def test_a_huge_count_is_refused():
    with pytest.raises(LabelsError, match="at most 1000"):
        naming.parse_names("99999999999")


@pytest.mark.parametrize("names", [["a", "a"], ["a", " "]])
def test_names_must_be_distinct_and_visible(names):
    with pytest.raises(LabelsError):
        naming.with_names(Landmarks(()), names)


def test_links_follow_a_renaming_and_go_with_a_removal():
    landmarks = Landmarks(("a", "b", "c"), (("a", "b"), ("b", "c")), (("a", "b"),))
    assert naming.with_names(landmarks, ["z", "b"], {"a": "z"}) == Landmarks(("z", "b"), (("z", "b"),), (("z", "b"),))


def test_links_toggle_and_a_landmark_has_one_partner():
    plain = Landmarks(("a", "b", "c"))
    assert naming.toggle_link(naming.toggle_link(plain, "a", "b"), "b", "a") == plain
    paired = naming.toggle_pair(naming.toggle_pair(plain, "a", "b"), "b", "c")
    assert paired.pairs == (("b", "c"),)
    assert naming.toggle_pair(paired, "c", "b") == plain


def test_a_landmark_cannot_take_the_name_of_a_curve():
    document = Document.of(Labels(Landmarks(("a",), curves=(Curve("rim", 9),))))
    for change in (lambda: document.with_added(["rim"]), lambda: document.with_renamed("a", "rim")):
        with pytest.raises(LabelsError, match="already a curve named 'rim'"):
            change()


def test_a_misspelt_landmark_is_refused():
    document = Document.of(Labels(Landmarks(("a",))))
    for change in (lambda: document.with_renamed("b", "c"), lambda: document.with_order(["b"])):
        with pytest.raises(LabelsError, match="no landmark named 'b'"):
            change()
