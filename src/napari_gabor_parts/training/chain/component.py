"""Training the component for a body that bends."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, finite_mean
from ...errors import LabelsError, Remedy
from ...geometry import Poses, fit_transform
from ...progress import Progress
from ...search.chain.component import Chain
from ...search.chain.linking import LENGTH
from ...settings import TrainSettings
from ...shape.alignment import align
from ...shape.correspondence import correspond
from ...shape.midline import Layout, as_complex, as_points, lengths_of
from ..colour import GREY
from ..examples import evenly
from ..gallery import Gallery, read_images
from ..screening import Slip
from ..subjects import Subject, check_not_blank
from ..validation import WILD
from .calibration import HeldOut
from .parts import FOLDS, Tracing

# In sizes. Labels that stray less from their mean shape are of a rigid object.
_LEAST_BENDING = 0.03
_MOST_IMAGES = 40
# In lengths of the body. A smooth line through labels further apart than this can stray off a bent body.
_WIDEST_GAP = 0.18
_RETRACINGS = 2
# In log odds: a label is reported if the evidence against its direction is this strong.
_SURE = 2.0


@dataclass(frozen=True, eq=False)
class TrainedChain:
    """A chain, and its results on N held-out objects. A missed object has the error `WILD`."""

    component: Chain
    subject: Subject
    digests: list[str]  # of the images
    errors: Floats  # (2, N, P) in pixels and in sizes, as they are reported
    loss: float  # comparable with `Trained.loss`
    slips: list[Slip]
    is_mostly_untraced: bool  # whether most bodies in the images seem to have no label


def layout_to_try(subject: Subject, settings: TrainSettings) -> Layout | None:
    """The subject's layout as a chain, if the settings ask for one, or allow one and the labels bend."""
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
    """Objects whose labels do not reach both ends are left out, as if nobody had traced them."""
    counts = np.array([len(image.points) for image in subject.images])
    owners = np.repeat(np.arange(len(counts)), counts)
    places = np.array([layout.oriented(points) for points in as_complex(subject.points)])
    whole = np.array([layout.spans(points) for points in places])
    shown = evenly(np.unique(owners[whole]), _MOST_IMAGES)
    tested = np.flatnonzero(whole & np.isin(owners, shown))
    lines = np.array([layout.line_through(points) for points in places[tested]])

    check_not_blank(read_images(subject.images, shown[:FOLDS].tolist()).values())
    gallery = Gallery(subject.images, np.full(len(counts), np.median(lengths_of(lines))), GREY, {}, progress)
    images = np.append(shown, evenly(np.flatnonzero(counts == 0), _MOST_IMAGES // 4))
    tracing = Tracing.of(gallery, images, owners[tested], lines)
    is_sparse = np.diff(np.sort(layout.shares)).max() > _WIDEST_GAP
    for _ in range(_RETRACINGS if is_sparse else 0):
        tracing = Tracing.of(gallery, images, owners[tested], tracing.retraced(layout, places[tested]))
    parts, matches, wrong, untraced = tracing.learn(progress)

    truth = places[tested] / tracing.unit
    found = np.array([body is not None for body in matches])
    held_out = HeldOut(layout, [body for body in matches if body is not None], truth[found], wrong)
    calibration = held_out.calibrated()
    errors = np.full((2, *truth.shape), WILD)
    errors[:, found] = [held_out.errors(calibration, true_direction) for true_direction in (False, True)]
    as_given, in_true_direction = np.where(np.isfinite(truth), errors.clip(max=WILD), np.nan)
    sizes = np.nanstd(places[tested], axis=1, keepdims=True)
    reported = np.where(subject.manual[tested], [as_given * sizes, as_given], np.nan)
    # The other kinds are validated from their true pose, so a reversed chain must not count against this one.
    false_alarms = sum(calibration.score(body) >= 0.5 for body in wrong)
    loss = float(finite_mean(in_true_direction)) + WILD * false_alarms / len(truth)
    mean, spread = _straight_shape(layout, as_points(truth))
    chain = Chain(
        class_name=subject.class_name,
        channel_mix=gallery.mix,
        scene=gallery.scene,
        landmarks=subject.landmarks,
        size=float(np.median(sizes)),
        mean=mean,
        spread=spread,
        length=tracing.unit * LENGTH,
        contrast=tracing.contrast,
        layout=layout,
        parts=parts,
        links=tracing.links,
        calibration=calibration,
    )
    ends = int(layout.shares.argmin()), int(layout.shares.argmax())
    slips = [
        Slip(int(number), ends, "seem to have the two ends swapped")
        for number, body in zip(tested[found], held_out.right, strict=True)
        if calibration.direction_odds(body) < -_SURE
    ]
    return TrainedChain(chain, subject, gallery.digests, reported, loss, slips, untraced > len(tested))


def _straight_shape(layout: Layout, points: Floats) -> tuple[Floats, Floats]:
    """A straight body of size 1 that lies as the (N, P, 2) labels do on average, and their spread about it."""
    straight = (layout.shares - layout.shares.mean()) / layout.shares.std()
    heading = np.exp(
        1j * np.angle(np.nansum(as_complex(points - np.nanmean(points, axis=1, keepdims=True)) * straight))
    )
    mean = as_points(heading * straight)
    offsets = np.nan_to_num(Poses.of(fit_transform("similarity", mean, points)).locate(points) - mean).clip(-1, 1)
    return mean, np.einsum("npi,npj->pij", offsets, offsets) / len(points)
