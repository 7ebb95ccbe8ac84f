"""Redraw data until it is clear whether bounds are false more often than δ allows.

A quick run is Wald's sequential test of a failure rate of δ against one of `FAULTY`. By Ville's
inequality it passes a bound that is false that often, or more, at most once in 40 runs, and fails
a true one at most once in 1,000. A bound that is never false takes 15 draws, a tight one about 30.
"""

from itertools import count
from math import log
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.stats import binom

DELTA = 0.1
FAULTY = 0.3
MISS, FALSE_ALARM = 1 / 40, 1 / 1000
# Rows of a population for each row of a sample. With few, a sample repeats rows as a copied file
# does, and its certificate is trivial.
SPARE = 10


class Redraws(NamedTuple):
    found: np.ndarray  # a row for each draw, and a column for each bound
    rates: np.ndarray  # of false bounds
    too_often: np.ndarray


def allowed(draws, delta=DELTA):
    """Give the count of failures that a true bound exceeds at most once in 1,000 runs."""
    return int(binom.isf(FALSE_ALARM, draws, delta))


def redraw(draw, draws=None, *, is_false=bool, first_seed=0):
    """Call ``draw(seed)``, which gives a value for each bound, `draws` times or until settled."""
    found, failures, evidence = [], 0, 0.0
    for seed in count(first_seed):
        # A sample of a finite population repeats rows, and the second bound that those get would
        # hide a fault in the first. It has tests of its own.
        with patch("skpacbayes._core._sample.find_originals", return_value=None):
            found.append(np.atleast_1d(draw(seed)))
        false = np.array([is_false(value) for value in found[-1]])
        failures += false
        if draws is None:
            step = np.where(false, log(FAULTY / DELTA), log((1 - FAULTY) / (1 - DELTA)))
            evidence = np.where(_settled(evidence), evidence, evidence + step)
            if _settled(evidence).all():
                return Redraws(np.array(found), failures / len(found), evidence > 0)
        elif len(found) == draws:
            return Redraws(np.array(found), failures / draws, failures > allowed(draws))


def _settled(evidence):
    return (evidence <= log(MISS)) | (evidence >= -log(FALSE_ALARM))


def negative(slack):
    return slack < 0


def unbreached(certificate):
    """Refuse a certificate that a breach has made trivial, since it could not be false."""
    assert not certificate.breaches
    return certificate
