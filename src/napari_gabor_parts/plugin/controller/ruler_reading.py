"""Reading the ruler in every image of a project."""

from functools import partial

from ...arrays import Pixels
from ...errors import DoubtfulScaleError, LabelsError
from ...labels import ImageRef
from ...progress import Progress
from ...rulers import Reading, learn_rulers, read_rulers
from ...rulers.specimens import Specimens
from ...specimens import holds_object
from ...specimens.columns import some_of
from ..state import scales
from .session import Session


def start_reading(session: Session) -> None:
    """Learn the rulers from the images with a scale of their own, or take the model's, and read the others.

    What has been read is kept if it is cancelled.
    """
    project = session.project
    known = scales.own_scales(project.document)
    model = session.context.models.current
    learnt = None if model is None else model.rulers
    if not (known or learnt):
        raise LabelsError("Measure the ruler in a picture or two of each kind first, and press 'Set for image'.")
    readable = (image for image in project.catalogue.images if image.path not in project.catalogue.missing)
    images = scales.without_own_scale(project.document, readable)
    readings: dict[ImageRef, Reading | None] = {}
    snapshot = project.snapshot()

    def locate(image: ImageRef, pixels: Pixels) -> Specimens:
        shown = list(filter(holds_object, snapshot.objects(image)))
        return shown if shown or model is None else model.detect(pixels, max_objects=model.objects_per_image)

    def keep() -> None:
        if readings:
            project.edit(scales.with_readings(project.document, readings))

    def work(progress: Progress) -> list[str]:
        load = project.catalogue.read
        rulers = learn_rulers(known, locate=locate, load=load, progress=progress) if known else learnt
        if not rulers:
            cause = "No ruler, checkerboard or scale card was recognised in the images that have a scale."
            raise LabelsError("\n".join([cause, *(rulers.notes if rulers is not None else ())]))
        doubtful = []
        try:
            for image, outcome in read_rulers(rulers, images, locate=locate, load=load, progress=progress):
                readings[image] = outcome if isinstance(outcome, Reading) else None
                if isinstance(outcome, DoubtfulScaleError):
                    doubtful.append(image.path.name)
        finally:
            session.rulers.post(keep)
        return [DoubtfulScaleError.advice(some_of(doubtful)), *rulers.notes] if doubtful else list(rulers.notes)

    session.rulers.start("Learning the rulers", work, partial(_report, session, len(images)))


def queue_unread(session: Session) -> list[ImageRef]:
    """Show the first image whose ruler was not read, with the others behind it, and start measuring it."""
    if unread := scales.unread(session.project.document, session.project.catalogue.images):
        session.editor.follow(unread)
        session.editor.go(unread[0])
        session.label_layer.ruler.start()
    return unread


def _report(session: Session, count: int, notes: list[str]) -> None:
    unread = scales.unread(session.project.document, session.project.catalogue.images)
    headline = f"Read the ruler in {count - len(unread):,} of {count:,} images."
    if unread:
        session.context.notices.warn(f"{headline} Press 'Unread' under 'Scale' to measure the others.", *notes)
    else:
        session.context.notices.tell(headline, *notes)
