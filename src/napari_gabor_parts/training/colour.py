"""Learning which mix of channels shows the object best."""

from collections.abc import Mapping

import numpy as np
from scipy import linalg

from ..appearance.channels import build_pyramid, count_channels, halvings
from ..appearance.gabor import GaborBank, Grid, response_matrices
from ..appearance.pyramid import Pyramid
from ..arrays import Floats, Integers, Pixels
from .examples import Examples

_BANK = GaborBank(m=2, n=4)
_LEVEL = 24.0
_GRID = Grid(5, 5, 3.0)
# In units of the object's size: where its plain colour, and that of its surroundings, is read.
_PLAIN = np.linspace(-2, 2, 9)
# An image's faintest colour differences are mostly its compression.
_RIDGE = 0.01
# Grey carries over to other cameras and to grey copies, so a mix must be clearly better to replace it.
_NEEDED_GAIN = 1.2
_LEAST_GAIN = 0.03

GREY = np.ones((1, 1))


def learn_mix(images: Mapping[int, Pixels], examples: Examples) -> Floats:
    """Channel weights under which the examples agree most: in the detail at their landmarks, or else in plain colour.

    Returns `GREY` where that is nearly as good, and otherwise (2, C): the best mix, then the best that shows
    something else.
    """
    channels = max(map(count_channels, images.values()))
    coloured = {index: image for index, image in images.items() if count_channels(image) == channels}
    groups = examples.groups[np.isin(examples.images, list(coloured))]
    if channels == 1 or len(np.unique(groups)) < 2:
        return GREY
    opaque = channels == 4 and all(np.ptp(image[::4, ::4, 3]) == 0 for image in coloured.values())
    separate = np.eye(3 if opaque else channels, channels)
    details = []
    colours = []
    for index, image in coloured.items():
        here = examples.on(index)
        pyramid = build_pyramid(image, separate, reduction=halvings(here.poses.sizes.min() / _LEVEL))
        details.append(_detail(pyramid, here))
        colours.append(_plain_colour(pyramid, here))
    for descriptors in (np.concatenate(details, axis=1), np.concatenate(colours, axis=1)):
        descriptors /= np.sqrt((descriptors**2).sum(axis=(0, 2), keepdims=True)) + 1e-30
        if (mix := _better_than_grey([descriptors[:, groups == group] for group in np.unique(groups)])) is not None:
            return mix
    return GREY


def _better_than_grey(groups: list[Floats]) -> Floats | None:
    """From the (C, E, D) descriptors of each group's examples."""
    channels = len(groups[0])
    totals = np.array([each.sum(axis=1) for each in groups])
    energies = np.array([each.reshape(channels, -1) @ each.reshape(channels, -1).T for each in groups])
    counts = np.array([each.shape[1] for each in groups])

    # Among many mixes one is always better by chance, so each is judged on a group that did not choose it.
    grey = np.ones(channels) / channels
    agreement = np.zeros(2)
    for held in range(len(groups)):
        rest = np.arange(len(groups)) != held
        chosen = _best_mixes(totals[rest], energies[rest], counts[rest])[0]
        for which, mix in enumerate((chosen, grey)):
            own = counts[held] * (mix @ energies[held] @ mix)
            others = counts[rest].sum() * (mix @ energies[rest].sum(axis=0) @ mix)
            shared = (mix @ totals[held]) @ (mix @ totals[rest].sum(axis=0))
            agreement[which] += shared / (np.sqrt(own * others) + 1e-30)
    if agreement[0] - max(agreement[1], 0) * _NEEDED_GAIN < _LEAST_GAIN * len(groups):
        return None
    best = _best_mixes(totals, energies, counts)[:2]
    signs = np.where(best @ energies.sum(axis=0) @ grey < 0, -1, 1)
    return best * (signs / np.abs(best).sum(axis=1))[:, None]


def _best_mixes(totals: Floats, energies: Floats, counts: Integers) -> Floats:
    """(C, C) mixes, by the share of their energy that different examples have in common, highest first."""
    total = totals.sum(axis=0)
    energy = energies.sum(axis=0)
    shared = (total @ total.T - energy) / max(counts.sum() - 1, 1)
    ridge = _RIDGE * np.diag(energy) + 1e-4 * np.trace(energy) + 1e-30
    return linalg.eigh(shared, energy + np.diag(ridge))[1].T[::-1]


def _detail(pyramid: Pyramid, examples: Examples) -> Floats:
    """(C, E, D) real and imaginary Gabor responses about every landmark."""
    known = np.isfinite(examples.points[..., 0])
    windows = examples.poses.windows(np.nan_to_num(examples.shapes), _LEVEL)
    responses = np.array([response_matrices(_BANK, channel, windows, _GRID) for channel in pyramid.channels])
    responses = responses.reshape(len(responses), *known.shape, -1) * known[..., None]
    return np.ascontiguousarray(responses, np.complex128).view(float).reshape(len(responses), len(known), -1)


def _plain_colour(pyramid: Pyramid, examples: Examples) -> Floats:
    """(C, E, D) low-pass values over and around each object, about their mean."""
    poses = examples.poses
    patches = np.array([channel.patches(poses.centres, poses.axes, _PLAIN, _PLAIN) for channel in pyramid.channels])
    values = patches.reshape(len(patches), -1, len(poses)).mT.astype(float)
    return values - values.mean(axis=2, keepdims=True)
