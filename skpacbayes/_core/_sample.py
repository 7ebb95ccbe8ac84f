"""The training sample and its blind split into prior rows and bound rows."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import chdtrc
from sklearn.utils import check_array, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_consistent_length, column_or_1d

from ._fingerprint import digest, looks_copied


def take(X: Any, index: NDArray) -> Any:
    """Select rows by position from any container that scikit-learn accepts."""
    if isinstance(X, list | tuple):
        return [X[i] for i in index]
    return X.iloc[index] if hasattr(X, "iloc") else X[index]


def indexable_rows(X: Any) -> Any:
    """Return `X` itself wherever its rows can be selected, else the nearest such container."""
    if sparse.issparse(X):
        return X.tocsr()
    return X if hasattr(X, "__getitem__") else np.asarray(X)


@contextmanager
def unseen_categories() -> Iterator[None]:
    """Explain an encoder's refusal of a category that only the split has hidden from it."""
    try:
        yield
    except ValueError as error:
        if "unknown categor" not in str(error):
            raise
        raise ValueError(
            f"{error}. The pipeline's steps are fitted on prior rows alone, which lack this "
            'category. Give OneHotEncoder handle_unknown="ignore" (or OrdinalEncoder '
            'handle_unknown="use_encoded_value"), or list the categories beforehand.'
        ) from error


def draw_seed(random_state: Any) -> int:
    """Draw the one number from which every random choice of a fit follows."""
    return int(check_random_state(random_state).randint(2**63 - 1, dtype=np.int64))


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Open a random stream, independent of the stream of any other purpose."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of the sample. Code that builds a prior gets the prior rows and nothing else."""

    X: Any
    y: NDArray  # positions in the list of classes
    weight: NDArray  # steers training only
    groups: NDArray | None
    index: NDArray  # positions in the user's X

    def __len__(self) -> int:
        return len(self.y)

    def take(self, index: NDArray) -> "Rows":
        """Select rows by their position among these."""
        groups = None if self.groups is None else self.groups[index]
        return Rows(
            take(self.X, index), self.y[index], self.weight[index], groups, self.index[index]
        )

    def training_weight(self, class_weight: Any, classes: NDArray) -> NDArray:
        """Multiply the sample weights by class weights that these rows alone determine."""
        if class_weight is None or not len(self):
            return self.weight
        if class_weight == "balanced":
            totals = np.bincount(self.y, self.weight, len(classes))
            table = totals.sum() / np.where(totals > 0, totals * (totals > 0).sum(), np.inf)
        else:
            table = compute_class_weight(dict(class_weight), classes=classes, y=classes)
        return self.weight * table[self.y]

    def folds(self, n_folds: int, seed: int) -> NDArray:
        """Give each row a fold, keeping groups whole."""
        units = np.arange(len(self)) if self.groups is None else _codes(self.groups)
        return stream(seed, "folds").permutation(units.max(initial=-1) + 1)[units] % n_folds


@dataclass(frozen=True, eq=False)
class Sample:
    """All the rows, with the split and what the certificate records about them."""

    rows: Rows
    classes: NDArray
    prior_mask: NDArray
    seed: int
    mask_given: bool
    digest: str

    @cached_property
    def prior(self) -> Rows:
        """The rows that may shape the prior."""
        return self.rows.take(np.flatnonzero(self.prior_mask))

    @cached_property
    def bound(self) -> Rows:
        """The rows on which the bound is computed."""
        mask = self.prior_mask
        return self.rows.take(np.flatnonzero(~mask)) if mask.any() else self.rows

    def with_features(self, X: Any) -> "Sample":
        """Keep labels and split, and swap in the same rows in another representation."""
        check_consistent_length(X, self.rows.y)
        return replace(self, rows=replace(self.rows, X=X))


def make_sample(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    prior_mask: Any,
    *,
    prior_fraction: float,
    seed: int,
    warn: bool = True,
) -> Sample:
    """Check the arguments of ``fit`` and split the rows. `X` is only counted and hashed."""
    classes, codes = _read_labels(y)
    check_consistent_length(X, codes)
    n = len(codes)
    weight = np.ones(n) if sample_weight is None else _read_weights(sample_weight, codes)
    units = None if groups is None else _read_groups(groups, n)
    if prior_mask is None:
        mask = _blind_split(np.arange(n) if units is None else units, prior_fraction, seed)
    else:
        mask = _read_mask(prior_mask, n, units)
        if warn and units is None and _follows_labels(mask, codes):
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


def _codes(values: NDArray) -> NDArray:
    return np.unique(values, return_inverse=True)[1]


def _blind_split(units: NDArray, fraction: float, seed: int) -> NDArray:
    """Mark the prior rows. Only the seed and the number of units enter."""
    count = int(units.max()) + 1
    size = min(max(round(fraction * count), 1), count - 1) if fraction else 0
    return (stream(seed, "split").permutation(count) < size)[units]


def _read_labels(y: Any) -> tuple[NDArray, NDArray]:
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y if sparse.issparse(y) else np.asarray(y), warn=True)
    _refuse_missing(y, "y")
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        found = "one class" if len(classes) else "no rows"
        raise ValueError(f"A classifier needs at least two classes, but y has {found}.")
    return classes, codes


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


def _read_weights(sample_weight: Any, codes: NDArray) -> NDArray:
    weight = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    _one_per_row(weight, len(codes), "sample_weight")
    if (weight < 0).any():
        raise ValueError("sample_weight must not be negative.")
    if not weight.any():
        raise ValueError("Every sample weight is zero; at least one must be non-zero.")
    if len(np.unique(codes[weight > 0])) < 2:
        raise ValueError("sample_weight leaves only one class with a positive weight.")
    return weight


def _read_groups(groups: Any, n: int) -> NDArray:
    values = _one_per_row(np.asarray(groups), n, "groups")
    _refuse_missing(values, "groups")
    return _codes(values)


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
