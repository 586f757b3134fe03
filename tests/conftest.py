"""Fixtures that many tests share, and the rules for tests that open a window or run in parallel.

Qt aborts the interpreter when it has no display, so another process tries first. If that fails, window
tests are skipped with the reason; where CI is set they fail instead. pytest-xvfb starts Xvfb if it exists.
"""

import compileall
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

import napari_gabor_parts as gp
from napari_gabor_parts.cli import main
from napari_gabor_parts.samples.synthetic import draw_specimen, write_sample

WINDOW_FIXTURES = {"qapp", "qtbot", "make_napari_viewer", "make_napari_viewer_proxy"}
OPEN_A_WINDOW = """
from qtpy import QtGui, QtWidgets
app = QtWidgets.QApplication([])
assert QtGui.QOpenGLContext().create(), "OpenGL is not available"
"""


@functools.cache
def why_no_qt():
    try:
        import qtpy.QtWidgets  # noqa: F401
    except ImportError as error:
        return f"Qt cannot be loaded: {error}"
    return None


@functools.cache
def why_no_window():
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "there is no display, and Xvfb is not running"
    trial = subprocess.run([sys.executable, "-c", OPEN_A_WINDOW], capture_output=True, text=True)
    return f"Qt cannot open a window: {' '.join(trial.stderr.split())[:300]}" if trial.returncode else None


@functools.cache
def has_xvfb():
    return sys.platform == "linux" and shutil.which("Xvfb") is not None


@functools.cache
def can_make_links():
    """Windows lets only some users make symbolic links, and Wine reports success without making any."""
    with tempfile.TemporaryDirectory() as folder, suppress(OSError):
        link = Path(folder, "link")
        link.symlink_to("target")
        return link.is_symlink()
    return False


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if os.environ.get("CI") and report.skipped:
        report.outcome, report.longrepr = "failed", f"CI must run every test. {report.longrepr}"
    return report


pytest_make_collect_report = pytest_runtest_makereport


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    if why_no_qt():  # pytest-qt would stop the whole run
        config.pluginmanager.set_blocked("pytest-qt")


class ModuleThatMayNeedQt(pytest.Module):
    def collect(self):
        try:
            return super().collect()
        except self.CollectError:
            if why_no_qt():
                pytest.skip(why_no_qt(), allow_module_level=True)
            raise


def pytest_pycollect_makemodule(module_path, parent):
    if module_path.is_relative_to(Path(__file__).with_name("plugin")):
        return ModuleThatMayNeedQt.from_parent(parent, path=module_path)
    return None


def pytest_itemcollected(item):
    if WINDOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker("window")
    # The tests of a group run in one worker.
    if item.get_closest_marker("window") and not has_xvfb():  # Without a display each, they would compete for focus.
        item.add_marker(pytest.mark.xdist_group("windows"))
    elif item.path.name != "test_docs.py":  # Its tests are slow and share nothing. Others share trained models.
        item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Before the workers start, compile the kernels once for all, and give each one thread of linear algebra."""
    from napari_gabor_parts.training import warm_up

    warm_up()
    # Where PYTHONDONTWRITEBYTECODE is set, each test's subprocess would compile the package's source again.
    compileall.compile_dir(Path(gp.__file__).parent, quiet=2)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("window") and (reason := why_no_qt() or why_no_window()):
        pytest.skip(reason)
    if isinstance(item, pytest.Function) and "symlink_to" in item.function.__code__.co_names and not can_make_links():
        pytest.skip("symbolic links cannot be made here")


@pytest.fixture(scope="session")
def sample_path(tmp_path_factory):
    """The labels file of ten synthetic wings, which lie beside it. Change none of them."""
    return write_sample(tmp_path_factory.mktemp("sample"), 10)


@pytest.fixture(scope="session")
def sample_labels(sample_path):
    return gp.read_labels(sample_path)


@pytest.fixture(scope="session")
def unseen_path(tmp_path_factory):
    """The labels file of the `unseen` wings, which lie beside it. Change none of them."""
    return write_sample(tmp_path_factory.mktemp("unseen"), 5, first_seed=100)


@pytest.fixture(scope="session")
def unseen():
    """Five (image, points) pairs that `model` was not trained on."""
    return [draw_specimen(seed) for seed in range(100, 105)]


@pytest.fixture(scope="session")
def model(sample_labels):
    return gp.train(sample_labels)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "wings.gparts"
    model.save(path)
    return path


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run `gabor-parts` with the given arguments in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
