"""Kernel machines: classifiers whose scores are inner products in a kernel's feature space.

From the bottom up: `_kernels` computes kernel values and holds weight vectors; `_solvers` finds
those vectors; a `_space` is a kernel with its width settled and a solver chosen. `_priors` learns
from the prior rows alone, `_posteriors` and `_picking` from the bound rows too, and `_geometry`
measures the result exactly. `_path` trains a run of candidates along rising C, `_fitted` is the
stored model, and `_classifier` and `_gaussian` are the bases of the public estimators.
"""
