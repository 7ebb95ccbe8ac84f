"""Learn the prior's decoder. Nothing here is ever handed a bound row."""

import numpy as np
from numpy.typing import NDArray

from ._descent import Descent

_HINGE_LAMS = (10.0, 1.0, 0.1, 0.01, 0.001, 0.0001)
# The probit loss refines a multiple of the hinge's solution: the greater, the less it smooths.
_PROBIT_SCALES, _PROBIT_LAM = (1.0, 2.0), 0.1


def learn_decoder(descent: Descent, aside: NDArray) -> NDArray:
    """Choose how to train by the loss on the rows marked `aside`, then train on those too."""
    examples, share = descent.examples, descent.share
    w = np.zeros(examples.n_weights)
    if not (share[aside].any() and share[~aside].any()):  # too few rows to choose by
        return descent.hinge(w, 1.0)

    def loss_aside(weights: NDArray) -> float:
        return float(examples.losses(examples.decode(weights)) @ (share * aside))

    def refined(rows: Descent, start: NDArray, scale: float) -> NDArray:
        return rows.probit(scale * start, scale * start, _PROBIT_LAM) if scale else start

    inner, path = descent.only(~aside), {}
    for lam in _HINGE_LAMS:
        path[lam] = w = inner.hinge(w, lam)
    lam = min(path, key=lambda lam: loss_aside(path[lam]))
    scale = min((0.0, *_PROBIT_SCALES), key=lambda s: loss_aside(refined(inner, path[lam], s)))
    return refined(descent, descent.hinge(path[lam], lam), scale)
