"""The model inside `TabularClassifier`."""

from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs, parallel_config
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, gen_batches
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from .._core._scores import in_doubt
from . import _boosting, _forest, _kernel, _logistic
from ._encoder import count_levels, encode, learn_parts, parsed
from ._frames import columns_of, matched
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
    part of the stored format: plain records of arrays, around scikit-learn's trees and skrub's
    encoder of free text.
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
        columns = {name: column[used] for name, column in columns_of(X).items()}
        self.columns_ = list(columns)
        self.classes_, labels = np.unique(np.asarray(y)[used], return_inverse=True)
        seed = int(check_random_state(self.random_state).randint(2**30))
        groups = None if groups is None else np.asarray(groups)[used]
        target = Target.of(labels, weight[used], groups, seed)
        threads = effective_n_jobs(self.n_jobs)
        with (
            threadpool_limits(threads),
            parallel_config("threading", n_jobs=threads),
            tqdm(desc="columns", total=1 + len(_MEMBERS), disable=not self.verbose) as progress,
        ):
            self.parts_, features = learn_parts(columns, target)
            progress.update()
            records, held_out = _train(features, count_levels(self.parts_), target, progress)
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
        needed = [part["column"] for part in self.parts_ if "column" in part]
        columns = matched(columns_of(X), self.columns_, needed)
        features = encode(columns, self.parts_, len(X))
        width = np.maximum(count_levels(self.parts_), 1).sum() + len(self.classes_)
        logits = np.empty((len(features), len(self.classes_)))
        for rows in gen_batches(len(features), max(int(_BLOCK_CELLS // width), 1)):
            logits[rows] = self._logits(features[rows])
        if self.members_:
            # A matrix product rounds a row by its batch, which must not decide a tie.
            for row in np.flatnonzero(in_doubt(logits, _ROUNDING)):
                logits[row] = self._logits(features[[row]])[0]
        return softmax(logits, axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _logits(self, features: NDArray) -> NDArray:
        logits = self.intercept_
        for name, (factor, record) in self.members_.items():
            logits = logits + factor * _MEMBERS[name].scores(record, features)
        return logits


def checked_columns(model: Any, X: Any) -> Any:
    """Give the columns that a stack reads, as it reads them. A constant in its place reads none."""
    if not isinstance(model, Stack):
        return parsed({}, [], len(X))
    return parsed(matched(columns_of(X), model.columns_, []), model.parts_, len(X))


def id_columns(model: Any) -> list[Any]:
    """Name the columns that a stack left out as ids."""
    return [part["name"] for part in getattr(model, "parts_", ()) if part["kind"] == "id"]


def _train(
    X: NDArray, levels: NDArray, target: Target, progress: tqdm
) -> tuple[dict[str, Any], list[NDArray]]:
    """Give the record and the held-out scores of each member that takes part."""
    records: dict[str, Any] = {}
    held_out: list[NDArray] = []
    for name, member in _MEMBERS.items() if X.shape[1] else ():
        progress.set_description(name)
        extra = (held_out,) if member is _boosting else ()
        if trained := member.train(X, levels, target, *extra):
            records[name] = trained[0]
            held_out.append(trained[1])
        progress.update()
    return records, held_out
