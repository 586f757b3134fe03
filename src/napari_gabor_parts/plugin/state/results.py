"""All that a project has to export, with the images that gave no object."""

from dataclasses import replace

from ...io.images import is_film
from ...labels import ImageRef, Labels
from ...specimens import Absence
from ...specimens.columns import some_of
from . import edits
from .project import Project


def with_absences(project: Project) -> tuple[Labels, dict[ImageRef, Absence]]:
    """The objects on show, with a mark that holds the columns of each image that has none, and why it has none."""
    document = project.document
    results = project.results()
    found = results.by_image()
    done = {image.path for image in (*document.objects, *project.predictions)}
    instances = []
    lacking = {}
    for image in project.catalogue.images:
        if image in found:
            instances += found[image]
            continue
        absence = _absence(project, image)
        is_passed_over = absence is Absence.NOT_SEARCHED and image.frame is not None and image.path in done
        if is_passed_over and not is_film(image.path):
            continue  # It is another plane of a focal stack.
        lacking[image] = absence
        marks = project.objects(image) or [edits.blank(image, "0", len(project.landmarks))]
        # The score tells it from an image that a person declared empty.
        score = None if absence is Absence.REJECTED else 0.0
        instances += [replace(document.described(mark), score=score) for mark in marks]
    return replace(results, instances=tuple(instances)), lacking


def absence_notes(project: Project, lacking: dict[ImageRef, Absence]) -> list[str]:
    """A line that names the images of each kind of absence."""
    names = {why: [project.catalogue.name(image) for image in lacking if lacking[image] is why] for why in Absence}
    return [f"{why}: {some_of(some)}" for why, some in names.items() if some]


def _absence(project: Project, image: ImageRef) -> Absence:
    if project.is_worked_on(image):
        return Absence.REJECTED
    prediction = project.predictions.get(image)
    if image.path in project.catalogue.missing or (prediction is not None and prediction.error):
        return Absence.UNREADABLE
    return Absence.NOT_SEARCHED if prediction is None else Absence.NOTHING_FOUND
