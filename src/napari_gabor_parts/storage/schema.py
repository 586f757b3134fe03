"""Version 3 of the model file: every field that it has. A field that is missing or unknown is an error.

Nothing here depends on the engine. Each array is given with the letters of its shape: P for parts or points, L for
landmarks, D for features and C for channels. Any change to these records is a new version of the format. So is one
to the grids that stored weights are laid on: `MESH_SPACING`, `MAP_STRIDE` and the six orientations of a template.
"""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationInfo

VERSION = 3


def _array(kinds: str, dimensions: int) -> PlainValidator:
    def validate(value: Any, info: ValidationInfo) -> Any:
        array = info.context(value) if isinstance(value, str) and info.context else value
        if not isinstance(array, np.ndarray) or array.dtype.kind not in kinds or array.ndim != dimensions:
            raise ValueError(f"it must be an array of {dimensions} dimensions")
        return array

    return PlainValidator(validate)


Vector = Annotated[Any, _array("f", 1)]
Matrix = Annotated[Any, _array("f", 2)]
Matrices = Annotated[Any, _array("f", 3)]
Indices = Annotated[Any, _array("i", 1)]
IndexTable = Annotated[Any, _array("i", 2)]
Pair = tuple[float, float]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, from_attributes=True, allow_inf_nan=False, defer_build=True)


# What was labelled, and what training reported.


class Curve(Record):
    name: str
    count: int
    closed: bool
    start: str | None
    end: str | None


class Landmarks(Record):
    names: tuple[str, ...]
    skeleton: tuple[tuple[str, str], ...]
    pairs: tuple[tuple[str, str], ...]
    curves: tuple[Curve, ...]


class Options(Record):
    shape: str
    parts: str
    transform: str
    features: str
    bank: tuple[float, float, int, int, float] | None
    spatial: str
    box_parts: str
    use_predicted: bool
    channel: int | str | None
    plane: int | str | None


class Suspect(Record):
    image: str
    instance: str
    landmarks: tuple[str, ...]
    reason: str


class Report(Record):
    errors_px: Vector  # L
    errors_percent: Vector  # L
    curve_errors_px: Vector
    curve_errors_percent: Vector
    suspects: tuple[Suspect, ...]
    summary: str
    warnings: tuple[str, ...]


class RulerDescriptor(Record):
    harmonics: Annotated[Any, _array("c", 2)]
    seen: Annotated[Any, _array("b", 1)]
    alternation: float | None


class Graduation(Record):
    descriptor: RulerDescriptor = Field(alias="look")
    period: float
    unit: str
    repeats: int


class Rulers(Record):
    graduations: tuple[Graduation, ...]
    notes: tuple[str, ...]
    sizes: tuple[float, ...]
    scales: tuple[float, ...]


# The recipes for features, and the part models.


class Bank(Record):
    f_max: float
    k: float
    m: int
    n: int
    gamma: float
    eta: float


class Features(Record):
    bank: Bank
    phase: bool
    floor: float
    floor_reach: float


class PartDescriptor(Record):
    features: Features
    stencil: tuple[tuple[int, int], ...]


class LinearParts(Record):
    kind: Literal["gaussian"]
    weights: Matrix  # D P
    offsets: Vector  # P


class MixtureParts(Record):
    kind: Literal["gmm"]
    planes: IndexTable  # P D
    whitening: Annotated[Any, _array("f", 4)]  # P 1+components D D
    centres: Matrices  # P 1+components D
    log_peaks: Matrix  # P components


class RandomMixtureParts(Record):
    kind: Literal["random-gmm"]
    members: tuple[MixtureParts, ...]
    thresholds: Matrix  # members P
    offsets: Vector  # P


class Level(Record):
    size: float
    descriptor: PartDescriptor
    parts: Annotated[LinearParts | MixtureParts | RandomMixtureParts, Field(discriminator="kind")]
    inverse_temperature: Vector  # P
    typical: Vector  # P
    deviation: Vector  # P


# Proposing, aligning and verifying.


class PosePrior(Record):
    size: float
    scales: Pair
    deviation: float
    angles: Vector
    mirrored_angles: Vector
    clusters: Matrices
    symmetric: bool
    isotropic: bool
    crowded: bool
    has_twin: bool


class Extent(Record):
    box: Matrix
    samples: Matrix


class Template(Record):
    features: Features
    level: float
    positions: Matrix  # P 2
    bands: Indices  # P
    weights: Matrix  # P D
    background: Vector
    threshold: float


class Mixture(Record):
    weights: Vector
    means: Matrix
    covariances: Matrices


class PartPositions(Record):
    means: Matrix  # P 2
    spread: Matrices  # P 2 2
    mixtures: tuple[Mixture, ...]


class CoarseParts(Record):
    positions: PartPositions
    level: Level
    transform: Literal["isometry", "similarity", "affinity", "projective"]


class GaborCells(Record):
    level: float
    rows: int
    cols: int
    stride: float
    pooled: bool
    cells: Indices


class ColourCells(Record):
    level: float
    rows: int
    cols: int
    cells: Indices
    floor: float
    weight: float


class WindowDescriptor(Record):
    centre: Vector
    features: Features
    magnitude_weight: float
    grids: tuple[GaborCells, ...]
    colour: ColourCells | None


class Verifier(Record):
    descriptor: WindowDescriptor
    weights: Vector  # D
    offset: float


class SceneContext(Record):
    reach: float
    mean: Matrix
    chance: float


# Fitting and scoring.


class FactorModel(Record):
    mean: Matrix  # P 2
    basis: Matrices  # P 2 factors
    noise: Matrices  # P 2 2


class Constellation(Record):
    transform: Literal["isometry", "similarity", "affinity", "projective"]
    weights: Vector  # P
    shapes: FactorModel
    spread: Matrices  # P 2 2


class Poses(Record):
    centres: Matrix  # 1 2
    axes: Matrices  # 1 2 2


class Crop(Record):
    frame: Poses
    rows: int
    cols: int


class ContextDescriptor(Record):
    bank: Bank
    phase: bool
    octaves: int
    stencil: tuple[Pair, ...]
    floor: float
    mean_magnitude: float
    brightness_weight: float
    bumps: int
    bump_width: float


class Perceptron(Record):
    hidden: Matrix  # D units
    bias: Vector  # units
    output: Matrix  # units P


class ContextParts(Record):
    crop: Crop
    descriptor: ContextDescriptor
    perceptron: Perceptron
    partners: Indices | None  # P


class Tree(Record):
    edges: IndexTable  # P-1 2
    offsets: Matrix  # P-1 2
    together: Matrices  # P-1 2 2
    independent: Matrices  # P-1 2 2


class Articulation(Record):
    parts: ContextParts
    tree: Tree
    usual_peaks: Vector  # P
    mode_share: float
    local_share: float


class Uncertainty(Record):
    floors: Matrices  # P 2 2
    gain: float
    tail_index: float
    usual_confidence: float


class LandmarkFitter(Record):
    kind: Literal["landmarks"]
    landmarks: Landmarks
    constellation: Constellation
    levels: tuple[Level, ...]
    articulation: Articulation | None
    uncertainty: Uncertainty
    usual_distance: float


class BoxFitter(Record):
    kind: Literal["box"]
    box: Matrix  # 2 2


class Scorer(Record):
    weights: Vector  # margin, match, hidden, outside, odd size, unseen pose and scene context
    offset: float
    clutter_match: float
    clutter_hidden: float


class Component(Record):
    kind: Literal["whole"]
    class_name: str
    channel_mix: Matrix  # searched C
    scene: Pair
    pose_prior: PosePrior
    extent: Extent
    template: Template
    parts: CoarseParts
    verifier: Verifier
    scene_context: SceneContext
    fitter: Annotated[LandmarkFitter | BoxFitter, Field(discriminator="kind")]
    scorer: Scorer
    pruning_margin: float
    grey: "Component | None"


# Bodies that bend.


class Layout(Record):
    shares: Vector  # P
    named: int


class PatchNetwork(Record):
    grids: tuple[tuple[int, float], ...]
    perceptron: Perceptron


class BodyProfile(Record):
    mean: Vector


class BodyParts(Record):
    ridges: PatchNetwork
    stations: PatchNetwork
    offsets: PatchNetwork
    ends: PatchNetwork
    profile: BodyProfile


class Links(Record):
    bend: float
    length: float


class ChainCalibration(Record):
    typical: float
    score_weights: Vector  # a constant, the value, the lead, the weaker end's and mean support, and unlikeness
    point_weights: Vector  # the same, a tip's contact with the body, the point's support, and whether it is an end
    direction_weight: float | None
    variances: Matrix  # P 2


class Chain(Record):
    kind: Literal["chain"]
    class_name: str
    channel_mix: Matrix  # 1 C
    scene: Pair
    landmarks: Landmarks
    size: float
    mean: Matrix  # P 2
    spread: Matrices  # P 2 2
    length: float
    contrast: float
    layout: Layout
    parts: BodyParts
    links: Links
    calibration: ChainCalibration


class ProfileStage(Record):
    step: Annotated[float, Field(ge=1)]
    weights: Vector
    smoothness: Annotated[float, Field(gt=0)]


class CurveRefiner(Record):
    class_name: str
    curve: Curve
    length: Annotated[float, Field(gt=0)]
    channel_mix: Matrix
    stages: tuple[ProfileStage, ...]


class Model(Record):
    landmarks: Landmarks
    settings: Options
    report: Report
    pixel_size: float | None
    objects_per_image: int
    training_images: tuple[str, ...]
    rulers: Rulers
    curve_refiners: tuple[CurveRefiner, ...]
    components: Annotated[tuple[Annotated[Component | Chain, Field(discriminator="kind")], ...], Field(min_length=1)]
