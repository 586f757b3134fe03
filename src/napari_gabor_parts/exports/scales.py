"""Choosing the scale that each object is measured by."""

from collections.abc import Mapping
from dataclasses import replace

from ..arrays import Pixels
from ..errors import DoubtfulScaleError, LabelsError
from ..io.formats.values import parse_unit
from ..io.images import MICROMETRES, header_if_any, read_image, short_name
from ..labels import ImageRef, Instance, Labels, Scale
from ..rulers import Reading, learn_rulers, read_rulers, read_scales, scale_for
from ..rulers.tables import scales_in
from ..specimens import holds_object
from ..specimens.columns import some_of
from .options import TableOptions


def with_scales(labels: Labels, options: TableOptions, notes: list[str]) -> Labels:
    """The objects, each with its own scale: from the options, or else the labels, the files or a ruler."""
    paths = dict.fromkeys(instance.image.path for instance in labels.instances)
    table = options.scale_table or {}
    if not isinstance(table, Mapping):
        table = read_scales(table, among=paths)
        if paths.keys().isdisjoint(image.path for image in table):
            raise LabelsError(f"{options.scale_table} has no scale for any of the images, such as {next(iter(paths))}.")
    is_scaled = any(map(labels.scale_of, labels.instances))
    unscaled = {instance.image.path for instance in labels.instances if not labels.scale_of(instance)}
    headers = {path: header_if_any(path) for path in unscaled}
    spellings: dict[float | str, str] = {}
    instances = []
    unused = set()
    for instance in labels.instances:
        stated = labels.scale_of(instance)
        if (header := headers.get(instance.image.path)) and header.pixel_size and not is_scaled:
            stated = Scale(header.pixel_size, "um", header.pixel_aspect)
        given = scale_for(table, instance.image) or (Scale(options.scale) if options.scale else None)
        # A length that is given for a pixel is its width, and leaves its aspect as it was.
        scale = replace(given, aspect=stated.aspect) if given and stated and given.aspect == 1 else given or stated
        if scale:
            # Medians are taken by unit, so "um" and "micron" must be spelt alike.
            unit = parse_unit(scale.unit or options.unit)
            scale = replace(scale, unit=spellings.setdefault(MICROMETRES.get(unit, unit.casefold()), unit))
        elif header and header.print_pixel_size:
            unused.add(f"{header.print_pixel_size:.5g} um")
        instances.append(replace(instance, scale=scale))
    if unused:
        sizes = some_of(sorted(unused))
        notes.append(f"pixel sizes that may be only a print resolution are not used; give a scale if true: {sizes}")
    scaled = Labels(labels.landmarks, tuple(instances))
    return _with_rulers_read(scaled, options, notes) if options.read_rulers else scaled


def _with_rulers_read(labels: Labels, options: TableOptions, notes: list[str]) -> Labels:
    """Give still images with no scale that of their ruler, if those with a scale show one."""
    unscaled = (instance.image for instance in labels.instances if not instance.scale and holds_object(instance))
    unknown = list(dict.fromkeys(image for image in unscaled if image.frame is None))
    load = options.load or read_image
    objects = labels.by_image()

    def locate(image: ImageRef, _pixels: Pixels) -> list[Instance]:
        return objects.get(image, [])

    rulers = unknown and learn_rulers(scales_in(labels), locate=locate, load=load, progress=options.progress)
    if not rulers:
        return labels
    outcomes = dict(read_rulers(rulers, unknown, locate=locate, load=load, progress=options.progress))
    read = {image: outcome.scale for image, outcome in outcomes.items() if isinstance(outcome, Reading)}
    doubtful = [image for image, outcome in outcomes.items() if isinstance(outcome, DoubtfulScaleError)]
    notes += [*rulers.notes, f"scales that are read from the ruler in the image ({len(read):,})"]
    if doubtful:
        notes.append(DoubtfulScaleError.advice(some_of([short_name(image.path) for image in doubtful])))
    if unread := [short_name(image.path) for image in unknown if image not in read and image not in doubtful]:
        notes.append(f"the ruler is not read in: {some_of(unread)}")
    instances = (replace(instance, scale=instance.scale or read.get(instance.image)) for instance in labels.instances)
    return replace(labels, instances=tuple(instances))
