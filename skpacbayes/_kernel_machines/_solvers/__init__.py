"""Solvers for the SVM's quadratic programme: rows and targets in, a solution out.

A `Problem` holds training rows and the kernel work that its solves share. A `Hinge` is the data
term (labels, costs and the prior's fixed scores), an `Effort` says when to stop, and a `Solution`
holds the dual coefficients β with their scores Kβ. `_problem` states the programme, and three
subclasses solve it: `PrimalProblem` by cvxpy in blocks, `KernelProblem` by working sets over cached
kernel rows, and `FeatureProblem` by coordinate descent on explicit features. `_probit` descends a
smooth loss over any of them. No solver has to be exact: the certificate is computed afresh from the
weights. The inner loops of the two dual solvers are in `_steps`.
"""
