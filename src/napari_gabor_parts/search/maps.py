"""Likelihood maps of whole images, for display. The search itself never needs them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from ..appearance.channels import build_pyramid, count_channels, halvings
from ..appearance.context import MAP_STRIDE
from ..appearance.level import Level
from ..appearance.pyramid import Pyramid
from ..arrays import Floats, Sliceable
from ..detection import Detection, Pose
from ..errors import ImageError, SettingsError
from ..geometry import Poses, determinant
from ..settings import DetectSettings
from ..shape.midline import as_points
from .chain.finder import ChainFinder
from .chain.linking import LENGTH, STATIONS
from .chain.parts import find_nodes, scored_nodes
from .coarse_parts import find_candidates
from .component import Component
from .fit.articulation import Articulation
from .fit.landmarks import LandmarkFitter
from .image import Detector
from .wholes import WholeFinder

_MOST_VALUES = 30_000_000
# The side of a pixel of a chain's maps, in the units of its view.
_CHAIN_STEP = 2.0


@dataclass(frozen=True, eq=False)
class PartMaps:
    """Where each part is likely to be, from its appearance alone.

    Attributes
    ----------
    parts : (P, rows, cols) float32 array
        In 0..1.
    step : float
        Image pixels in a map pixel.
    origin : (2,) array
        Where map pixel (0, 0) lies in the image.
    log_likelihoods : (P, rows, cols) float32 array
        The same maps before they were mapped to 0..1.
    """

    parts: Floats
    step: float
    origin: Floats
    log_likelihoods: Floats

    @property
    def combined(self) -> Floats:
        """(rows, cols) the best of any part."""
        return self.parts.max(axis=0)

    def candidates(self, count: int) -> Floats:
        """(P, count, 2) image positions of each part's highest peaks, best first; NaN where there are fewer."""
        if count < 1:
            raise SettingsError(f"The number of candidates must be at least 1, not {count!r}.")
        positions, heights = find_candidates(self.log_likelihoods, count)
        return np.where(np.isfinite(heights)[..., None], self.origin + self.step * positions, np.nan)

    def resampled(self, maps: Floats, frame: Poses) -> Floats:
        """(P, R, S) maps whose pixels `frame` lays on the image, on the grid of these ones."""
        start = frame.locate(self.origin[None])[0]
        strides = np.linalg.inv(frame.axes) * self.step
        rows, cols = (np.arange(side, dtype=float) for side in self.parts.shape[1:])
        return np.array([part.patches(start, strides, rows, cols)[..., 0] for part in Pyramid.build(maps).channels])


def likelihood_maps(detector: Detector, image: Sliceable, pose: Pose, confidence: bool) -> PartMaps:
    """The maps of one class: those of its component that finds the best object, or else of its first."""
    count_channels(image)
    if not 0 < pose.scale < math.inf:
        raise SettingsError(f"A pose's scale must be above 0, not {pose.scale!r}.")
    (finder,) = detector.finders
    if isinstance(finder, ChainFinder):
        return _chain_maps(finder, image, pose.scale)
    assert isinstance(finder, WholeFinder)
    component = finder.components[0]
    found: list[Detection] = []
    if len(detector.components) > 1 or (_articulation_of(component) and not confidence):
        zoomed = replace(detector, settings=DetectSettings(zoom=pose.scale))
        searches = {each: replace(zoomed, components=[each]).search(image) for each in finder.components}
        component = max(searches, key=lambda each: searches[each][0].score if searches[each] else 0)
        found = searches[component]
    size = component.pose_prior.size * pose.scale
    levels = _choose_levels(component.fitter.levels or [component.parts.level], math.prod(image.shape[:2]), size)
    if not levels or not math.prod(image.shape):
        raise ImageError(f"Cannot make likelihood maps of an image of shape {image.shape}. Use a part of it.")
    pyramid = build_pyramid(image, component.channel_mix, reduction=halvings(size / levels[-1].size / 2))
    maps = _level_maps(levels, pyramid, Poses.turned(pose.angle, size, pose.mirrored).axes[0], confidence)
    articulation = _articulation_of(component)
    if confidence or articulation is None or not found:
        return maps
    poses = Poses.join(finder.pose_in_image(detection, component) for detection in found)
    return _context_maps(maps, articulation, pyramid, poses)


def _chain_maps(finder: ChainFinder, image: Sliceable, scale: float) -> PartMaps:
    """The gain of each point's station at the best node in each pixel."""
    (chain,) = finder.components
    step = _CHAIN_STEP * chain.length * scale / LENGTH
    shape = len(chain.mean), *(math.ceil(side / step) for side in image.shape[:2])
    if not 0 < math.prod(shape) <= _MOST_VALUES:
        raise ImageError(f"Cannot make likelihood maps of an image of shape {image.shape}. Use a part of it.")
    view = finder.view(chain, image, None, scale)
    nodes = scored_nodes(chain.parts.stations, view, find_nodes(chain.parts.ridges, view))
    gains = nodes.gains[:, np.rint(chain.layout.shares * (STATIONS - 1)).astype(int)]
    pixels = np.rint(as_points(np.tile(nodes.places, 2)) / _CHAIN_STEP).clip(0, np.subtract(shape[1:], 1)).astype(int)
    logs = np.full(shape, gains.min(initial=-2), np.float32)
    np.maximum.at(logs.transpose(1, 2, 0), tuple(pixels.T), gains)
    return PartMaps(scipy.special.expit(2 * logs), step, np.zeros(2), logs)


def _articulation_of(component: Component) -> Articulation | None:
    return component.fitter.articulation if isinstance(component.fitter, LandmarkFitter) else None


def _choose_levels(levels: Sequence[Level], area: float, size: float) -> list[Level]:
    """The levels, coarsest first, whose maps of an image of `area` pixels are quick to make and fit in memory."""
    most = min(2_000_000, _MOST_VALUES / len(levels[0].typical))
    return [level for level in levels if level.size <= 100.0 and area * (level.size / size) ** 2 <= most]


def _level_maps(levels: Sequence[Level], pyramid: Pyramid, axes: Floats, confidence: bool) -> PartMaps:
    """The product of the levels' likelihoods, on an upright grid as fine as the last level.

    A `confidence` is the share of true parts that score lower than the pixel (Kamarainen et al., Section 2.1).
    """
    size = math.sqrt(abs(determinant(axes)))
    step = size / levels[-1].size
    low, high = pyramid.bounds
    shape = np.maximum(np.round((high - low) / step), 2).astype(int)
    total = np.zeros((len(levels[0].typical), *shape), np.float32)
    maps = PartMaps(total, step, (low + high - (shape - 1) * step) / 2, total)
    padded = _smoothly_padded(pyramid, 10 * size / levels[0].size)  # parts see 10 level pixels far
    for level in levels:
        window, grid = pyramid.covering(axes / level.size)
        turned = level.maps_of(level.descriptor.field(padded, window, *grid))
        total += maps.resampled(turned, Poses(window.place((1 - np.array([grid])) / 2)[0], window.axes))
    typical = np.sum([level.typical for level in levels], axis=0).astype(np.float32)[:, None, None]
    deviation = np.linalg.norm([level.deviation + 1e-3 for level in levels], axis=0).astype(np.float32)[:, None, None]
    if confidence:
        return replace(maps, parts=scipy.special.ndtr((total - typical) / deviation))
    return replace(maps, parts=scipy.special.expit(8 * (total / np.maximum(typical, 4) - 0.8)))


def _context_maps(grid: PartMaps, articulation: Articulation, pyramid: Pyramid, poses: Poses) -> PartMaps:
    """On the pixels of `grid`, the articulated stage's heat maps of the objects in `poses`. Each peaks at 1."""
    crop = articulation.parts.crop
    total = np.zeros_like(grid.parts)
    for at in range(len(poses)):
        logs = articulation.parts.log_probabilities(pyramid, poses[at])
        shares = np.exp(logs - logs.max(axis=1, keepdims=True)).reshape(-1, *crop.points(MAP_STRIDE).shape[:2])
        pixels = poses[at].then(crop.frame).then(Poses.posed(np.full((1, 2), -MAP_STRIDE), 0.0, MAP_STRIDE))
        np.maximum(total, grid.resampled(np.pad(shares, [(0, 0), (1, 1), (1, 1)]), pixels), out=total)
    return replace(grid, parts=total, log_likelihoods=np.log(total + 1e-20))


def _smoothly_padded(pyramid: Pyramid, width: float) -> Pyramid:
    """Add a blurred border. Repeated edge pixels would form streaks, to which the parts respond."""
    count = int(np.clip(width / pyramid.step, 1, 256))
    padded = np.pad(pyramid.planes(0), [(0, 0), (count, count), (count, count)], mode="edge")
    blurred = scipy.ndimage.uniform_filter(padded, (1, count, count))
    blurred[:, count:-count, count:-count] = pyramid.planes(0)
    return Pyramid.build(blurred, pyramid.corner + 0.5 - count * pyramid.step, pyramid.step)
