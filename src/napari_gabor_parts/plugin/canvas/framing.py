"""A zoom that follows the specimen from one photograph to the next, and an animal through a film."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from napari.components import ViewerModel

from ...arrays import Floats
from ...labels import Instance
from ...places import bounds, outline_points
from ...specimens import holds_object, is_checked
from .plane import LayerPlane

_FILLED = 0.95  # of the canvas, by a whole image


class _View(NamedTuple):
    """The (row, col) in the middle of the canvas, and the screen pixels per image pixel."""

    centre: Floats
    zoom: float


class Framing:
    """Sets the camera for each new image: all of it if the last was seen whole, or else the same part of its specimen.

    Until a specimen has been found, the same part of the image is shown.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._on_specimen: tuple[Instance, _View] | None = None
        self._on_image: tuple[tuple[int, int], _View] | None = None
        self._camera_as_set = (np.nan,) * 3
        self._waiting = False

    def leave(self, plane: LayerPlane, objects: Sequence[Instance]) -> None:
        """Remember what is in view, while the old image is still on screen."""
        view = self._view(plane)
        whole = self._is_whole(plane)
        self._on_image = None if whole else (plane.shape, view)
        specimen = _only_specimen(objects)
        if not whole and specimen is not None and self._shows(view, specimen):
            if self._on_specimen is None or self._is_moved():  # Renewing it each time would let it drift.
                self._on_specimen = (specimen, view)
        elif self._is_moved() or (specimen is not None and not self._waiting):
            self._on_specimen = None

    def arrive(self, plane: LayerPlane, objects: Sequence[Instance]) -> None:
        """Frame a new image."""
        if self._on_image is None:
            self._set_camera(plane, self._whole(plane))
        else:
            shape, view = self._on_image
            ratios = np.divide(plane.shape, shape)
            self._set_camera(plane, _View((view.centre + 0.5) * ratios - 0.5, view.zoom / ratios.max()))
        self._waiting = True
        self._go_to_specimen(plane, objects)

    def on_objects(self, plane: LayerPlane, objects: Sequence[Instance]) -> None:
        """Go to a specimen that is proposed later, unless the user has begun to label or has moved the view."""
        if self._waiting and (self._is_moved() or any(map(is_checked, objects))):
            self._waiting = False
        self._go_to_specimen(plane, objects)

    def follow_animal(self, plane: LayerPlane, before: Sequence[Instance], now: Sequence[Instance]) -> None:
        """In a film that is zoomed in on, move with the animal that was nearest to the middle of the view."""
        view = self._view(plane)
        in_view = [animal for animal in before if self._shows(view, animal)]
        if in_view and not self._is_whole(plane):
            old = min(in_view, key=lambda animal: math.dist(_middle(animal), view.centre))
            if new := next((animal for animal in now if animal.name == old.name and holds_object(animal)), None):
                self._set_camera(plane, _View(view.centre + _middle(new) - _middle(old), view.zoom))

    def reveal(self, plane: LayerPlane, objects: Sequence[Instance]) -> None:
        """Bring objects into view at the same zoom: all of them if they fit, or else the middle of one."""
        if not (objects := list(filter(holds_object, objects))):
            return
        view = self._view(plane)
        reach = np.divide(self._viewer.canvas.size, 2 * view.zoom)
        corners = np.concatenate(list(map(bounds, objects)))
        if (np.ptp(corners, axis=0) < 2 * reach).all():
            if (abs(corners - view.centre) > reach).any():
                self._set_camera(plane, _View((corners.min(axis=0) + corners.max(axis=0)) / 2, view.zoom))
        elif all((abs(_middle(each) - view.centre) > reach).any() for each in objects):
            self._set_camera(plane, _View(_middle(objects[0]), view.zoom))

    def _go_to_specimen(self, plane: LayerPlane, objects: Sequence[Instance]) -> None:
        if self._waiting and self._on_specimen is not None and (specimen := _only_specimen(objects)) is not None:
            self._waiting = False
            old, view = self._on_specimen
            carried = _carried(old, view, specimen)
            if self._zoom_to_hold(old, view.centre) >= view.zoom:  # All of the last specimen was in view.
                most = _FILLED * self._zoom_to_hold(specimen, carried.centre)
                carried = _View(carried.centre, min(carried.zoom, most))
            self._set_camera(plane, carried)

    def _zoom_to_hold(self, specimen: Instance, centre: Floats) -> float:
        reach = np.maximum(abs(bounds(specimen) - centre).max(axis=0), 1)
        return float(np.min(self._viewer.canvas.size / reach)) / 2

    def _shows(self, view: _View, specimen: Instance) -> bool:
        low, high = bounds(specimen) - view.centre
        return bool((np.maximum(low, -high) < np.divide(self._viewer.canvas.size, 2 * view.zoom)).all())

    def _whole(self, plane: LayerPlane) -> _View:
        # Not `fit_to_view`, which fails when another layer has more axes than this one.
        extent = np.array(plane.shape)
        return _View((extent - 1) / 2, _FILLED * float(np.min(self._viewer.canvas.size / extent)))

    def _is_whole(self, plane: LayerPlane) -> bool:
        return self._view(plane).zoom <= self._whole(plane).zoom / _FILLED

    def _view(self, plane: LayerPlane) -> _View:
        return _View(plane.middle_of_view(self._viewer), self._viewer.scene.camera.zoom * _pixel_width(plane))

    def _set_camera(self, plane: LayerPlane, view: _View) -> None:
        camera = self._viewer.scene.camera
        camera.center = plane.layer.data_to_world(plane.embed(view.centre))[-2:]
        camera.zoom = view.zoom / _pixel_width(plane)
        self._camera_as_set = (*camera.center[-2:], camera.zoom)

    def _is_moved(self) -> bool:
        camera = self._viewer.scene.camera
        return not np.allclose(self._camera_as_set, (*camera.center[-2:], camera.zoom), rtol=1e-3)


def _middle(instance: Instance) -> Floats:
    """The median of its points, which a swinging limb hardly moves."""
    return np.median(outline_points(instance), axis=0)


def _pixel_width(plane: LayerPlane) -> float:
    return float(abs(plane.layer.scale[plane.axes[1]]))


def _only_specimen(objects: Sequence[Instance]) -> Instance | None:
    return objects[0] if len(objects) == 1 and np.ptp(bounds(objects[0]), axis=0).max() > 0 else None


def _carried(old: Instance, view: _View, new: Instance) -> _View:
    """The view under the similarity, mirrored or not, that best lays the old specimen on the new."""
    # Points are complex numbers here, so that rotation and scale are one factor and a mirror image is the conjugate.
    shared = sorted(set(old.placed) & set(new.placed))
    source, target = ((side.points[shared] if len(shared) > 2 else bounds(side)) @ (1j, 1) for side in (old, new))
    offsets = np.append(source, view.centre @ (1j, 1)) - source.mean()
    sides = (offsets, offsets.conj()) if len(source) > 2 else (offsets,)
    spread = np.vdot(offsets[:-1], offsets[:-1]).real
    factor, centre = max(
        ((np.vdot(side[:-1], target - target.mean()) / max(spread, 1e-9), side[-1]) for side in sides),
        key=lambda fit: abs(fit[0]),
    )
    centre = target.mean() + factor * centre
    return _View(np.array([centre.imag, centre.real]), view.zoom / max(abs(factor), 1e-2))
