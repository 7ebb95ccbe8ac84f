"""Risk bounds as plain functions: numbers in, numbers out.

The risk is a predictor's mean loss on new rows, and a bound is a number that the risk stays under
with probability 1 − δ over n independent rows. There are three kinds. A *hold-out* bound is for a
predictor that has not seen the rows. A *PAC-Bayes* bound is for a random predictor, drawn from a
posterior that was trained on them, and grows with its divergence (KL) from a prior that was not. A
*compression* bound is for a predictor that was built from k of the rows, and grows with k.

Arguments broadcast against each other, but for a list of losses, and scalars give a scalar. Every
bound is rounded up and is at most 1. Bad input, NaN included, raises ``ValueError``.
"""

from ._betting import betting_bound
from ._binomial import binomial_tail_bound, pick_to_learn_bound
from ._convex import convex_bound
from ._gaffke import gaffke_bound
from ._kl import binary_kl, chernoff_bound, hoeffding_bound, kl_inverse, log_xi
from ._pac_bayes import (
    alquier_bound,
    catoni_bound,
    catoni_lambda_bound,
    kl_bound,
    lambda_bound,
    mcallester_bound,
    quadratic_bound,
)
from ._planning import rows_needed

__all__ = [
    "alquier_bound",
    "betting_bound",
    "binary_kl",
    "binomial_tail_bound",
    "catoni_bound",
    "catoni_lambda_bound",
    "chernoff_bound",
    "convex_bound",
    "gaffke_bound",
    "hoeffding_bound",
    "kl_bound",
    "kl_inverse",
    "lambda_bound",
    "log_xi",
    "mcallester_bound",
    "pick_to_learn_bound",
    "quadratic_bound",
    "rows_needed",
]
