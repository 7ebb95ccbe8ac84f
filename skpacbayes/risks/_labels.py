"""Labels and other targets: how they are matched, counted and written down."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def plain(label: Any) -> Any:
    """Give the nearest value that JSON can hold."""
    if isinstance(label, np.datetime64):  # its item may be a count of nanoseconds
        return str(np.datetime_as_string(label, unit="auto"))
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)


def find(label: Any, labels: Iterable[Any]) -> int | None:
    """Give the position of a label, or of the form in which a certificate stores it."""
    return next((k for k, known in enumerate(labels) if label in (known, plain(known))), None)


def folded(label: Any) -> str:
    """Write a label without case and spaces."""
    return "".join(str(label).casefold().split())


class Places:
    """Labels in order, among which one is found at once, and as `find` would."""

    def __init__(self, labels: Iterable[Any]) -> None:
        self.labels: list[Any] = []
        self._index: dict[Any, int] = {}
        for label in labels:
            self._append(label)

    def find(self, label: Any) -> int | None:
        """Give a label's position."""
        if label in self._index:
            return self._index[label]
        if isinstance(label, str | int | float):
            return None
        return find(label, self.labels)  # equal dates need not have equal hashes

    def add(self, label: Any) -> int:
        """Give a label's position, which for a new one is the last."""
        k = self.find(label)
        return self._index.setdefault(label, self._append(label) if k is None else k)

    def _append(self, label: Any) -> int:
        for form in (label, plain(label)):
            self._index.setdefault(form, len(self.labels))
        self.labels.append(label)
        return len(self.labels) - 1


def is_structured(targets: Any) -> bool:
    """Say whether rows are sequences or sets that no table can hold, so that NumPy cannot sort."""
    if isinstance(targets, np.ndarray) and (targets.dtype != object or targets.ndim > 1):
        return False
    return any(isinstance(row, Collection) and not isinstance(row, str | bytes) for row in targets)


def distinct(targets: Any) -> tuple[NDArray, NDArray]:
    """Give the first position of each distinct row, and each row's number among those."""
    if is_structured(targets):
        targets = np.array([repr(np.asarray(row, object).tolist()) for row in targets], object)
    elif targets.dtype == object:  # a number and a text cannot be sorted
        targets = np.array([repr(row) for row in targets.tolist()], object)
    axis = 0 if targets.ndim > 1 else None
    _, first, codes = np.unique(targets, return_index=True, return_inverse=True, axis=axis)
    return first, codes.ravel()
