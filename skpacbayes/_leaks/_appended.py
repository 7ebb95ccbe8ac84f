"""Copies of earlier rows at the end of X, where an oversampler puts them."""

import numpy as np

from ._case import CLEAR, Case, Finding, finding

_WINDOW = 40


def appended_copies(case: Case) -> Finding | None:
    """See whether new rows stop at once. Where rows repeat by chance, they peter out."""
    sample, hashes = case.sample, case.hashes
    if sample.rows.groups is not None or sample.classes is None:
        return None
    if sample.prior_mask[-_WINDOW:].all() or not (hashes[:-1] == hashes[-1]).any():
        return CLEAR
    _, first, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    end, labels = first.max() + 1, sample.rows.y
    tail = np.arange(end, len(hashes))
    originals = first[kinds[tail]]
    return finding(
        len(np.unique(originals)) >= _WINDOW
        and (first >= end - _WINDOW).sum() >= _WINDOW / 2
        and (labels[tail] == labels[originals]).mean() > 0.9,
        f"the last {len(tail)} rows of X are all exact copies of earlier ones",
    )
