"""scikit-learn classifiers that return a guaranteed error rate from ``fit``."""

__version__ = "0.1.0"
