import pytest

from napari_gabor_parts.errors import LabelsError, Remedy
from napari_gabor_parts.plugin import annotate_in_viewer
from napari_gabor_parts.plugin.controller.notices import reporting
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.widgets.controls import CAUTION
from napari_gabor_parts.plugin.widgets.detect import DetectWidget


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("min_score", " Give 'Threshold' in 'Detect'."),
        ("use_predicted", " Give 'Use predicted' under 'Expert settings' in 'Train model'."),
        ("overwrite", " Choose another name."),
        ("workers", ""),
    ],
)
def test_an_error_names_the_control_that_would_help_and_leaves_the_user_s_text_alone(notices, option, advice):
    with reporting():
        raise LabelsError("--images {}.csv is wrong.", Remedy(option, "Give {}."))
    assert notices == ["--images {}.csv is wrong." + advice]


def test_a_notice_is_a_headline_with_details_on_request_and_amber_only_for_action(make, viewer_model):
    bar = make(DetectWidget).notice
    notices = Workspace.of(viewer_model).notices
    notices.tell("Wrote a.tps.", "boxes are left out")
    assert (bar.headline.value, bar.details.value, bar.headline.native.styleSheet()) == ("Wrote a.tps.", "", "")
    bar.more.native.click()
    assert bar.details.value == "• boxes are left out"
    notices.warn("Two images are missing.")
    assert (bar.details.value, bar.more.native.isHidden(), bar.headline.native.styleSheet()) == ("", True, CAUTION)
    bar.dismiss.native.click()
    assert bar.isHidden()


@pytest.mark.parametrize("needs_action", [False, True])
def test_only_a_notice_that_needs_action_outlasts_the_next_click(qapp, viewer_model, blanks, needs_action):
    editor = annotate_in_viewer(viewer_model, blanks, names=["a"], assist=False)
    notices = Workspace.of(viewer_model).notices
    (notices.warn if needs_action else notices.tell)("Two images are missing.")
    editor.click((1, 1))
    assert bool(notices.headline) == needs_action
