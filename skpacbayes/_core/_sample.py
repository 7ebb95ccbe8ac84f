"""The training sample, split into prior rows and bound rows, and the random streams of a fit."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_consistent_length

from ._containers import take

FOLDS = 5  # of any cross-validation inside the prior rows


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
    y: Any  # positions in the list of classes, or the targets themselves where there is none
    weight: NDArray  # steers training only
    groups: NDArray | None
    index: NDArray  # positions in the user's X

    def __len__(self) -> int:
        return len(self.y)

    def take(self, index: NDArray) -> "Rows":
        """Select rows by their position among these."""
        groups = None if self.groups is None else self.groups[index]
        return Rows(
            take(self.X, index), take(self.y, index), self.weight[index], groups, self.index[index]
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
        units = np.arange(len(self)) if self.groups is None else codes_of(self.groups)
        return stream(seed, "folds").permutation(units.max(initial=-1) + 1)[units] % n_folds


@dataclass(frozen=True, eq=False)
class Sample:
    """All the rows, with the split and what the certificate records about them."""

    rows: Rows
    classes: Any  # an array of labels, or None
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

    def prior_only(self) -> "Sample":
        """Drop the bound rows, for work that must not see them."""
        return replace(self, rows=self.prior, prior_mask=np.ones(len(self.prior), bool))

    def with_features(self, X: Any) -> "Sample":
        """Keep labels and split, and swap in the same rows in another representation."""
        check_consistent_length(X, self.rows.y)
        return replace(self, rows=replace(self.rows, X=X))


def codes_of(values: NDArray) -> NDArray:
    """Number the distinct values from 0, in sorted order."""
    return np.unique(values, return_inverse=True)[1]
