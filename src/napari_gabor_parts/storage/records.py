"""Between the file's records and the engine's objects. A name that changes in the engine is mapped here."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..appearance.context import ContextDescriptor, ContextParts, Crop
from ..appearance.features import Descriptor, GaborFeatures
from ..appearance.gabor import GaborBank
from ..appearance.gaussian import GaussianParts
from ..appearance.level import Level
from ..appearance.mixture_parts import MixtureParts
from ..appearance.patches import PatchNetwork
from ..appearance.perceptron import Perceptron
from ..appearance.random_gmm import RandomGmmParts
from ..geometry import Poses
from ..labels import Curve, Landmarks
from ..mixture import Mixture
from ..report import Suspect, TrainingReport
from ..rulers.graduations import Graduation
from ..rulers.looks import Look
from ..rulers.reader import Rulers
from ..search.align.parts import CoarseParts
from ..search.chain.component import Chain
from ..search.chain.doubt import Doubt
from ..search.chain.linking import Links
from ..search.chain.parts import BodyParts
from ..search.component import Component
from ..search.dense_curves import CurveRefiner, ProfileStage
from ..search.fit.articulation import Articulation
from ..search.fit.boxes import BoxFitter
from ..search.fit.landmarks import LandmarkFitter
from ..search.fit.uncertainty import Uncertainty
from ..search.propose.template import Template
from ..search.score import Scorer
from ..search.verify.descriptor import ColourCells, GaborCells, WindowDescriptor
from ..search.verify.scene import SceneContext
from ..search.verify.verifier import Verifier
from ..settings import TrainSettings
from ..shape.constellation import Constellation
from ..shape.extent import Extent
from ..shape.gaussian import ShapeGaussian
from ..shape.midline import Layout
from ..shape.poses import PosePrior
from ..shape.positions import PartPositions
from ..shape.tree import ShapeTree
from . import schema, version_1, version_2
from .archive import checksum_of, open_archive, pack, write_archive

_BUILDERS: dict[type[schema.Record], Callable[..., Any]] = {
    schema.Articulation: Articulation,
    schema.Bank: GaborBank,
    schema.BodyParts: BodyParts,
    schema.BoxFitter: BoxFitter,
    schema.Chain: Chain,
    schema.CoarseParts: CoarseParts,
    schema.ColourCells: ColourCells,
    schema.Component: Component,
    schema.Constellation: Constellation,
    schema.ContextDescriptor: ContextDescriptor,
    schema.ContextParts: ContextParts,
    schema.Crop: Crop,
    schema.Curve: Curve,
    schema.Doubt: Doubt,
    schema.CurveRefiner: CurveRefiner,
    schema.Extent: Extent,
    schema.FactorModel: ShapeGaussian,
    schema.Features: GaborFeatures,
    schema.GaborCells: GaborCells,
    schema.Graduation: Graduation,
    schema.LandmarkFitter: LandmarkFitter,
    schema.Landmarks: Landmarks,
    schema.Layout: Layout,
    schema.Level: Level,
    schema.LinearParts: GaussianParts,
    schema.Links: Links,
    schema.Mixture: Mixture,
    schema.MixtureParts: MixtureParts,
    schema.Model: dict,
    schema.Options: TrainSettings,
    schema.PartDescriptor: Descriptor,
    schema.PartPositions: PartPositions,
    schema.PatchNetwork: PatchNetwork,
    schema.Perceptron: Perceptron,
    schema.PosePrior: PosePrior,
    schema.Poses: Poses,
    schema.ProfileStage: ProfileStage,
    schema.RandomMixtureParts: RandomGmmParts,
    schema.Report: TrainingReport,
    schema.RulerLook: Look,
    schema.Rulers: Rulers,
    schema.Scorer: Scorer,
    schema.SceneContext: SceneContext,
    schema.Suspect: Suspect,
    schema.Template: Template,
    schema.Tree: ShapeTree,
    schema.Uncertainty: Uncertainty,
    schema.Verifier: Verifier,
    schema.WindowDescriptor: WindowDescriptor,
}


def write_model(model: object, path: Path) -> None:
    """Write a model atomically."""
    write_archive(_members(model), path)


def fingerprint(model: object) -> str:
    """A short hash of everything that `write_model` would store."""
    return checksum_of(_members(model))[:16]


def read_model(path: Path) -> dict[str, Any]:
    """The fields of the model in a file of any version."""
    with open_archive(path, schema.VERSION) as archive:
        tree = archive.tree
        if archive.version == 1:
            tree = version_1.upgrade(tree, archive.array)
        if archive.version <= 2:
            tree = version_2.upgrade(tree, archive.array)
        try:
            return _build(schema.Model.model_validate(tree, from_attributes=False, context=archive.array))
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def _members(model: object) -> dict[str, bytes]:
    return pack(schema.VERSION, schema.Model.model_validate(model).model_dump())


def _build(value: Any) -> Any:
    if isinstance(value, schema.Record):
        return _BUILDERS[type(value)](**{name: _build(field) for name, field in value if name != "kind"})
    return tuple(map(_build, value)) if isinstance(value, tuple) else value
