"""Which scale each object is measured by."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from ..arrays import Pixels
from ..errors import DoubtfulScaleError, LabelsError, SettingsError
from ..io.formats.values import parse_unit
from ..io.image_names import PathLike
from ..io.images import MICROMETRES, Loader, header_if_any, read_image, short_name
from ..labels import ImageRef, Instance, Labels, Scale
from ..progress import Progress
from ..rulers import Reading, learn_rulers, read_rulers, read_scales, scale_for
from ..rulers.tables import scales_in
from ..specimens import holds_object
from ..specimens.columns import some_of


def given_scales(given: PathLike | Mapping[ImageRef, Scale] | None, labels: Labels) -> Mapping[ImageRef, Scale] | None:
    """The scales of single images, read from their table if `given` is a path."""
    if given is None or isinstance(given, Mapping):
        return given
    paths = {one.image.path for one in labels.instances}
    table = read_scales(given, among=paths)
    if paths.isdisjoint(image.path for image in table):
        raise LabelsError(f"{given} has no scale for any of the images, such as {labels.instances[0].image.path}.")
    return table


def object_scales(
    labels: Labels, *, scale: float | None = None, unit: str = "", table: Mapping[ImageRef, Scale] | None = None
) -> list[Scale | None]:
    """The real size of a pixel for each object, or None where it is not known. Options as in `export`."""
    if scale is not None and not 0 < scale < math.inf:
        raise SettingsError(f"The scale must be above 0, not {scale}.")
    header = cache(header_if_any)
    own = [labels.scale_of(instance) for instance in labels.instances]
    if not any(own):
        headers = (header(instance.image.path) for instance in labels.instances)
        own = [Scale(one.pixel_size, "um", one.pixel_aspect) if one and one.pixel_size else None for one in headers]
    scales = []
    spellings: dict[float | str, str] = {}
    for instance, stated in zip(labels.instances, own, strict=True):
        given = scale_for(table or {}, instance.image) or (None if scale is None else Scale(scale))
        # A length that is given for a pixel is its width, and leaves its shape as it was.
        chosen = replace(given, aspect=stated.aspect) if given and stated and given.aspect == 1 else given or stated
        if chosen:
            # One unit has one spelling, be it typed um or micron, or else no median could be taken.
            spelt = parse_unit(chosen.unit or unit)
            chosen = replace(chosen, unit=spellings.setdefault(MICROMETRES.get(spelt, spelt.casefold()), spelt))
        scales.append(chosen)
    return scales


def with_scales(labels: Labels, scales: list[Scale | None]) -> Labels:
    """The objects, each with this scale as its own."""
    pairs = zip(labels.instances, scales, strict=True)
    return Labels(labels.landmarks, tuple(replace(one, scale=scale) for one, scale in pairs))


def with_rulers_read(labels: Labels, load: Loader | None, progress: Progress) -> tuple[Labels, list[str]]:
    """Give still pictures with no scale that of their ruler, if those with a scale show one. Also return notes."""
    bare = (one.image for one in labels.instances if not labels.scale_of(one) and holds_object(one))
    unknown = list(dict.fromkeys(image for image in bare if image.frame is None))
    load = load or read_image
    objects = labels.by_image()

    def locate(image: ImageRef, _pixels: Pixels) -> list[Instance]:
        return objects.get(image, [])

    if not unknown or not (rulers := learn_rulers(scales_in(labels), locate=locate, load=load, progress=progress)):
        return labels, []
    outcomes = dict(read_rulers(rulers, unknown, locate=locate, load=load, progress=progress))
    read = {image: outcome.scale for image, outcome in outcomes.items() if isinstance(outcome, Reading)}
    doubtful = [image for image, outcome in outcomes.items() if isinstance(outcome, DoubtfulScaleError)]
    notes = [*rulers.notes, f"scales that are read from the ruler in the image ({len(read):,})"]
    if doubtful:
        notes.append(DoubtfulScaleError.advice(some_of([short_name(image.path) for image in doubtful])))
    if unread := [short_name(image.path) for image in unknown if image not in read and image not in doubtful]:
        notes.append(f"the ruler is not read in: {some_of(unread)}")
    return with_scales(labels, [labels.scale_of(one) or read.get(one.image) for one in labels.instances]), notes
