import pytest

from napari_gabor_parts.errors import LabelsError, Remedy
from napari_gabor_parts.plugin.controller.notices import reporting
from napari_gabor_parts.plugin.controller.workspace import Workspace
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


def test_notes_stay_in_the_widget_until_they_are_dismissed(make, viewer_model):
    bar = make(DetectWidget).notice
    Workspace.of(viewer_model).notices.tell("Wrote a.tps.", "boxes are left out")
    assert (bar.isHidden(), bar.text.value) == (False, "Wrote a.tps.\n• boxes are left out")
    bar.dismiss.native.click()
    assert bar.isHidden()
