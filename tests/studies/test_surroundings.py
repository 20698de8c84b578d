"""The command, in shells and installations unlike a developer's."""

import os
import subprocess
import sys

import pytest
import tomli_w

from otfs_sim.engine.code import ROOT

RUN = "from otfs_sim.cli import main; raise SystemExit(main('run tiny.toml --trials 2 --jobs 1'.split()))"


@pytest.fixture
def python(tiny, tmp_path):
    (tmp_path / "tiny.toml").write_text(tomli_w.dumps(tiny | {"link": {"sensing": "otfs"}}))
    return lambda code, **variables: subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | variables, capture_output=True, timeout=300
    )


def test_a_notebooks_backend_latex_and_a_narrow_encoding(python, tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\n")
    done = python(RUN, MPLBACKEND="module://matplotlib_inline.backend_inline", PYTHONIOENCODING="cp932")
    assert done.returncode == 0, done.stderr
    assert "lasso" in done.stdout.decode("cp932")
    assert (tmp_path / "results/tiny/misses.png").exists()


def test_no_thread_imports_beside_the_search_for_libraries(python):
    """Before threadpoolctl 3.7, the two together could hang."""
    spy = "import threading; threading.Thread.start = lambda thread: exit(f'{thread} was started'); "
    assert python(spy + RUN).returncode == 0


def test_every_module_imports_where_numba_can_write_nowhere(python):
    files = (path.relative_to(ROOT) for folder in ("otfs_sim", "receiver") for path in (ROOT / folder).rglob("*.py"))
    kernels = [".".join(file.with_suffix("").parts) for file in files if "njit" in (ROOT / file).read_text("utf-8")]
    done = python(f"""
import tempfile
def refuse(*_, **__):
    raise PermissionError
tempfile.TemporaryFile = refuse  # how Numba tries a folder
import {", ".join(kernels)}
assert receiver.compiled.njit(cache=True)(receiver.errors.suggestion)._cache.cache_path is None
""")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("library", ["cyclopts", "numpy", "numba"])
def test_ctrl_c_during_start_up_is_one_message(python, library):
    done = python(f"""
import signal, sys
class Interrupt:
    def find_spec(self, name, *_):
        if name == "{library}":
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError  # as an extension module does
sys.meta_path.insert(0, Interrupt())
{RUN}
""")
    assert done.returncode == 130
    assert done.stderr.decode().startswith("otfs-sim: interrupted")
    assert done.stderr.count(b"\n") == 1
