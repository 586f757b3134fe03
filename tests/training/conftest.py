import pytest

from napari_gabor_parts.training import articulation


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    """Keep a wide search short where training tries one in passing. Fixtures of wider scope get all the steps."""
    monkeypatch.setattr(articulation, "_STEPS", 40)
