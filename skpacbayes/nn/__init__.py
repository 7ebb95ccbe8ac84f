"""Probabilistic neural networks that return a risk certificate from ``fit``."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'skpacbayes.nn needs PyTorch. In a clone of the project, run: pip install ".[torch]"',
        name=error.name,
    ) from error

from ._classifier import PACBayesNetClassifier

__all__ = ["PACBayesNetClassifier"]
