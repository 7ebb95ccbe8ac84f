"""Structured prediction with a certificate on any loss in [0, 1].

A `Problem` gives joint features φ(x, y), a decoder that finds the y of greatest w·φ(x, y), and a
loss. `StructuredProbit` learns w, and bounds the mean loss. A whole structure, such as a sentence
with its tags, is one row. `Chain` and `Multilabel` are ready-made problems.
"""

from ._chain import Chain
from ._estimator import StructuredProbit
from ._multilabel import Multilabel
from ._problem import Problem

__all__ = ["Chain", "Multilabel", "Problem", "StructuredProbit"]
