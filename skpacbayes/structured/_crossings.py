"""The gradient of the probit loss, from where a moving draw changes its output.

The noise ε(t) = a cos t + b sin t, with a and b standard normal, is standard normal at every t, and
so is its velocity. By Rice's formula it crosses each piece of the boundary between two outputs at
√(2/π) times that piece's Gaussian density. The gradient is the integral of that density times the
jump in the loss times the boundary's unit normal, which is the difference of the two outputs'
features. So a crossing adds its jump along one direction, whereas the plain estimate ε·loss is
noisy in every direction. docs/theory/structured.md has the derivation.
"""

from math import pi, sqrt

import numpy as np
from numpy.typing import NDArray

ARC = 0.6  # radians of t that one estimate covers
STEPS = 8  # into which the arc is cut, so that two crossings rarely fall into one
PER_CROSSING = sqrt(pi / 2) / ARC

_ANGLES = np.linspace(0, ARC, STEPS + 1)
# A line for each point of the arc: the multiples of the mean, of a and of b.
MIXTURES: NDArray = np.column_stack([np.ones(STEPS + 1), np.cos(_ANGLES), np.sin(_ANGLES)])
