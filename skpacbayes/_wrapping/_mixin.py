"""The scikit-learn side of an estimator that hands X on untouched."""

from typing import Any

from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import validate_data

from .._core._containers import indexable_rows
from ._empty_rows import table_reader


class WrapperMixin(MetaEstimatorMixin):
    """Take whatever X the wrapped `estimator` takes."""

    estimator: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _read(self, X: Any, *, reset: bool) -> Any:
        X = indexable_rows(X)
        if not reset and table_reader(self.estimator) is not None:
            return X  # it finds its columns by name, in whatever order they come
        if getattr(X, "ndim", 2) == 2:  # else they are texts, or for the estimator to refuse
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X
