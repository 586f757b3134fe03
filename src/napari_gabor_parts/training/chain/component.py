"""Training the component for a body that bends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...appearance.patches import PatchNetwork, View
from ...arrays import Complexes, Floats, Integers, finite_mean
from ...errors import LabelsError, Remedy
from ...geometry import Poses, fit_transform
from ...progress import Progress
from ...search.chain.component import Chain
from ...search.chain.doubt import Body
from ...search.chain.linking import LENGTH, STATIONS, Graph, Links
from ...search.chain.parts import BodyParts, find_nodes, scored_nodes
from ...settings import TrainSettings
from ...shape.alignment import align
from ...shape.correspondence import correspond
from ...shape.midline import Layout, as_complex, as_points, distances_between, evenly, is_along, lengths_of
from ..colour import GREY
from ..examples import evenly as some_of
from ..gallery import Gallery, read_pictures
from ..pictures import Subject
from ..refusals import check_not_blank
from ..screening import Slip
from ..validation import WILD
from . import lessons
from .calibration import Trial
from .lessons import TracedView
from .networks import Lesson, averaged

# In sizes. Labels that stray less from their mean shape are of a rigid object.
_LEAST_BENDING = 0.03
_MOST_IMAGES = 40
_FOLDS = 3
_FAINTEST = 1e-4
# In log odds: a label whose direction is contradicted this surely is reported.
_SURE = 2.0
# In sizes of mean distance: a chain this near to a label is that body.
_MATCH = 0.25
# A chain with this share of a traced body's value may be a body that nobody traced.
_MAY_BE_UNTRACED = 0.6
# What the few labels do not show is added to the deviations of a link's bend, and of the log length.
_UNSEEN_BEND = 0.2
_UNSEEN_LENGTH = 0.08


@dataclass(frozen=True, eq=False)
class TrainedChain:
    """A chain, and how it did on N held-out objects.

    Attributes
    ----------
    component : Chain
    subject : Subject
    digests : list of str
        Of the images.
    tested : (N,) int array
        The objects' numbers in the subject.
    errors_px, errors : (N, P) arrays
        In pixels and in sizes. An object that was missed counts as wild.
    false_alarms : int
    slips : list of Slip
    """

    component: Chain
    subject: Subject
    digests: list[str]
    tested: Integers
    errors_px: Floats
    errors: Floats
    false_alarms: int
    slips: list[Slip]

    @property
    def loss(self) -> float:
        """The held-out error in sizes, with each missed object and each false alarm counted as wild."""
        return float(finite_mean(np.minimum(self.errors, WILD))) + WILD * self.false_alarms / len(self.errors)


def layout_to_try(subject: Subject, settings: TrainSettings) -> Layout | None:
    """That of the subject as a chain, if the settings ask for one, or leave it open and the labels bend."""
    if settings.shape not in ("auto", "chain") or subject.is_of_boxes:
        return None
    layout = Layout.find(subject.points, subject.landmarks)
    if settings.shape == "auto":
        return layout if layout and bending_of(subject) > _LEAST_BENDING else None
    if layout is None:
        raise LabelsError(
            "A chain needs one open curve, or 3 or more landmarks in a row, labelled in full on 2 objects.",
            Remedy("shape", "Leave out {} to let training choose."),
        )
    return layout


def bending_of(subject: Subject) -> float:
    """In sizes: how far the labelled points lie from their mean shape, on average."""
    points = correspond(subject.points, subject.landmarks)
    alignment = align(points)
    return float(finite_mean(np.linalg.norm(alignment.poses.locate(points) - alignment.mean, axis=-1)))


def train_chain(subject: Subject, layout: Layout, progress: Progress) -> TrainedChain:
    """Each fold's networks are tried on the objects that they have not seen, and the chain has the mean of all."""
    places = np.array([layout.oriented(points) for points in as_complex(subject.points)])
    owners = np.repeat(np.arange(len(subject.pictures)), [len(picture.points) for picture in subject.pictures])
    whole = np.flatnonzero([layout.spans(points) for points in places])
    shown = some_of(np.unique(owners[whole]), _MOST_IMAGES)
    tested = whole[np.isin(owners[whole], shown)]
    owners = owners[tested]
    lines = np.array([layout.line_through(points) for points in places[tested]])
    length = float(np.median(lengths_of(lines)))
    unit = length / LENGTH
    # With few images, the objects of one image are held out separately.
    groups = np.unique(owners, return_inverse=True)[1] if len(shown) >= _FOLDS else np.arange(len(tested))
    folds = groups % _FOLDS

    check_not_blank(read_pictures(subject.pictures, shown[:_FOLDS].tolist()).values())
    sizes = np.full(len(subject.pictures), length)
    gallery = Gallery(subject.pictures, sizes, GREY, {}, progress)
    contrast = float(
        np.median([_contrast_along(lines[owners == index] / unit, View.of(gallery[index], unit, 0)) for index in shown])
    )
    contrast = max(contrast, _FAINTEST)
    of_others = np.flatnonzero([not len(picture.points) for picture in subject.pictures])
    views = [
        TracedView(
            View.of(gallery[index], unit, contrast),
            lines[owners == index] / unit,
            folds[owners == index],
            subject.pictures[index].other_classes / unit,
        )
        for index in [*shown, *some_of(of_others, _MOST_IMAGES // 4)]
    ]
    links = _fit_links(lines / unit)
    by_fold, untraced = _learn_parts(views, links, int(folds.max()) + 1, progress)
    progress("Cross-validating", 0, 1)
    matches, wrong = _hold_out(views, by_fold, links, untraced)

    truth = places[tested] / unit
    found = np.array([body is not None for body in matches])
    right = [body for body in matches if body is not None]
    doubt = Trial(layout, right, truth[found], wrong).calibrated()
    reported = [body.line[::-1] if doubt.direction_odds(body) < 0 and layout.named else body.line for body in right]
    object_sizes = np.nanstd(truth, axis=1, keepdims=True)
    errors = np.where(np.isfinite(truth), WILD, np.nan)
    errors[found] = abs(layout.errors(reported, truth[found])) / object_sizes[found]
    errors[np.flatnonzero(found)[[doubt.score(body) < 0.5 for body in right]]] = WILD

    mean, spread = _straight_shape(layout, as_points(truth))
    parts = BodyParts(
        by_fold[0].ridges,
        averaged([each.stations for each in by_fold]),
        averaged([each.offsets for each in by_fold]),
        averaged([each.ends for each in by_fold]),
    )
    size = float(np.median(object_sizes)) * unit
    chain = Chain(
        subject.class_name,
        GREY,
        gallery.scene,
        subject.landmarks,
        size,
        mean,
        spread,
        length,
        contrast,
        layout,
        parts,
        links,
        doubt,
    )
    false_alarms = sum(doubt.score(body) >= 0.5 for body in wrong)
    ends = int(layout.shares.argmin()), int(layout.shares.argmax())
    slips = [
        Slip(int(number), ends, "seem to have the two ends swapped")
        for number, body in zip(tested[found], right, strict=True)
        if doubt.direction_odds(body) < -_SURE
    ]
    errors_px = errors * object_sizes * unit
    return TrainedChain(chain, subject, gallery.digests, tested, errors_px, errors, false_alarms, slips)


def _contrast_along(lines: Complexes, view: View) -> float:
    contrasts = view.contrasts[is_along(lines, view.places, None, lessons.ASTRAY)]
    return float(np.median(contrasts)) if len(contrasts) else 0


def _fit_links(lines: Complexes) -> Links:
    bends = np.angle(np.diff(evenly(lines, STATIONS))[:, 1:] / np.diff(evenly(lines, STATIONS))[:, :-1])
    stretches = np.log(lengths_of(lines) / LENGTH)
    return Links(
        float(np.hypot(np.sqrt((bends**2).mean()) / 2, _UNSEEN_BEND)), float(np.hypot(stretches.std(), _UNSEEN_LENGTH))
    )


def _learn_parts(
    views: Sequence[TracedView], links: Links, folds: int, progress: Progress
) -> tuple[list[BodyParts], list[Complexes]]:
    """The networks that were trained without each fold, and the lines in each view that may be untraced bodies."""
    progress("Learning the parts", 0, folds + 1)
    ridges = Lesson.of(lessons.RIDGES, views).learn()
    nodes = [find_nodes(ridges, traced.view) for traced in views]
    first = Lesson.of(lessons.FIRST_STATIONS, views).learn()
    untraced = _untraced(views, nodes, first, links)
    mined = []
    for traced, (places, headings), ignored in zip(views, nodes, untraced, strict=True):
        wrong = ~is_along(ignored, places, headings, 2 * lessons.ASTRAY)
        mined.append(replace(traced, wrong=(places[wrong], headings[wrong])))
    taught = [Lesson.of(plan, mined) for plan in (lessons.STATIONS_PLAN, lessons.OFFSETS, lessons.ENDS)]
    by_fold = []
    for fold in range(folds):
        progress("Learning the parts", fold + 1, folds + 1)
        by_fold.append(BodyParts(ridges, *(lesson.learn(without=fold) for lesson in taught)))
    return by_fold, untraced


def _untraced(
    views: Sequence[TracedView], nodes: Sequence[tuple[Complexes, Complexes]], stations: PatchNetwork, links: Links
) -> list[Complexes]:
    """The chains that look nearly as good as the traced bodies to a network that has seen few wrong nodes."""
    chains = [
        Graph(scored_nodes(stations, traced.view, *own), links).explain()
        for traced, own in zip(views, nodes, strict=True)
    ]
    is_traced = [_shares_along(traced.lines, found.places) > 0.5 for traced, found in zip(views, chains, strict=True)]
    values = np.concatenate([found.values[own] for found, own in zip(chains, is_traced, strict=True)])
    least = _MAY_BE_UNTRACED * np.median(values) if len(values) else np.inf
    return [
        found.places[(found.values > least) & ~own & ~traced.is_of_other_class(found.places)]
        for traced, found, own in zip(views, chains, is_traced, strict=True)
    ]


def _shares_along(lines: Complexes, chains: Complexes) -> Floats:
    """(K,) the share of each chain's points that lie on any of the lines."""
    return is_along(lines, chains.ravel(), None, 1.5 * lessons.ASTRAY).reshape(chains.shape).mean(axis=1)


def _hold_out(
    views: Sequence[TracedView], by_fold: Sequence[BodyParts], links: Links, untraced: Sequence[Complexes]
) -> tuple[list[Body | None], list[Body]]:
    """The body that was found for each label, in the label's direction, and those that were found wrongly."""
    matches: list[Body | None] = []
    wrong = []
    for traced, ignored in zip(views, untraced, strict=True):
        own: list[Body | None] = [None] * len(traced.lines)
        for fold in np.unique(traced.folds).tolist() or [0]:
            for body in by_fold[fold].find(traced.view, links):
                distances = distances_between(traced.lines, body.line) / traced.lines.std(axis=1)
                if len(distances) and traced.folds[nearest := distances.argmin()] != fold:
                    continue
                if len(distances) and distances[nearest] < _MATCH:
                    label = traced.lines[nearest]
                    own[nearest] = min(body, body.reversed(), key=lambda each: abs(each.line - label).mean())
                elif _shares_along(ignored, body.line[None])[0] < 0.5:
                    wrong.append(body)
        matches += own
    return matches, wrong


def _straight_shape(layout: Layout, points: Floats) -> tuple[Floats, Floats]:
    """A straight body of size 1 that lies as the (N, P, 2) labels do on average, and their spread about it."""
    straight = (layout.shares - layout.shares.mean()) / layout.shares.std()
    heading = np.exp(
        1j * np.angle(np.nansum(as_complex(points - np.nanmean(points, axis=1, keepdims=True)) * straight))
    )
    mean = as_points(heading * straight)
    offsets = np.nan_to_num(Poses.of(fit_transform("similarity", mean, points)).locate(points) - mean).clip(-1, 1)
    return mean, np.einsum("npi,npj->pij", offsets, offsets) / len(points)
