"""What a check may look at, and what it may say."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from numpy.typing import NDArray
from sklearn.utils import get_tags

from .._callers import Callers
from .._core._sample import Sample
from ._numbers import Numbers, numbers_of


@dataclass(frozen=True, eq=False)
class Case:
    """A finished model, and the rows on which it was certified."""

    model: Any  # it takes the rows of `sample`; it may be a plain function
    sample: Sample  # with X as ``fit`` or `certify` was given it
    estimator: Any = None  # the certified estimator that the model ends in; None for `certify`
    features: Sample | None = None  # the sample as that estimator met it, after any steps
    callers: Callers = field(default_factory=Callers)
    trained_on: NDArray | None = None  # the hashes of ``X_train``

    @property
    def hashes(self) -> NDArray:
        """A hash of each row of `sample`."""
        return self.sample.hashes

    @cached_property
    def numbers(self) -> Numbers | None:
        """The numeric columns of `sample`, if it has any. A kernel's are no features."""
        X = self.sample.rows.X
        shape: Any = getattr(X, "shape", ())
        if len(shape) == 2 and shape[0] == shape[1] and hasattr(self.model, "__sklearn_tags__"):
            return None if get_tags(self.model).input_tags.pairwise else numbers_of(X)
        return numbers_of(X)

    def column_name(self, j: Any) -> Any:
        """Name a column of `numbers` as the user knows it: by its label, or its position in X."""
        assert self.numbers is not None
        position = int(self.numbers.columns[j])
        names = getattr(self.sample.rows.X, "columns", None)
        names = getattr(self.callers.scaler, "feature_names_in_", names)
        return position if names is None else list(names)[position]


class Finding(NamedTuple):
    """What a check has seen. One that does not apply, or cannot tell, gives None in its place."""

    cause: str | None  # completes "This is not a guarantee: …"; None if all looks well


CLEAR = Finding(None)


def finding(broken: Any, cause: str) -> Finding:
    """Give the cause if an assumption is broken, and else say that all looks well."""
    return Finding(cause) if broken else CLEAR
