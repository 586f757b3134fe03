"""The table of a search's objects is read only with the results of that search."""

import pytest
from label_examples import instance, labels_of

from napari_gabor_parts.labels import ImageRef, Source
from napari_gabor_parts.specimens.status import Absence, lacking_beside

TABLE = "image,status,score\na.png,found,0.9\nb.png,found,0.8\nblank.png,none,\n"


@pytest.mark.parametrize(
    ("objects", "is_read"),
    [
        ([("a.png", 0.9), ("b.png", 0.8)], True),
        ([("a.png", 0.9)], True),  # the other was rejected
        ([("a.png", None), ("added.png", None)], True),  # placed by hand since
        ([("a.png", 0.7), ("b.png", 0.8)], False),  # by another model
        ([("a.png", 0.9), ("other.png", 0.8)], False),
        ([("other.png", None)], False),
        ([], False),
    ],
)
def test_the_table_must_list_the_predictions_beside_it(tmp_path, objects, is_read):
    (tmp_path / "found.objects.csv").write_text(TABLE)
    instances = [
        instance(tmp_path / name, [1, 2], source=Source.PREDICTED if score else Source.HAND, score=score)
        for name, score in objects
    ]
    lacking, notes = lacking_beside(tmp_path / "found.csv", labels_of("a", *instances))
    assert lacking == ({ImageRef(tmp_path / "blank.png"): Absence.NOTHING_FOUND} if is_read else None)
    assert bool(notes) != is_read
