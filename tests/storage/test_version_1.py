"""All that a model of format 1 held is in the model that it becomes."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import block_diag

import napari_gabor_parts as gp

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODELS = [FIXTURES / "format-1.gparts", *sorted((FIXTURES / "format-1").glob("*.gparts"))]


def leaves(tree, path=""):
    if isinstance(tree, dict | list):
        for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(item, f"{path}/{key}")
    elif not path.endswith("/type"):
        yield path, tree


def contents(path):
    """Each value of a model file by its path, with arrays read."""
    with zipfile.ZipFile(path) as file:
        values = dict(leaves(json.loads(file.read("model.json"))["model"]))
        return {
            key: np.load(io.BytesIO(file.read(value))) if str(value).endswith(".npy") else value
            for key, value in values.items()
        }


# Where each value went, applied in order.
MOVED = {
    "/channel_mix": "/components/0/channel_mix",
    "/finder/": "/components/0/",
    "/locator/": "/components/0/fitter/",
    "/body/": "/extent/",
    "/voters/bar": "/template/threshold",
    "/voters/phase": "/template/features/phase",
    "/voters/": "/template/",
    "/scout/": "/parts/",
    "/descriptor/bank": "/descriptor/features/bank",
    "/descriptor/phase": "/descriptor/features/phase",
    "/portrait/phase": "/descriptor/features/phase",
    "/portrait/views": "/descriptor/grids",
    "/portrait/": "/descriptor/",
    "/sharpness": "/inverse_temperature",
    "/constellation/mean": "/constellation/shapes/mean",
    "/fitter/usual": "/fitter/usual_distance",
    "/fitter/size": "/poses/size",
    "/poses/": "/pose_prior/",
}
CONVERTED = (
    "/constellation/covariance",
    "/uncertainty/gain",
    "/verifier/weights",
    "/verifier/offset",
    "/locator/opinion/",
)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_every_field_survives(path, tmp_path):
    model = gp.load_model(path)
    model.save(tmp_path / "new.gparts")
    assert gp.load_model(tmp_path / "new.gparts").identity == model.identity
    old = contents(path)
    new = contents(tmp_path / "new.gparts")
    (component,) = model.components
    for key, value in old.items():
        # For boxes, the locator held only the box's four corners.
        if any(part in key for part in CONVERTED) or (key.startswith("/locator") and not model.landmarks):
            continue
        for before, after in MOVED.items():
            key = key.replace(before, after)
        np.testing.assert_array_equal(new[key], value, key)

    # The verifier's margins, scaled back, are the log odds that it gave.
    slope = component.scorer.weights[0]
    np.testing.assert_allclose(slope * component.verifier.weights, old["/finder/verifier/weights"], rtol=1e-5)
    if model.landmarks:
        shapes = component.fitter.constellation.shapes
        basis = shapes.basis.reshape(shapes.mean.size, -1)
        covariance = basis @ basis.T + block_diag(*shapes.noise)
        np.testing.assert_allclose(covariance, old["/locator/constellation/covariance"], atol=1e-12)
        neutral = component.scorer.weights[1] * old["/locator/opinion/neutral"]
        offset = slope * component.verifier.offset + component.scorer.offset + neutral
        assert offset == pytest.approx(old["/finder/verifier/offset"])
