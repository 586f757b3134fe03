import os
import subprocess
import sys
import threading

import numba
import pytest

from napari_gabor_parts.compiled import noticing_compilation

KERNELS = """
from napari_gabor_parts.cli.console import announcing_compilation
from napari_gabor_parts.compiled import kernel

@kernel
def double(x):
    return 2 * x

with announcing_compilation():
    print(double(21), double(0.5))
"""


@pytest.fixture
def run_read_only(tmp_path):
    """Run a kernel whose folder and whose user's home both refuse a cache. Not even root can write below a file."""
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "__pycache__").touch()
    (tmp_path / "tmp").mkdir()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__"))
    environment = os.environ | nowhere | {"TMPDIR": str(tmp_path / "tmp")}

    def run():
        done = subprocess.run(
            [sys.executable, tmp_path / "kernels.py"], capture_output=True, text=True, env=environment
        )
        assert done.stdout == "42 1.0\n", done.stderr
        return done.stderr.count("Compiling")

    return run


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps its caches and permissions elsewhere")
def test_a_read_only_install_compiles_once_and_trusts_only_a_private_folder(run_read_only, tmp_path):
    assert [run_read_only(), run_read_only()] == [1, 0]
    (folder,) = (tmp_path / "tmp").iterdir()
    folder.chmod(0o777)
    assert run_read_only() == 1


def test_only_the_thread_that_waits_for_the_compiler_is_told():
    notices = []
    with noticing_compilation(lambda: notices.append(threading.get_ident())):
        other = threading.Thread(target=numba.njit(lambda: 1))
        other.start()
        other.join()
        numba.njit(lambda: 2)()
    assert notices == [threading.get_ident()]
