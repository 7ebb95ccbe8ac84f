"""Ways to train the mean of a Gaussian posterior.

A posterior is free: it may use every row and any setting, since the bound holds for all posteriors
at once. Each file holds a `PosteriorRule`, which takes a `PosteriorProblem` to a `Posterior`.
"""
