"""Kernels: blocks of kernel values, and weight vectors in the feature space.

A `Kernel` is a function with its settings. A `Basis` evaluates it against fixed rows, tile by tile,
so that no large matrix is held. `Weights` are vectors written as sums over training rows, and
`Landmarks` give coordinates in the span of a few such rows.
"""
