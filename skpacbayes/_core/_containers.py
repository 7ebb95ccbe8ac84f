"""Select rows from any container that scikit-learn accepts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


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
