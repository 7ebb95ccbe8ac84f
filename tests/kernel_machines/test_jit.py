"""The compiled solvers work where numba cannot keep its cache."""

import errno
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import skpacbayes

FIT = """
import skpacbayes
from skpacbayes.datasets import make_waveform

X, y = make_waveform(1000, binary=True, random_state=0)
print(skpacbayes.PriorSVC(kernel="linear", solver="dual").fit(X, y).score(X, y) > 0.8)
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
def module(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "nested.py").write_text(NESTED)
    return runpy.run_path(str(tmp_path / "nested.py"))


def test_a_usable_cache_is_written(module, tmp_path):
    assert module["outer"](1) == 4
    assert len(list(tmp_path.rglob("*.nbi"))) == 2


def test_a_full_disk_does_not_stop_compilation(module, tmp_path, monkeypatch):
    def full(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert module["outer"](1) == 4
    assert not list(tmp_path.rglob("*.nbi"))


def test_an_unreadable_cache_does_not_stop_compilation(module, tmp_path):
    module["outer"](1)
    for index in list(tmp_path.rglob("*.nbi")):
        index.unlink()
        index.mkdir()
    assert module["outer"](1.5) == 5
