"""The training sample, split into prior rows and bound rows, and the random streams of a fit."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length

from ..risks._targets import Outcomes, TargetKind
from ._containers import count_rows, stack, take

FOLDS = 5  # of any cross-validation inside the prior rows
SET_ASIDE = 0.1  # of the rows, for a pipeline's steps, where the prior itself needs none


def draw_seed(random_state: Any) -> int:
    """Draw the one number from which every random choice of a fit follows."""
    return int(check_random_state(random_state).randint(2**63 - 1, dtype=np.int64))


def settled(random_state: Any) -> Any:
    """Put a number in the place of None, so that a certificate can say how to repeat the fit."""
    if random_state is not None:
        return random_state
    return int(check_random_state(None).randint(2**32, dtype=np.int64))


def shuffler(seed: int, checksum: int, purpose: str) -> np.random.RandomState:
    """Open the stream that picks the rows to train on. It may serve nothing else.

    Without the `checksum`, a habitual seed would pick the same positions in every sample, and in
    sorted rows a position says something of its row. The checksum must ignore the rows' order:
    given the rows as a set, their order is still uniform, and so is the pick.
    """
    words = [*divmod(seed, 2**32), *divmod(checksum, 2**32), zlib.crc32(purpose.encode())]
    return np.random.RandomState(words)  # unlike a Generator's, its stream is the same in any NumPy


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Open a random stream, independent of the stream of any other purpose."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


@dataclass(frozen=True, eq=False)
class FitParams:
    """Further arguments for a step or a wrapped model. Those with a value a row follow the rows."""

    shared: Mapping[str, Any] = field(default_factory=dict)
    per_row: Mapping[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.shared or self.per_row)

    def named(self, rename: Callable[[str], str | None]) -> "FitParams":
        """Keep those to which `rename` gives a name."""
        parts = (self.shared, self.per_row)
        return FitParams(*({new: p[k] for k in p if (new := rename(k))} for p in parts))


@dataclass(frozen=True, eq=False)
class SampleRows:
    """Some rows of the sample. Code that builds a prior gets the prior rows and nothing else."""

    X: Any
    y: Any  # as the sample's `kind` encodes them: for a classifier, positions among the classes
    weight: NDArray  # steers training only
    groups: NDArray | None
    index: NDArray  # positions in the user's X, without any rows that were skipped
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
            table = _class_weights(class_weight, classes)
        return self.weight * table[self.y]

    def folds(self, n_folds: int, seed: int) -> NDArray:
        """Give each row a fold, keeping groups whole."""
        units = np.arange(len(self)) if self.groups is None else codes_of(self.groups)
        return stream(seed, "folds").permutation(units.max(initial=-1) + 1)[units] % n_folds


@dataclass(frozen=True, eq=False)
class Sample:
    """All the rows, with the split and what the certificate records about them."""

    rows: SampleRows
    kind: TargetKind
    prior_mask: NDArray
    seed: int
    mask_given: bool
    digest: str
    sketch: dict[str, Any]  # by which the rows can be recognised later
    hashes: NDArray  # of the rows as they were given
    subgroup_names: tuple[Any, ...] = ()
    n_resampled: int = 0  # the last rows, which steps made of the prior rows, and replace them
    emphasis: NDArray | None = None  # the factor by which a sampler has changed each class's share
    prepared: Any = None  # what `Searchable.prepare` learnt from the prior rows
    counted: NDArray | None = None  # marks these among the rows of X, if some were skipped

    @property
    def classes(self) -> NDArray:
        """The labels in sorted order. It is empty where the targets are no labels."""
        return self.kind.classes

    def outcomes(self, rows: SampleRows) -> Outcomes:
        """Give what a risk needs to know of some of these rows, which is all but X."""
        return Outcomes(
            rows.y,
            self.kind,
            groups=rows.groups,
            subgroups=rows.subgroups,
            subgroup_names=self.subgroup_names,
        )

    @cached_property
    def prior(self) -> SampleRows:
        """The rows that may shape the prior."""
        return self.rows.take(np.flatnonzero(self.prior_mask)[-self.n_resampled :])

    @cached_property
    def bound(self) -> SampleRows:
        """The rows on which the bound is computed. Where nothing is split off, all the rows."""
        mask = self.prior_mask
        return self.rows.take(np.flatnonzero(~mask)) if mask.any() and not mask.all() else self.rows

    @cached_property
    def originals(self) -> NDArray | None:
        """Which bound rows are copies, as `Outcomes` notes it; None unless some are, and most not.

        Groups say themselves which rows depend on each other.
        """
        mask = self.prior_mask[: self.n_given]
        if self.rows.groups is not None or mask.all():
            return None
        return find_originals(self.hashes[~mask], self.hashes[mask])

    def originals_by(self, hashes: NDArray) -> NDArray | None:
        """Give `originals` by the hashes of what a model reads, unless that makes a lattice."""
        found = None if hashes is self.hashes else replace(self, hashes=hashes).originals
        return self.originals if found is None else found

    @property
    def prior_mask_of_input(self) -> NDArray:
        """`prior_mask`, with False for each row that was skipped."""
        if self.counted is None:
            return self.prior_mask
        mask = self.counted.copy()
        mask[self.counted] = self.prior_mask
        return mask

    @property
    def n_prior(self) -> int:
        """The number of prior rows, without the copy that `prior` makes."""
        return self.n_resampled or int(self.prior_mask.sum())

    @property
    def n_given(self) -> int:
        """The number of rows that ``fit`` was given."""
        return len(self.rows) - self.n_resampled

    def prior_only(self) -> "Sample":
        """Drop the bound rows, for work that must not see them."""
        rows, mask = self.prior, np.ones(len(self.prior), bool)
        if self.n_resampled:  # a sampler's rows have no position in the user's X
            rows = replace(rows, index=np.arange(len(rows)))
        return replace(self, rows=rows, prior_mask=mask, n_resampled=0, emphasis=None)

    def with_crossed_prior(self, X: Any) -> "Sample":
        """Have the prior train on other features of its rows, as a step's cross-fitting gives."""
        return self._with_prior(replace(self.prior, X=X))

    def with_resampled_prior(self, X: Any, y: NDArray) -> "Sample":
        """Have the prior train on a sampler's rows, and weigh the bound rows' classes as it did."""
        rows = self.rows
        if (rows.weight != 1).any() or rows.params.per_row:
            raise ValueError("A sampler cannot resample sample_weight or other values by row.")
        before, after = (np.bincount(v, minlength=len(self.classes)) for v in (self.prior.y, y))
        emphasis = np.where(before, after / len(y) * len(self.prior) / np.maximum(before, 1), 1.0)
        weighted = replace(self, rows=replace(rows, weight=emphasis[rows.y]), emphasis=emphasis)
        return weighted.with_stored_prior(X, y)

    def with_stored_prior(self, X: Any, y: NDArray) -> "Sample":
        """Put rows in the prior rows' place, each a unit of its own."""
        rows, extra = self.rows, np.arange(count_rows(X))
        groups = None if rows.groups is None else rows.groups.max() + 1 + extra
        subgroups = None if rows.subgroups is None else 0 * extra
        return self._with_prior(SampleRows(X, y, np.ones(len(extra)), groups, extra, subgroups))

    def _with_prior(self, new: SampleRows) -> "Sample":
        """Append rows that take the prior rows' place. Those stay, without weight."""
        rows, params = self.rows, self.rows.params
        per_row = {name: stack(v, new.params.per_row[name]) for name, v in params.per_row.items()}
        joined = SampleRows(
            stack(rows.X, new.X),
            stack(rows.y, new.y),
            np.append(rows.weight * ~self.prior_mask, new.weight),
            None if rows.groups is None else stack(rows.groups, new.groups),
            np.arange(len(rows) + len(new)),
            None if rows.subgroups is None else stack(rows.subgroups, new.subgroups),
            FitParams(params.shared, per_row),
        )
        mask = np.append(self.prior_mask, np.ones(len(new), bool))
        return replace(self, rows=joined, prior_mask=mask, n_resampled=len(new))

    def with_features(self, X: Any) -> "Sample":
        """Keep labels and split, and swap in the same rows in another representation."""
        check_consistent_length(X, self.rows.y)
        return replace(self, rows=replace(self.rows, X=X))


def _class_weights(by_label: Mapping[Any, float], classes: NDArray) -> NDArray:
    """Look the classes up as they are. scikit-learn's own function reads the text "0" as 0."""
    labels = classes.tolist()
    if (unknown := [k for k in by_label if k not in labels]) and set(labels) - by_label.keys():
        raise ValueError(f"class_weight names {unknown}, but the classes are {labels[:20]}.")
    return np.array([by_label.get(label, 1.0) for label in labels], float)


def needs_second_bound(counts: NDArray, is_new: NDArray) -> bool:
    """Say whether some rows are copies, and most are not. On a small lattice, nearly all are.

    Each distinct bound row has its count, and is new unless a prior row equals it. One very common
    row, such as an empty text, must not hide that the others are mostly distinct.
    """
    others = np.arange(len(counts)) != counts.argmax()
    return any(
        counts[rows].sum() / 2 <= is_new[rows].sum() < counts[rows].sum()
        for rows in (slice(None), others)
    )


def find_originals(hashes: NDArray, prior_hashes: NDArray) -> NDArray | None:
    """Give each row its first occurrence, or -1 for a copy of a prior row, if that is needed."""
    ordered = np.sort(np.concatenate([hashes, prior_hashes]))
    if (ordered[1:] != ordered[:-1]).all():
        return None
    values, first, kinds, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    is_new = ~np.isin(values, prior_hashes, kind="sort")
    return np.where(is_new, first, -1)[kinds] if needs_second_bound(counts, is_new) else None


def codes_of(values: NDArray) -> NDArray:
    """Number the distinct values from 0, in sorted order."""
    return np.unique(values, return_inverse=True)[1]
