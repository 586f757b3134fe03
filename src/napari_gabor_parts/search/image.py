"""Searching a whole image, tile by tile, with all the components of a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from ..appearance.channels import check_not_empty, count_channels, halvings
from ..arrays import Sliceable
from ..detection import Detection, Detections, Hypothesis
from ..errors import LabelsError, SettingsError
from ..labels import Landmarks
from ..progress import Progress, silent
from ..settings import DetectSettings
from .chain.component import Chain
from .chain.finder import ChainFinder
from .component import Component
from .dense_curves import CurveRefiner, with_dense_curves
from .finder import AnyComponent, Finder, Start, reduction_for
from .tiles import Tile, cut_tiles
from .wholes import WholeFinder


@dataclass(frozen=True, eq=False)
class Detector:
    """A model's components with the search settings. Each uses a subset of the `landmarks`; results have them all."""

    landmarks: Landmarks
    components: Sequence[AnyComponent]
    settings: DetectSettings
    curve_refiners: Sequence[CurveRefiner] = ()

    @cached_property
    def finders(self) -> list[Finder]:
        """One for each kind of component. All the components of a class are of one kind."""
        wholes = [each for each in self.components if isinstance(each, Component)]
        chains = [each for each in self.components if isinstance(each, Chain)]
        finders: list[Finder] = [
            WholeFinder(self.landmarks, wholes, self.settings),
            ChainFinder(self.landmarks, chains, self.settings),
        ]
        return [finder for finder in finders if finder.components]

    @property
    def largest_reduction(self) -> float:
        """How many times an image can be reduced without loss, for the smallest objects that are searched for."""
        return min(reduction_for(each, self.settings) for each in self.components)

    def of_class(self, name: str | None) -> Self:
        """With only the components of one class, or with all for None."""
        if own := [each for each in self.components if name in (None, each.class_name)]:
            return replace(self, components=own)
        classes = ", ".join(dict.fromkeys(each.class_name for each in self.components))
        raise SettingsError(f"The model has no class {name!r}. Its classes are: {classes or 'none'}.")

    def tiles(self, shape: tuple[int, ...]) -> list[Tile]:
        """The tiles in which an image of `shape` is searched. Each can go to another worker."""
        settings = self.settings
        area = np.array([(0, 0), shape[:2]]) - 0.5
        if settings.region is not None:
            area = np.clip(np.reshape(settings.region, (2, 2)) - 0.5, *area)
        reach = max(each.longest_reach(settings) for each in self.components)
        size = max(each.size for each in self.components) * settings.magnification
        scene = max(self.components[0].scene) * settings.magnification
        return cut_tiles(shape, area, size, reach, halvings(self.largest_reduction), scene)

    def search(self, image: Sliceable, progress: Progress = silent) -> Detections:
        """The objects in a whole image, best first."""
        count_channels(image)
        tiles = self.tiles(image.shape)
        found = []
        for done, tile in enumerate(tiles):
            progress("Searching", done, len(tiles))
            found.append(self.search_tile(image, tile))
        progress("Searching", len(tiles), len(tiles))
        return found[0] if len(found) == 1 else self.merge_tiles(*_concatenated(found))

    def search_tile(self, image: Sliceable, tile: Tile) -> Detections:
        """The objects in one tile, best first. One near a seam may be found in the next tile too."""
        found = [finder.search(image, tile) for finder in self.finders]
        for objects in found:
            objects[:] = [self._finished(each, image) for each in objects]
        return found[0] if len(found) == 1 else self._best(*_concatenated(found))

    def merge_tiles(self, found: Sequence[Detection], hypotheses: Sequence[Hypothesis] = ()) -> Detections:
        """What several tiles found, with each object once, best first."""
        kept = []
        for finder in self.finders:
            own = [each for each in found if self._finder_of(each) is finder]
            kept += finder.each_once(own) if len(own) > 1 else own
        return self._best(kept, hypotheses)

    def follow(self, image: Sliceable, last: Detection) -> Detection | None:
        """The object that was `last` seen in the frame before, or None if it is lost."""
        check_not_empty(image)
        found = self._finder_of(last).follow(image, last)
        return found and self._finished(found, image)

    def fit_from(self, image: Sliceable, start: Start) -> Detection:
        """The best fit by any component that has all the start's landmarks, whatever its score."""
        check_not_empty(image)
        if fits := [fit for finder in self.finders for fit in finder.fit_from(image, start)]:
            return self._finished(max(fits, key=lambda fit: fit[0])[1], image)
        raise LabelsError("No class of the model has all of these landmarks, or any of these curves.")

    def _finished(self, found: Detection, image: Sliceable) -> Detection:
        return found if self.settings.refine == "none" else with_dense_curves(found, image, self.curve_refiners)

    def _finder_of(self, found: Detection) -> Finder:
        """The finder that has the detection's class, or else the first."""
        return max(self.finders, key=lambda finder: found.class_name in [each.class_name for each in finder.components])

    def _best(self, found: list[Detection], hypotheses: Sequence[Hypothesis]) -> Detections:
        return Detections(sorted(found, key=lambda each: -each.score)[: self.settings.max_objects], hypotheses)


def _concatenated(results: list[Detections]) -> tuple[list[Detection], list[Hypothesis]]:
    return list(chain(*results)), list(chain(*(result.hypotheses for result in results)))
