"""A wrapped model that has been trained."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import get_tags
from sklearn.utils.validation import check_array

from .._core._containers import unseen_categories
from .._core._records import Fitted
from .._core._sample import Rows, Sample


@dataclass(frozen=True, eq=False)
class TrainedModel(Fitted):
    """A classifier, and for a precomputed kernel the columns of the rows that it trained on."""

    model: Any
    kernel_columns: NDArray | None

    def attributes(self) -> dict[str, Any]:
        """Name the model."""
        return {"estimator_": self.model}

    @classmethod
    def stored_in(cls, wrapper: Any) -> "TrainedModel":
        """Read a wrapper's attributes."""
        pairwise = get_tags(wrapper).input_tags.pairwise
        return cls(wrapper.estimator_, wrapper.prior_mask_ if pairwise else None)

    def arrays(self, sample: Sample) -> Sequence[Any]:
        """Give the answers, since another library's weights have no stable form."""
        return [self.answers(sample.bound)]

    def columns(self, X: Any) -> Any:
        """Cut a precomputed kernel down to the training rows' columns."""
        if self.kernel_columns is None:
            return X
        return check_array(X, accept_sparse="csr")[:, self.kernel_columns]

    def answers(self, rows: Rows) -> NDArray:
        """Predict rows that the model has not seen."""
        X = deepcopy(self.columns(rows.X))  # the model may work in place
        with unseen_categories():
            return np.asarray(self.model.predict(X)).reshape(len(rows))
