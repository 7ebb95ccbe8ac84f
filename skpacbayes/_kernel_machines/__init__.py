"""Kernel machines: classifiers whose scores are inner products in a kernel's feature space.

From the top down: `_mixin` is the scikit-learn side of the public estimators. Their method is a
`GaussianMachine` (`_gaussian`), composed of a kernel, a prior and a posterior, or `PickToLearn`
(`_compression`). `_path` trains a run of candidates along rising C, and `_fitted` is the stored
model. `_priors` and `_screening` learn from the prior rows alone, `_posteriors` and `_picking` from
the bound rows too, and `_geometry` measures the result exactly. A `_space` is a kernel with its
width settled and a solver chosen; `_solvers` finds weights in it, and `_kernels` its values.
"""
