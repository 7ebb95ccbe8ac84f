"""A small fit needs no compiler, and gives the model that compiled code gives."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import make_classification

from skpacbayes import CompressionSVC, PACBayesSVC, PriorSVC
from skpacbayes._kernel_machines._solvers import _steps, _working_set

FIRST_FITS = """
import sys
from skpacbayes import PriorSVC
from skpacbayes.datasets import make_ringnorm

X, y = make_ringnorm(1000, random_state=0)
for kernel in ("rbf", "linear"):
    PriorSVC(kernel=kernel, random_state=0).fit(X, y).predict(X)
PriorSVC(kernel="linear", random_state=0).fit(X.repeat(3, axis=1), y)
print(sorted({"numba", "cvxpy"} & set(sys.modules)))
for seed in range(20):
    PriorSVC(random_state=seed).fit(X, y)
print("numba" in sys.modules)
"""


def test_a_process_loads_numba_only_once_that_pays():
    run = subprocess.run([sys.executable, "-c", FIRST_FITS], capture_output=True, text=True)
    assert run.stdout == "[]\nTrue\n", run.stderr


@pytest.mark.parametrize(
    "model",
    [
        PACBayesSVC(C=10),
        PACBayesSVC(tol=1e-6),
        PACBayesSVC(kernel="poly", class_weight="balanced"),
        PriorSVC(kernel="exponential", posterior_C=1.0, random_state=0),
        CompressionSVC(max_picks=3, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.parametrize(("n", "classes"), [(330, 2), (90, 3)])
def test_numpy_and_compiled_steps_agree_to_the_last_bit(model, n, classes, monkeypatch):
    X, y = make_classification(n, 8, n_informative=5, n_classes=classes, random_state=0)
    found = []
    for descend in (np.errstate(all="ignore")(_steps.descend), _steps.machine_code(_steps.descend)):
        monkeypatch.setattr(_working_set, "_descend", descend)
        found.append(model.fit(X, y).dual_coef_)
    np.testing.assert_array_equal(*found)
