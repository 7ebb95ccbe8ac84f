"""Targets and answers: what a risk measures, and how labels are matched and written down.

Class labels differ from other targets in `TargetKind` and its subclass `Classes`, and nowhere else.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class TargetKind:
    """Targets that are held as they are: numbers, sets of labels, or sequences."""

    classes: NDArray = field(default_factory=lambda: np.zeros(0))

    @property
    def names(self) -> tuple[Any, ...]:
        """The classes, as a certificate writes them."""
        return tuple(map(plain, self.classes))

    @property
    def attributes(self) -> dict[str, Any]:
        """What a fitted estimator shows of its targets."""
        return {}

    def encode(self, values: Any) -> Any:
        """Put targets into the form in which the library holds them."""
        return values

    def decode(self, y: Any) -> Any:
        """Give targets back as the user gave them."""
        return y

    def strata(self, y: Any) -> NDArray:
        """Number each row's class. Without classes, all the rows are of one kind."""
        return np.zeros(len(y), np.intp)


class Classes(TargetKind):
    """Class labels, held as positions among the sorted `classes`."""

    @property
    def attributes(self) -> dict[str, Any]:
        """``classes_``."""
        return {"classes_": self.classes}

    def encode(self, values: Any) -> NDArray:
        """Find each label's position."""
        return np.searchsorted(self.classes, np.asarray(values))

    def decode(self, y: Any) -> NDArray:
        """Look each label up."""
        return self.classes[y]

    def strata(self, y: Any) -> NDArray:
        """Give the positions themselves."""
        return y


class Unnamed(Enum):
    """Stands for a label until the classes are known."""

    POSITIVE = "the label 1"  # or True, as in scikit-learn
    LAST = "the last of two classes"  # for an AUC, which is the same for both

    def __repr__(self) -> str:
        return f"<{self.value}>"


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Some rows' targets, with a model's answers if it has not seen those rows. It holds no X."""

    y: Any  # as `kind` encodes them: positions among any classes. `true` has the labels themselves
    kind: TargetKind
    predicted: Any = None  # as the model gave them, and so not encoded
    scores: NDArray | None = None  # a column a class, or one vector for whichever is asked about
    groups: NDArray | None = None  # rows with one number depend on each other
    subgroups: NDArray | None = None  # positions in `subgroup_names`
    subgroup_names: tuple[Any, ...] = ()
    counts: NDArray | None = None  # how many alike each row stands for, where rows were tallied
    time: NDArray | None = None  # dates or numbers, if the claims are about a period
    baseline: "Outcomes | None" = None  # another model's, if the claims are about the difference
    # Only where some rows are copies. For each row, the position of the one that stands for all its
    # copies, or -1 if none does, as for a copy of a prior row.
    originals: NDArray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: NDArray) -> "Outcomes":
        """Select rows by position."""
        names = ("y", "predicted", "scores", "groups", "subgroups", "counts", "time")
        by_row = {name: getattr(self, name) for name in names}
        taken = {name: values[rows] for name, values in by_row.items() if values is not None}
        baseline = None if self.baseline is None else self.baseline.take(rows)
        return replace(self, **taken, baseline=baseline, originals=None)

    @property
    def classes(self) -> NDArray:
        """The labels in sorted order. It is empty where the targets are no labels."""
        return self.kind.classes

    @cached_property
    def true(self) -> Any:
        """The targets as the user gave them."""
        return self.kind.decode(self.y)

    @cached_property
    def wrong(self) -> NDArray:
        """Whether a prediction differs from its target, in any of its entries."""
        if is_structured(self.true) or is_structured(self.predicted):
            pairs = zip(self.true, self.predicted, strict=True)
            return np.array([not np.array_equal(*pair) for pair in pairs], bool)
        differs = np.asarray(self.true != self.predicted)
        return np.asarray(differs.any(axis=tuple(range(1, differs.ndim))))

    def position(self, label: Any) -> int:
        """Find a label among the classes."""
        if label is Unnamed.LAST:
            if len(self.classes) == 2:
                return 1
            raise ValueError(
                f'"roc_auc" needs two classes, but the classes are {self.names}. Name one, with '
                "AUC(label) from skpacbayes.risks."
            )
        if label is Unnamed.POSITIVE:
            if len(self.classes) <= 2 and (k := find(1, self.classes)) is not None:
                return k
            raise ValueError(
                '"recall", "precision" and "f1" are about the label 1, or True, among two classes, '
                f"but the classes are {self.names}. Name the class that you mean: Recall(label), "
                "Precision(label) or F1(label), from skpacbayes.risks."
            )
        if (k := find(label, self.classes)) is not None:
            return k
        alike = [plain(known) for known in self.classes if folded(known) == folded(label)]
        hint = f" Did you mean {alike[0]!r}? Case, spaces and type count." if alike else ""
        raise ValueError(
            f"risk names the label {label!r}, which is not among the classes {self.names}.{hint}"
        )

    @property
    def names(self) -> list[Any]:
        """The first of the classes, for a message."""
        return [plain(label) for label in self.classes[:20]]


def is_original(originals: NDArray) -> NDArray:
    """Mark the rows that stand for their copies."""
    return originals == np.arange(len(originals))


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
