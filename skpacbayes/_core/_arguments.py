"""Check the arguments of ``fit``, and split the rows blindly."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import chdtrc
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_consistent_length, column_or_1d

from ._fingerprint import digest, looks_copied
from ._sample import Rows, Sample, codes_of, stream


class Targets(NamedTuple):
    """Checked targets: positions in `classes`, or any values where there are no classes."""

    y: Any
    classes: NDArray | None = None


def make_sample(
    X: Any,
    targets: Targets,
    sample_weight: Any,
    groups: Any,
    prior_mask: Any,
    *,
    prior_fraction: float,
    seed: int,
    warn: bool = True,
) -> Sample:
    """Check the arguments of ``fit`` and split the rows. `X` is only counted and hashed."""
    codes, classes = targets
    check_consistent_length(X, codes)
    n = len(codes)
    weight = np.ones(n) if sample_weight is None else _read_weights(sample_weight, targets)
    units = None if groups is None else _read_groups(groups, n)
    if prior_mask is None:
        mask = _blind_split(np.arange(n) if units is None else units, prior_fraction, seed)
    else:
        mask = _read_mask(prior_mask, n, units)
        if warn and units is None and classes is not None and _follows_labels(mask, codes):
            warnings.warn(
                "prior_mask follows the labels. A mask that was chosen by looking at the data "
                "voids the certificate; leave it out for a random split.",
                stacklevel=3,
            )
    if warn and units is None and looks_copied(X):
        warnings.warn(
            "Many rows of X are exact copies of other rows. Copies are not independent rows and "
            "void the certificate: drop them, or give each row and its copies one id in groups.",
            stacklevel=3,
        )
    return Sample(
        Rows(X, codes, weight, units, np.arange(n)),
        classes,
        mask,
        seed,
        mask_given=prior_mask is not None,
        digest=digest(X, codes, mask, units),
    )


def _blind_split(units: NDArray, fraction: float, seed: int) -> NDArray:
    """Mark the prior rows. Only the seed and the number of units enter."""
    count = int(units.max()) + 1
    size = min(max(round(fraction * count), 1), count - 1) if fraction else 0
    return (stream(seed, "split").permutation(count) < size)[units]


def read_labels(y: Any) -> Targets:
    """Check class labels, and number them."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y if sparse.issparse(y) else np.asarray(y), warn=True)
    _refuse_missing(y, "y")
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        found = "one class" if len(classes) else "no rows"
        raise ValueError(f"A classifier needs at least two classes, but y has {found}.")
    return Targets(codes, classes)


def _refuse_missing(values: NDArray, name: str) -> None:
    if values.dtype != object:
        assert_all_finite(values, input_name=name)
        return
    try:
        assert_all_finite(values, input_name=name)
        np.unique(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} has missing values (NaN, None) or mixed types.") from error


def _one_per_row(values: NDArray, n: int, name: str) -> NDArray:
    if values.shape != (n,):
        raise ValueError(f"{name} must have one entry per row, shape ({n},); got {values.shape}.")
    return values


def _read_weights(sample_weight: Any, targets: Targets) -> NDArray:
    weight = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    _one_per_row(weight, len(targets.y), "sample_weight")
    if (weight < 0).any():
        raise ValueError("sample_weight must not be negative.")
    if not weight.any():
        raise ValueError("Every sample weight is zero; at least one must be non-zero.")
    if targets.classes is not None and len(np.unique(targets.y[weight > 0])) < 2:
        raise ValueError("sample_weight leaves only one class with a positive weight.")
    return weight


def _read_groups(groups: Any, n: int) -> NDArray:
    values = _one_per_row(np.asarray(groups), n, "groups")
    _refuse_missing(values, "groups")
    return codes_of(values)


def _read_mask(prior_mask: Any, n: int, units: NDArray | None) -> NDArray:
    mask = np.array(prior_mask)
    if mask.dtype != bool:
        raise ValueError(
            f"prior_mask must be boolean, one entry per row, and not positions; got {mask.dtype}."
        )
    _one_per_row(mask, n, "prior_mask")
    if mask.all():
        raise ValueError("prior_mask marks every row, which leaves no rows for the bound.")
    if units is not None and len(np.intersect1d(units[mask], units[~mask])):
        raise ValueError("prior_mask cuts a group: all rows of a group must be on one side.")
    return mask


def _follows_labels(mask: NDArray, codes: NDArray) -> bool:
    """Run a chi-squared test at a level that a blind mask practically never trips."""
    if not mask.any():
        return False
    totals, share = np.bincount(codes), mask.mean()
    excess = np.bincount(codes, mask) - share * totals
    statistic = (excess**2 / (totals * share * (1 - share))).sum()
    return bool(chdtrc(len(totals) - 1, statistic) < 1e-6)
