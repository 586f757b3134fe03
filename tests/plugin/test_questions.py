"""A refusal that names an option becomes a question."""

from pathlib import Path
from typing import Literal

import pytest
from qtpy.QtCore import QEventLoop, QTimer

from napari_gabor_parts.errors import LabelsError, Remedy
from napari_gabor_parts.io.label_files import write_labels
from napari_gabor_parts.plugin.contributions import get_labels_reader
from napari_gabor_parts.plugin.controller import dialogs
from napari_gabor_parts.plugin.controller.dialogs import call_asking


def reader(
    *,
    way: Literal["up", "down"] | None = None,
    skip: bool = False,
    images: str | Path | None = None,
    size: float | None = None,
    column: str | None = None,
    overwrite: bool = False,
):
    """Stands for a call of the engine."""


def needing(remedy):
    def work(**answers):
        if remedy.option not in answers:
            raise LabelsError("It is not clear.", remedy)
        return answers[remedy.option]

    return work


@pytest.mark.parametrize(
    ("remedy", "value"),
    [
        (Remedy("way", "{}"), "up"),
        (Remedy("skip", "{}"), True),
        (Remedy("images", "{}"), Path("photos")),
        (Remedy("size", "{}"), 2.5),
        (Remedy("column", "{}"), "2.5"),
        (Remedy("column", "{}", (("The second", "b"),)), "b"),
    ],
)
def test_each_kind_of_option_is_asked_for(choose, answer, monkeypatch, remedy, value):
    answer("photos")
    monkeypatch.setattr(dialogs, "ask_name", lambda *_: "2.5")
    assert call_asking(needing(remedy), [reader]) == value


@pytest.mark.parametrize("option", ["overwrite", "unknown"])
def test_what_the_window_does_not_offer_stays_a_refusal(choose, option):
    with pytest.raises(LabelsError):
        call_asking(needing(Remedy(option, "{}")), [reader])
    assert choose == []


def test_an_answer_that_does_not_help_is_not_tried_twice(choose):
    tried = []

    def work(**answers):
        tried.append(answers)
        raise LabelsError("It is not clear.", Remedy("skip", "{}"))

    with pytest.raises(LabelsError):
        call_asking(work, [reader])
    assert tried == [{}, {"skip": True}]


def test_a_dropped_file_is_asked_about_but_a_script_gets_the_error(choose, sample_labels, tmp_path):
    write_labels(sample_labels, path := tmp_path / "wings.tps")
    path.write_text(path.read_text() + "LM=12\n1 oops\n")
    read = get_labels_reader(str(path))
    with pytest.raises(LabelsError):
        read(str(path))
    layers = []
    loop = QEventLoop()
    QTimer.singleShot(0, lambda: (layers.extend(read(str(path))), loop.quit()))
    QTimer.singleShot(60_000, loop.quit)
    loop.exec()
    assert (len(choose), len(layers[1][0])) == (1, 120)
