"""The widgets' work as plain calls. Each returns when it is done, and any open widgets show the result."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from napari.components import ViewerModel
from napari.layers import Image, Layer, Points, Shapes

from ..detection import Detection
from ..errors import ImageError, LabelsError, ModelError
from ..evaluation import AuditResult
from ..io.image_names import PathLike
from ..labels import ImageRef, Labels
from ..merging.landmarks import Matching
from ..model import Model
from ..options import takes
from ..progress import silent
from ..review import ReviewRow
from ..settings import DetectOptions, DetectSettings, TrainOptions, TrainSettings
from .canvas.findings import ALL, LANDMARKS, TRACKS, Findings, PlaneSearch
from .canvas.object_layers import landmark_points, track_paths
from .canvas.plane import LayerPlane, LayerStack
from .controller.exporting import LayerKind, add_results
from .controller.searching import FolderSearch, film_options
from .controller.workspace import Workspace, unwrapped
from .state.editor import IN_SHEET, Editor


def annotate_in_viewer(
    viewer: ViewerModel,
    source: PathLike | Image,
    *,
    names: Sequence[str] = (),
    folder: PathLike | None = None,
    landmarks: Matching | None = None,
    assist: bool = True,
    **options: Any,
) -> Editor:
    """Start labelling, with the layers and keys of the Annotate widget.

    Parameters
    ----------
    source : path or Image layer
        A folder of images, a labels file in any format, or a layer whose planes are to be labelled.
    names : sequence of str
        Landmarks to add to those that the labels already have.
    folder : path, optional
        For labels, where their images are; `source` may then be a folder of files that each label one image.
        For a layer, where to keep its labels.
    landmarks : "same" or "separate", optional
        How an imported file's landmarks relate to those of the open project, where their names cannot tell.
    assist : bool
        Whether the model retrains and proposes landmarks in the background.
    **options
        Those of `read_labels`, such as `y_axis` and `skip_bad`, for a file that is imported.

    Returns
    -------
    Editor
        It has a method for each click and key, with points as (row, col) in pixels, and the `project`.

    Examples
    --------
    >>> from napari.components import ViewerModel
    >>> from napari_gabor_parts import plugin
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> editor = plugin.annotate_in_viewer(ViewerModel(), write_sample("wings", 3), assist=False)
    >>> len(editor.project.results().instances)
    3
    """
    from .controller.opening import read_layer, read_path  # Only labelling needs Qt.

    workspace = Workspace.of(viewer)
    place = None if folder is None else Path(folder)
    if isinstance(source, Image):
        plane = LayerPlane.on_view(workspace.viewer.dims, unwrapped(source))
        show = read_layer(workspace, plane, place, assist=assist)
    else:
        show = read_path(workspace, Path(source), assist=assist, landmarks=landmarks, **{"images": place, **options})
    session = show()
    project = session.project
    if new := [name for name in names if name not in project.landmarks.names]:
        project.edit(project.document.with_added(new))
    return session.editor


@takes(TrainSettings)
def train_in_viewer(
    viewer: ViewerModel,
    labels: Labels | Points | Shapes | None = None,
    image_layer: Image | None = None,
    **options: Unpack[TrainOptions],
) -> Model:
    """Train a model, and give it to the widgets.

    Parameters
    ----------
    labels : Labels, Points layer or Shapes layer, optional
        By default, the labels being edited. A Shapes layer holds a rectangle round each object.
    image_layer : Image layer, optional
        What the Points or Shapes layer was drawn on.
    **options

    Examples
    --------
    >>> from napari.components import ViewerModel
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts import plugin
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> len(plugin.train_in_viewer(ViewerModel(), gp.read_labels(write_sample("wings", 3))).landmarks)
    12
    """
    workspace = Workspace.of(viewer)
    workspace.models.train_settings = TrainSettings(**options)
    training, checked = workspace.training(unwrapped(labels), unwrapped(image_layer))
    model = training(silent)
    workspace.models.use(model, checked)
    return model


@takes(DetectSettings)
def detect_in_viewer(
    viewer: ViewerModel,
    model: Model,
    image_layer: Image,
    *,
    channel: int | None = None,
    channel_axis: int | None = None,
    field_of_view: bool = False,
    confidence: bool = False,
    **options: Unpack[DetectOptions],
) -> Findings:
    """Search the plane on view, and add or update the layers of landmarks, hypotheses and likelihood.

    Parameters
    ----------
    channel : int, optional
        Search only this colour of an RGB layer.
    channel_axis : int, optional
        Use all the planes along this axis of the layer, as channels.
    field_of_view : bool
        Report only the objects that are centred in what the canvas shows.
    confidence : bool
        Show the maps as confidence: the share of true landmarks whose likelihood is below that of each place.
    **options

    Returns
    -------
    Findings
        With `objects` in the image's pixels, and `set_threshold`, `pick`, `show_likelihood` and
        `show_candidates`.

    Examples
    --------
    >>> from napari.components import ViewerModel
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts import plugin
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen
    >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
    >>> viewer = ViewerModel()
    >>> findings = plugin.detect_in_viewer(viewer, model, viewer.add_image(draw_specimen(100)[0]))
    >>> len(findings.objects), len(viewer.layers["landmarks"].data)
    (1, 12)
    """
    workspace = _using(viewer, model)
    plane = LayerPlane.on_view(workspace.viewer.dims, unwrapped(image_layer), channel, channel_axis)
    settings = DetectSettings(**options)
    if field_of_view:
        settings = replace(settings, region=plane.field_of_view(workspace.viewer))
    search = PlaneSearch(model, plane, settings)
    findings = workspace.show(search, search.run())
    findings.show_maps(findings.compute_maps(confidence=confidence))
    return findings


@takes(DetectSettings)
def track_in_viewer(
    viewer: ViewerModel,
    model: Model,
    image_layer: Image,
    *,
    channel: int | None = None,
    channel_axis: int | None = None,
    **options: Unpack[DetectOptions],
) -> list[dict[str, Detection]]:
    """Follow objects along the layer's first slider as 'Track frames' does, and show a Points and a Tracks layer.

    Parameters
    ----------
    channel, channel_axis
        As in `detect_in_viewer`.
    **options

    Returns
    -------
    list of dict of str to Detection
        Each frame's objects by identity, in the image's pixels.

    Examples
    --------
    >>> import numpy as np
    >>> from napari.components import ViewerModel
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts import plugin
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen
    >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
    >>> viewer = ViewerModel()
    >>> film = viewer.add_image(np.stack([draw_specimen(100)[0]] * 2))
    >>> [list(objects) for objects in plugin.track_in_viewer(viewer, model, film)]
    [['0'], ['0']]
    """
    workspace = _using(viewer, model)
    plane = LayerPlane.on_view(workspace.viewer.dims, unwrapped(image_layer), channel, channel_axis)
    settings = DetectSettings(**options)
    if all(axis == channel_axis for axis in plane.other_axes):
        raise ImageError(f"{plane.layer.name} has only one frame. Choose a video or a stack.")
    results, _, stack = workspace.results_for(plane, model)
    stack = stack or LayerStack(plane, Path.cwd())
    frames = stack.film_on_view(plane)
    found = list(FolderSearch(model, results, stack, settings, frames, film_options(model, plane)).run())
    results.set_min_score(settings.min_score)
    results.predict({result.image: prediction for result, prediction in found})
    workspace.clear_findings()
    placed = [(at, each) for image in frames if (at := stack.plane_of(image, plane)) for each in results.objects(image)]
    layers = workspace.layers
    layers.lift(ALL, above=plane.layer)
    points = layers.put(LANDMARKS, landmark_points(placed, model.landmarks, plane))
    if placed:
        layers.put(TRACKS, track_paths(placed, plane, stack.time_axis), below=points)
    else:
        layers.remove(TRACKS)
    return [
        {name: detection for name, detection in result.objects.items() if detection.score >= settings.min_score}
        for result, _ in found
    ]


@takes(DetectSettings)
def review_in_viewer(
    viewer: ViewerModel, model: Model | None = None, **options: Unpack[DetectOptions]
) -> list[ReviewRow]:
    """Search all the images being labelled, and show the worst result, with the others queued behind it.

    Parameters
    ----------
    model : Model, optional
        By default, the widgets' model.
    **options

    Returns
    -------
    list of ReviewRow
        One for each image, worst first, with its `image`, `score`, `confidence`, `oddness` of shape and `problem`.

    Examples
    --------
    >>> from napari.components import ViewerModel
    >>> from napari_gabor_parts import plugin
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> viewer = ViewerModel()
    >>> editor = plugin.annotate_in_viewer(viewer, write_sample("wings", 3), assist=False)
    >>> model = plugin.train_in_viewer(viewer)
    >>> len(plugin.review_in_viewer(viewer))
    3
    """
    from .controller.reviewing import survey  # Only labelling needs Qt.

    workspace = Workspace.of(viewer)
    workspace.refuse_if_blind()
    settings = DetectSettings(**options)
    if (session := workspace.session) is None:
        raise LabelsError("No images are open. Call annotate_in_viewer first.")
    if (model := model or workspace.models.current) is None:
        raise ModelError("There is no model yet. Pass one, or call train_in_viewer first.")
    project = session.project
    project.adopt(model.landmarks)
    _using(viewer, model)
    project.max_objects = settings.max_objects
    project.set_min_score(settings.min_score)
    found = FolderSearch(model, project, session.display.stack, settings).run()
    project.predict({result.image: prediction for result, prediction in found})
    project.save_predictions()
    worst: dict[ImageRef, ReviewRow] = {}
    for row in survey(project).rows:
        worst.setdefault(row.image, row)
    session.editor.follow(dict(row.key for row in worst.values()), IN_SHEET)
    session.editor.go(next(iter(worst)))
    return list(worst.values())


def audit_in_viewer(
    viewer: ViewerModel,
    count: int | None = None,
    *,
    repeat: bool = False,
    group_by: str | None = None,
    observer: str = "",
) -> Editor:
    """Draw from the open results, and show the drawn images with nothing on them until `finish_audit_in_viewer`.

    Parameters
    ----------
    count, group_by, observer
        As in `Audit.draw`. The audit is kept in the folder ``audit`` beside the labels.
    repeat : bool
        Draw the person's own digitisations instead, as `Audit.repeat` does.

    Returns
    -------
    Editor
        Of the blind digitisations. Its ``route.queue`` lists the images.

    Examples
    --------
    >>> from napari.components import ViewerModel
    >>> from napari_gabor_parts import plugin
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> viewer = ViewerModel()
    >>> _ = plugin.annotate_in_viewer(viewer, write_sample("wings", 3), assist=False)
    >>> editor = plugin.audit_in_viewer(viewer, 2, repeat=True)
    >>> len(editor.route.queue), editor.objects
    (2, ())
    """
    from .controller import auditing  # Only labelling needs Qt.

    workspace = Workspace.of(viewer)
    draw = auditing.drawing(workspace, count, repeat=repeat, group_by=group_by, observer=observer)
    return auditing.begin(workspace, draw()).editor


def finish_audit_in_viewer(viewer: ViewerModel) -> AuditResult:
    """Go back from `audit_in_viewer` to the study, and estimate from what has been digitised.

    The study has a new editor, which `annotate_in_viewer` gives for its labels file.

    Examples
    --------
    >>> from napari.components import ViewerModel
    >>> from napari_gabor_parts import plugin
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> viewer = ViewerModel()
    >>> first = plugin.annotate_in_viewer(viewer, write_sample("wings", 1), assist=False).objects[0]
    >>> editor = plugin.audit_in_viewer(viewer, repeat=True)
    >>> for point in first.points:
    ...     editor.click(point + 1)
    >>> plugin.finish_audit_in_viewer(viewer).own.audited
    1
    """
    from .controller import auditing  # Only labelling needs Qt.

    workspace = Workspace.of(viewer)
    auditing.finish(workspace)
    return auditing.audit_of(workspace).estimate()


def add_results_to_viewer(viewer: ViewerModel, kind: LayerKind = "points", name: str | None = None) -> list[Layer]:
    """Add the results on view as ordinary layers, which later searches leave alone.

    They are the objects of the layer that was searched last, or of the image or layer that is being labelled.

    Parameters
    ----------
    kind : "points", "shapes" or "labels"
        Landmarks and lines in a colour of their own, to compare with another model's; boxes; or painted objects.

    Examples
    --------
    >>> from napari.components import ViewerModel
    >>> from napari_gabor_parts import plugin
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> viewer = ViewerModel()
    >>> editor = plugin.annotate_in_viewer(viewer, write_sample("wings", 1), assist=False)
    >>> (boxes,) = plugin.add_results_to_viewer(viewer, "shapes")
    >>> len(boxes.data)
    1
    """
    return add_results(Workspace.of(viewer), kind, name)


def _using(viewer: ViewerModel, model: Model) -> Workspace:
    workspace = Workspace.of(viewer)
    if model is not workspace.models.current:
        workspace.models.use(model)
    return workspace
