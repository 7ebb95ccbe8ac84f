"""The model inside `TabularClassifier`."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs, parallel_config
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from .._core._scores import in_doubt
from . import _boosting, _forest, _kernel, _logistic
from ._cells import Column
from ._encoder import count_levels, encode, learn_encoding, needed_columns, parsed
from ._frames import Columns, columns_of, is_frame, matched, refuse_quantities
from ._target import Target, blend

# The names are keys of stored models.
_MEMBERS: dict[str, Any] = {
    "logistic": _logistic,
    "kernel": _kernel,
    "extra_trees": _forest,
    "boosted_trees": _boosting,
}
_BLOCK_CELLS = 4_000_000
_ROUNDING = np.array(1e-7)  # far more than a logit suffers


class Stack(ClassifierMixin, BaseEstimator):
    """Encode a raw table, train several models on it, and blend them by their held-out scores.

    It learns everything from the rows that it is given, and certifies nothing. Its attributes are
    part of the stored format: plain records of arrays.
    """

    # How a hold-out learns that it takes these, with metadata routing and without.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    _splits_by_group = True
    _row_by_row = True  # so a hold-out need not probe for that, which adds a quarter to a fit

    def __init__(
        self, n_jobs: int | None = None, verbose: bool = False, random_state: Any = None
    ) -> None:
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on rows of two classes or more. Folds keep `groups` whole."""
        weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        used = weight > 0
        self.classes_, labels = np.unique(np.asarray(y)[used], return_inverse=True)
        refuse_quantities(self.classes_, len(labels))
        columns = {name: Column(name, own.array[used]) for name, own in columns_of(X).items()}
        self.columns_ = list(columns)
        self.had_names_ = is_frame(X)
        seed = int(check_random_state(self.random_state).randint(2**30))
        groups = None if groups is None else np.asarray(groups)[used]
        target = Target.of(labels, weight[used], groups, seed)
        threads = effective_n_jobs(self.n_jobs)
        with (
            threadpool_limits(threads),
            parallel_config("threading", n_jobs=threads),
            tqdm(desc="columns", total=1 + len(_MEMBERS), disable=not self.verbose) as progress,
        ):
            self.encoding_, features = learn_encoding(columns, target)
            progress.update()
            records, held_out = _train(features, count_levels(self.encoding_), target, progress)
            found = blend(held_out, target)
        kept = [(name, i) for i, name in enumerate(records) if found.spreads[i] > 0]
        self.members_ = {name: (found.factors[i], records[name]) for name, i in kept}
        self.weights_ = {name: float(found.spreads[i] / found.spreads.sum()) for name, i in kept}
        self.intercept_ = found.intercept
        return self

    def predict(self, X: Any) -> NDArray:
        """Give each row's most probable class."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> NDArray:
        """Give each class's probability."""
        features = encode(self._columns_of(X), self.encoding_, len(X))
        width = np.maximum(count_levels(self.encoding_), 1).sum() + len(self.classes_)
        logits = np.empty((len(features), len(self.classes_)))
        step = max(_BLOCK_CELLS // width, 1)
        for start in range(0, len(features), step):
            logits[start : start + step] = self._logits(features[start : start + step])
        if self.members_ and len(features) > 1:
            # A matrix product rounds a row by its batch, which must not decide a tie.
            for row in np.flatnonzero(in_doubt(logits, _ROUNDING)):
                logits[row] = self._logits(features[[row]])[0]
        return softmax(logits, axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _columns_of(self, X: Any) -> Columns:
        needed = needed_columns(self.encoding_)
        return matched(X, self.columns_, needed, had_names=self.had_names_)

    def _logits(self, features: NDArray) -> NDArray:
        logits = self.intercept_
        for name, (factor, record) in self.members_.items():
            logits = logits + factor * _MEMBERS[name].scores(record, features)
        return logits


def checked_columns(model: Any, X: Any) -> pd.DataFrame:
    """Give the columns that a stack reads, as it reads them. A constant in its place reads none."""
    if not isinstance(model, Stack):
        return pd.DataFrame(index=range(len(X)))
    return parsed(model._columns_of(X), model.encoding_, len(X))


def _train(
    X: NDArray, levels: NDArray, target: Target, progress: tqdm
) -> tuple[dict[str, Any], list[NDArray]]:
    """Give the record and the held-out scores of each member that takes part."""
    records: dict[str, Any] = {}
    held_out: list[NDArray] = []
    if not X.shape[1]:
        return records, held_out
    for name, member in _MEMBERS.items():
        progress.set_description(name)
        if member is _boosting:
            trained = member.train(X, levels, target, held_out)
        else:
            trained = member.train(X, levels, target)
        if trained is not None:
            records[name], scores = trained
            held_out.append(scores)
        progress.update()
    return records, held_out
