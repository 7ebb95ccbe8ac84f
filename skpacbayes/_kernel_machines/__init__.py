"""Kernel machines: classifiers whose scores are inner products in a kernel's feature space.

From the top down: `_mixin` is the scikit-learn side of the public estimators. Their `_method` is a
`GaussianMachine` (`_gaussian`), composed of a kernel, a prior and a posterior, or `PickToLearn`
(`_compression`). `_path` trains a run of candidates along rising C. `_priors` and `_screening`
learn from the prior rows alone, `_prior_model` reads a given prior, and `_posteriors` learns from
the bound rows too. `_fitted` stores the result and measures it exactly, and `_units` shows it in
the units of the user's X. A `_space` is a kernel with its width settled and a solver chosen;
`_solvers` finds weights in it, `_kernels` its values, and `_learned` a map of the rows.
"""
