"""The component for a body that bends: oriented parts, linked into a chain."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...arrays import Floats
from ...curves import curve_slices
from ...detection import Detection, Pose
from ...geometry import Poses, box_around, fit_transform
from ...labels import Landmarks, Source, Trace
from ...logistic import as_probability
from ...settings import DetectSettings
from ...shape.midline import Layout, along, as_complex, as_points, interpolated, lengths_of
from ..fit.uncertainty import TOLERANCE
from .calibration import Body, ChainCalibration
from .linking import LENGTH, Links
from .parts import FINEST_STEP, BodyParts

# In deviations of the logarithm of the length.
_UNUSUAL_LENGTH = 3.0


@dataclass(frozen=True, eq=False)
class Chain:
    """The `AnyComponent` for a body that bends."""

    kind: ClassVar[str] = "chain"
    class_name: str
    channel_mix: Floats
    scene: tuple[float, float]
    landmarks: Landmarks
    size: float
    mean: Floats
    spread: Floats
    length: float  # of the median training body, in pixels
    contrast: float  # of a typical training body, as a `View` measures it
    layout: Layout
    parts: BodyParts
    links: Links
    calibration: ChainCalibration

    @property
    def spare_resolution(self) -> float:
        return max(FINEST_STEP * self.length / LENGTH, 1.0)

    def longest_reach(self, settings: DetectSettings) -> float:
        return self.length * settings.magnification * (settings.scales[1] if settings.scales else 1)

    def detection(self, body: Body, unit: float, zoom: float, direction_odds: float, fixed: Floats) -> Detection:
        """A body as users see it, from a view with `unit` pixels to the unit.

        The line starts at the first end with the log odds `direction_odds`. The (P, 2) `fixed` points are NaN
        except where a person has pinned them.
        """
        shares = self.layout.shares
        line = body.line * unit
        pinned = np.isfinite(fixed[:, 0])
        bent = interpolated(self.layout.bent_to(line, as_complex(fixed)), shares)
        points = np.where(pinned[:, None], fixed, as_points(bent))
        score = self.calibration.score(body)
        # If the body is the other way round, each point belongs where its opposite is.
        reversal = float(as_probability(np.array(-direction_odds)))
        jumps = as_points(along(line, 1 - shares) - along(line, shares))
        moved = np.linalg.norm(jumps, axis=1) > TOLERANCE * line.std()
        confidence = np.where(pinned, 1, score * self.calibration.chances(body, shares) * (1 - reversal * moved))
        covariances = (
            self.calibration.covariances(body, shares) * unit**2 + reversal * jumps[:, :, None] * jumps[:, None]
        )
        angle = float(Poses.of(fit_transform("similarity", self.mean, points[None])).angles[0])
        scale = float(lengths_of(line)) / (self.length * zoom)
        named = slice(len(self.landmarks))
        return Detection(
            points=points[named],
            confidence=confidence[named],
            score=score,
            covariances=covariances[named],
            inferred=np.zeros(len(self.landmarks), bool),
            box=box_around(np.concatenate([points, as_points(line)])),
            pose=Pose(angle, scale),
            unusual=bool(abs(np.log(lengths_of(body.line) / LENGTH)) > _UNUSUAL_LENGTH * self.links.length),
            class_name=self.class_name,
            traces={
                curve.name: Trace(points[own], Source.PREDICTED, confidence[own])
                for curve, own in curve_slices(self.landmarks).items()
            },
        )
