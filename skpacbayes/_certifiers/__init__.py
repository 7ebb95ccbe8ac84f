"""Certifiers: margins or losses in, bounds out. None knows how a model was trained.

Each is a `Certifier`, which bounds the mean loss over one scope of the bound rows. `_held_out`
serves a model that never saw those rows, `_compression` one that trained on a few of them, and
`_gaussian` a Gaussian posterior around a weight vector. The last pays for one *rung* of a *ladder*:
a list of priors, at several scales along one direction, that was fixed beforehand.
`_threshold` also chooses on those rows: where to cut a score, by the tests in `_threshold_tests`.
`_sampled` serves a posterior whose loss has no closed form.
"""
