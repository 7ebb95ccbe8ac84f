"""The dual solvers' steps in machine code. Importing this file imports numba."""

from .._kernels._jit import build_in, compiled
from . import _lanes, _steps, _sweep

for function, body in _lanes.BODIES.items():
    # The gap only decides when to stop, so its sums are free to vectorise.
    build_in(function, body, in_order=function is not _steps.duality_gap)

descend = compiled(_steps.descend, in_order=True)
sweep_features = compiled(_sweep.sweep_features)
