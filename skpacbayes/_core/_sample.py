"""The training sample, split into prior rows and bound rows, and the random streams of a fit."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_consistent_length

from ._containers import count_rows, stack, take

FOLDS = 5  # of any cross-validation inside the prior rows
SET_ASIDE = 0.1  # of the rows, for a pipeline's steps, where the prior itself needs none


def draw_seed(random_state: Any) -> int:
    """Draw the one number from which every random choice of a fit follows."""
    return int(check_random_state(random_state).randint(2**63 - 1, dtype=np.int64))


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Open a random stream, independent of the stream of any other purpose."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


@dataclass(frozen=True, eq=False)
class FitParams:
    """Further arguments for a wrapped model's ``fit``. Those with a value a row follow the rows."""

    shared: Mapping[str, Any] = field(default_factory=dict)
    per_row: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class SampleRows:
    """Some rows of the sample. Code that builds a prior gets the prior rows and nothing else."""

    X: Any
    y: Any  # positions in the list of classes, or the targets themselves where there is none
    weight: NDArray  # steers training only
    groups: NDArray | None
    index: NDArray  # positions in the user's X
    subgroups: NDArray | None = None  # positions in the list of subgroups
    params: FitParams = field(default_factory=FitParams)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, index: NDArray) -> "SampleRows":
        """Select rows by their position among these."""
        groups, subgroups = (None if v is None else v[index] for v in (self.groups, self.subgroups))
        per_row = {name: take(value, index) for name, value in self.params.per_row.items()}
        params = FitParams(self.params.shared, per_row)
        X, y = take(self.X, index), take(self.y, index)
        return SampleRows(X, y, self.weight[index], groups, self.index[index], subgroups, params)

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

    rows: SampleRows
    classes: Any  # an array of labels, or None
    prior_mask: NDArray
    seed: int
    mask_given: bool
    digest: str
    sketch: dict[str, Any]  # by which the rows can be recognised later
    subgroup_names: tuple[Any, ...] = ()
    n_resampled: int = 0  # the last rows, which a sampler made of the prior rows, and replace them
    prepared: Any = None  # what the estimator's `_prepare` learnt from the prior rows

    @cached_property
    def prior(self) -> SampleRows:
        """The rows that may shape the prior."""
        return self.rows.take(np.flatnonzero(self.prior_mask)[-self.n_resampled :])

    @cached_property
    def bound(self) -> SampleRows:
        """The rows on which the bound is computed. Where nothing is split off, all the rows."""
        mask = self.prior_mask
        return self.rows.take(np.flatnonzero(~mask)) if mask.any() and not mask.all() else self.rows

    @property
    def n_given(self) -> int:
        """The number of rows that ``fit`` was given."""
        return len(self.rows) - self.n_resampled

    def prior_only(self) -> "Sample":
        """Drop the bound rows, for work that must not see them."""
        rows, mask = self.prior, np.ones(len(self.prior), bool)
        if self.n_resampled:  # a sampler's rows have no position in the user's X
            rows = replace(rows, index=np.arange(len(rows)))
        return replace(self, rows=rows, prior_mask=mask, n_resampled=0)

    def with_resampled_prior(self, X: Any, y: NDArray) -> "Sample":
        """Append rows that take the prior rows' place. Those stay, without weight."""
        rows, n, extra = self.rows, len(self.rows), np.arange(count_rows(X))
        if (rows.weight != 1).any() or rows.params.per_row:
            raise ValueError("A sampler cannot resample sample_weight or other values by row.")
        joined = SampleRows(
            stack(rows.X, X),
            np.append(rows.y, y),
            np.append(~self.prior_mask, np.ones(len(extra))),
            None if rows.groups is None else np.append(rows.groups, rows.groups.max() + 1 + extra),
            np.arange(n + len(extra)),
            None if rows.subgroups is None else np.append(rows.subgroups, 0 * extra),
            rows.params,
        )
        mask = np.append(self.prior_mask, np.ones(len(extra), bool))
        return replace(self, rows=joined, prior_mask=mask, n_resampled=len(extra))

    def with_features(self, X: Any) -> "Sample":
        """Keep labels and split, and swap in the same rows in another representation."""
        check_consistent_length(X, self.rows.y)
        return replace(self, rows=replace(self.rows, X=X))


def codes_of(values: NDArray) -> NDArray:
    """Number the distinct values from 0, in sorted order."""
    return np.unique(values, return_inverse=True)[1]
