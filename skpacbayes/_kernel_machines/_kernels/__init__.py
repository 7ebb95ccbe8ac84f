"""Kernels: blocks of kernel values, and weight vectors in the feature space."""
