"""A ``prior_mask`` that was chosen by looking at the labels."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ._case import Case, Finding, finding


def mask_follows_labels(case: Case) -> Finding | None:
    """Compare the classes' shares among the prior rows and the bound rows."""
    sample = case.sample
    if not sample.mask_given or sample.classes is None or sample.rows.groups is not None:
        return None
    follows = _follows_labels(sample.prior_mask, sample.rows.y)
    return finding(follows, "prior_mask follows the labels, so it was not chosen blindly")


def _follows_labels(mask: NDArray, codes: NDArray) -> bool:
    """Run a chi-squared test at a level that a blind mask practically never trips."""
    if not mask.any():
        return False
    totals, share = np.bincount(codes), mask.mean()
    excess = np.bincount(codes, mask) - share * totals
    statistic = (excess**2 / (totals * share * (1 - share))).sum()
    return bool(chdtrc(len(totals) - 1, statistic) < 1e-6)
