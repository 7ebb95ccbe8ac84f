"""Read one batch into losses. Unlike a whole sample, it may lack any class or subgroup."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core._arguments import read_subgroups
from .._core._containers import is_lazy
from .._core._fingerprint import is_numeric
from .._wrapping._answers import read_targets
from .._wrapping._given import given_outcomes, read_columns
from ..risks import Risk
from ..risks._base import OfClass
from ..risks._regression import Coverage
from ..risks._targets import Classes, Outcomes, Places, TargetKind, Unnamed, folded, plain


class Batch(NamedTuple):
    """What the risks have measured on some rows."""

    size: int
    losses: dict[str, NDArray]  # by the risk's name: each row's loss, in [0, 1]
    counted: dict[str, NDArray]  # and whether the row counts
    subgroups: dict[Any, NDArray]  # marks the rows of each one that is present

    def losses_of(self, name: str, subgroup: Any) -> NDArray:
        """Give the losses that count for a risk, within a subgroup unless that is None."""
        rows = self.counted[name]
        if subgroup is not None:
            rows = rows & self.subgroups.get(subgroup, False)
        return self.losses[name][rows]


def read_batch(
    y_true: Any,
    y_pred: Any,
    subgroups: Any,
    risks: Mapping[str, Risk],
    classes: Sequence[Any],
    *,
    two_classes: bool,
) -> Batch | None:
    """Check a batch and measure it; None if it has no rows. `classes` are the certificate's."""
    if _is_empty(y_true) and _is_empty(y_pred):
        return None
    if y_true is None or y_pred is None:
        raise ValueError("A batch needs both y_true and y_pred; got None.")
    columns = read_columns(y_true=y_true, y_pred=y_pred, subgroups=subgroups)
    y, answers = columns["y_true"], columns["y_pred"]
    named = [label for risk in risks.values() for label in _labels_of(risk)]
    outcomes = _outcomes(y, answers, list(risks.values()), named)
    if two_classes:
        is_text = isinstance(outcomes.names[0], str)
        (outcomes if is_text else _with_classes(outcomes, [1])).position(Unnamed.POSITIVE)
    if len(outcomes.classes):
        _check_labels(outcomes, risks.values(), [*classes, *named])
        outcomes = _with_classes(outcomes, named)
    losses, counted = {}, {}
    for name, risk in risks.items():
        losses[name] = np.asarray(risk._losses(outcomes), float)
        (counted[name],) = risk._parts(outcomes)
    if subgroups is None:
        return Batch(len(y), losses, counted, {})
    names, codes = read_subgroups(columns["subgroups"], len(y))
    return Batch(len(y), losses, counted, {name: codes == k for k, name in enumerate(names)})


def _is_empty(values: Any) -> bool:
    shape = (len(values),) if isinstance(values, list | tuple) else getattr(values, "shape", ())
    return not is_lazy(values) and shape[:1] == (0,)


def _outcomes(y: NDArray, answers: NDArray, risks: list[Risk], named: list[Any]) -> Outcomes:
    if Coverage() in risks and len(risks) > 1:
        intervals = Coverage()._intervals(Outcomes(y, TargetKind(), answers))
        return replace(given_outcomes(y, _middles(intervals, y), None, risks), scores=intervals)
    words = set(_words_among(answers))
    if words and words <= set(named) and not isinstance(plain(y[0]), str):
        # A batch may hold nothing but answers such as "refer", which are of another type than y.
        return Outcomes(*read_targets(SimpleNamespace(classes_=y), y, answers, risks), answers)
    return given_outcomes(y, answers, None, risks)


def _middles(intervals: NDArray, y: NDArray) -> NDArray:
    """Give the predictions on which some intervals are centred."""
    if np.isinf(intervals).any():
        raise ValueError(
            "Some intervals are infinite, and the other risks need the predictions at their "
            "middles. Watch those risks with a monitor of their own."
        )
    # Their last digits are lost. Round towards the target, or a tie with a tolerance could ring.
    middles = (intervals / 2).sum(axis=1)
    slack = 4 * np.spacing(np.abs(intervals).max(axis=1))
    return np.clip(y, middles - slack, middles + slack) if is_numeric(y) else middles


def _check_labels(outcomes: Outcomes, risks: Iterable[Risk], known: list[Any]) -> None:
    """Refuse labels among which a class that is absent today could never turn up."""
    labels = map(plain, outcomes.classes[np.unique(outcomes.y)])
    if hint := lookalike(labels, known, "label"):
        raise ValueError(hint)
    # A model that has begun to misspell its answers is what the alarm is for.
    if hint := lookalike(_words_among(outcomes.predicted), known, "answer"):
        warnings.warn(f"{hint} So that answer counts as wrong.", stacklevel=4)
    is_text = isinstance(outcomes.names[0], str)
    for risk in risks:
        if isinstance(risk, OfClass) and isinstance(plain(risk.label), str) != is_text:
            outcomes.position(risk.label)


def _words_among(answers: NDArray) -> list[str]:
    if answers.dtype.kind not in "OU":
        return []
    return list(dict.fromkeys(own for own in answers.tolist() if isinstance(own, str)))


def _labels_of(risk: Risk) -> list[Any]:
    """List the labels and the answers that a risk names."""
    record = risk._record()
    priced = [label for *pair, _ in record.get("costs", ()) for label in pair]
    return [*priced, *(record[key] for key in ("label", "abstain") if key in record)]


def _with_classes(outcomes: Outcomes, labels: Iterable[Any]) -> Outcomes:
    """Add labels that no row has to the classes. They go last, so the rows keep their codes."""
    places = Places(outcomes.classes)
    for label in labels:
        places.add(label)
    if len(places.labels) == len(outcomes.classes):
        return outcomes
    return replace(outcomes, kind=Classes(np.fromiter(places.labels, object)))


def lookalike(found: Iterable[Any], known: Collection[Any], what: str) -> str | None:
    """Point out a new value that is a known one but for its spelling, and would never count."""
    if new := [value for value in found if value not in known]:
        spellings = {folded(value): value for value in known}
        for value in new:
            if folded(value) in spellings:
                return (
                    f"This batch has the {what} {value!r}, but the monitor knows "
                    f"{spellings[folded(value)]!r}. Case, spaces and type count."
                )
    return None
