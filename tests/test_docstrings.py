"""The examples in docstrings must run."""

import doctest
import importlib
from pathlib import Path

import pytest

import napari_gabor_parts as gp
from napari_gabor_parts import plugin

PACKAGE = Path(gp.__file__).parent


def modules_with_examples():
    for path in sorted(PACKAGE.rglob("*.py")):
        if ">>> " in path.read_text(encoding="utf-8"):
            parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
            yield importlib.import_module(".".join(parts).removesuffix(".__init__"))


def test_every_example_runs(qapp, tmp_path, monkeypatch):
    runner = doctest.DocTestRunner()
    tests = [test for module in modules_with_examples() for test in doctest.DocTestFinder().find(module)]
    # Most examples begin by training the same model, which need be done only once.
    shared = "model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))\n"
    trained = None
    for test in (test for test in tests if test.examples):
        (tmp_path / test.name).mkdir()
        monkeypatch.chdir(tmp_path / test.name)
        is_shared = any(example.source == shared for example in test.examples)
        if is_shared and trained:
            test.examples = [example for example in test.examples if example.source != shared]
            test.globs["model"] = trained
        runner.run(test, clear_globs=False)
        trained = trained or (test.globs["model"] if is_shared else None)
    assert (runner.failures, runner.tries > 100) == (0, True)


@pytest.mark.parametrize("package", [gp, plugin])
def test_every_public_function_has_an_example(package):
    functions = [name for name in package.__all__ if name.islower()]
    assert functions
    assert [name for name in functions if ">>> " not in getattr(package, name).__doc__] == []
