"""The compiled solvers work where numba cannot keep its cache, and where it is turned off."""

import errno
import json
import os
import pickle
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event

import skpacbayes

FIT = """
import skpacbayes
from skpacbayes.datasets import make_waveform

X, y = make_waveform(2500, binary=True, random_state=0)  # too many for NumPy alone
print(skpacbayes.PriorSVC(kernel="linear").fit(X, y).score(X, y) > 0.8)
print(skpacbayes.__file__)
"""
NESTED = """
from skpacbayes._kernel_machines._kernels._jit import compiled

@compiled
def inner(x):
    return x + 1

@compiled
def outer(x):
    return 2 * inner(x)
"""


def test_a_fit_needs_no_folder_for_the_cache(tmp_path):
    package = tmp_path / "skpacbayes"
    source = Path(skpacbayes.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the folder's place stops even a user whom permissions do not.
    blocked = package / "_kernel_machines" / "_solvers" / "__pycache__"
    blocked.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    fit = subprocess.run(
        [sys.executable, "-c", FIT],
        cwd=tmp_path,
        env=os.environ | folders,
        capture_output=True,
        text=True,
    )
    assert fit.stdout.splitlines() == ["True", str(package / "__init__.py")], fit.stderr


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Give a function that defines `outer` as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "nested.py"
    source.write_text(NESTED)
    return lambda: runpy.run_path(str(source))["outer"]


def is_compiled_anew(function):
    with event.install_recorder("numba:compile") as record:
        assert function(1) == 4
    return bool(record.buffer)


def test_a_usable_cache_is_written_and_read(fresh):
    assert [is_compiled_anew(fresh()) for _ in range(2)] == [True, False]


def test_a_full_disk_does_not_stop_compilation(fresh, tmp_path, monkeypatch):
    def full(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert fresh()(1) == 4
    assert not list(tmp_path.rglob("*.nbi"))


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "zeros": lambda data: bytes(len(data)),
    "garbage": lambda data: np.random.default_rng(0).bytes(len(data)),
    "another pickle": lambda data: pickle.dumps(numba.__version__) + pickle.dumps(1),
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_passed_over_and_then_replaced(fresh, tmp_path, suffix, damage):
    fresh()(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [is_compiled_anew(fresh()) for _ in range(3)] == [True, True, False]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_unreadable_cache_does_not_stop_compilation(fresh, tmp_path, suffix):
    before = fresh()
    before(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.unlink()
    file.mkdir()
    assert (before(1.5), fresh()(1)) == (5, 4)


def test_a_functions_own_error_is_raised(fresh):
    with pytest.raises(numba.TypingError):
        fresh()("text")


EVERY_ROUTE = """
import json
from scipy import sparse
from skpacbayes import CompressionSVC, PriorSVC
from skpacbayes.datasets import make_waveform

X, y = make_waveform(80, binary=True, random_state=0)
settings = {"solver": "dual", "tol": 1e-6, "random_state": 0}
models = [PriorSVC(kernel=k, **settings) for k in ("rbf", "exponential", "laplacian", "linear")]
models += [PriorSVC(n_components=10, **settings), CompressionSVC(**settings)]
cases = [(model, X) for model in models] + [(models[k], sparse.csr_array(X)) for k in (0, 3)]
found = [[*m.fit(rows, y).decision_function(rows), m.certificate_.risk_bound] for m, rows in cases]
print(json.dumps(found))
"""


def test_the_results_are_the_same_with_the_compiler_off(capsys):
    command = [sys.executable, "-W", "error", "-c", EVERY_ROUTE]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    exec(EVERY_ROUTE, {})
    expected = json.loads(capsys.readouterr().out)
    np.testing.assert_allclose(json.loads(run.stdout), expected, atol=1e-3)
