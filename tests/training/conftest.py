import pytest

from napari_gabor_parts.training import articulation


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    """Shorten the perceptron's training where it is incidental. Fixtures of wider scope get all the steps."""
    monkeypatch.setattr(articulation, "_STEPS", 40)
