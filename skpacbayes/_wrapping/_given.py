"""Read answers that were given without their model, as a file of predictions holds them."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._arguments import hint_at_spellings
from .._core._containers import computed_together, refuse_other_shuffles
from ..risks import Cost, Error, Risk
from ..risks._base import OfClass, needs_scores
from ..risks._targets import Classes, Outcomes, Unnamed, distinct, find, is_structured, plain
from ._answers import read_scores, read_targets, values_of

_IF_MISSING = {
    "y_true": "Leave those rows out, if their targets are missing at random.",
    "y_score": "Give those rows the least score.",
}
_ENOUGH = 20  # rows, to tell a habit of the answers from chance
_NO_ANSWER = (
    "Leaving those rows out would flatter the model, so fill in an answer that counts as wrong: "
    'a wrong label, or "none" if the labels are text.'
)


def loaded(columns: dict[str, Any]) -> dict[str, Any]:
    """Load any Dask collections among these, so that their rows still belong together."""
    refuse_other_shuffles(**columns)
    return dict(zip(columns, computed_together(*columns.values()), strict=True))


def read_columns(**columns: Any) -> dict[str, NDArray]:
    """Make arrays of values that belong together row by row. Those that are None are left out."""
    given = {name: values for name, values in columns.items() if values is not None}
    given = loaded(given)
    arrays = {name: _as_column(values, name) for name, values in given.items()}
    (first, n), *others = ((name, len(values)) for name, values in arrays.items())
    for name, length in others:
        if length != n:
            raise ValueError(f"{first} has {n:,} rows, but {name} has {length:,}.")
    if not n:
        raise ValueError(f"{first} has no rows.")
    _refuse_other_indexes(given)
    for name, values in arrays.items():
        if count := _count_missing(values):
            fix = _IF_MISSING.get(name, _NO_ANSWER if name in ("y_pred", "baseline") else "")
            raise ValueError(
                f"{name} has {count:,} missing values, among {n:,} rows. {fix}".strip()
            )
    return arrays


def _as_column(values: Any, name: str) -> NDArray:
    if callable(values) or hasattr(values, "predict"):
        raise ValueError(f"{name} must hold a value for each row. For a model, use certify.")
    if isinstance(values, str) or not (array := values_of(values)).ndim:
        raise ValueError(f"{name} must hold a value for each row; got {values!r}.")
    return array


def _refuse_other_indexes(columns: dict[str, Any]) -> None:
    """Rows are matched by position, so pandas' labels must not say otherwise."""
    indexes = [(name, values.index) for name, values in columns.items() if hasattr(values, "iloc")]
    for name, index in indexes[1:]:
        first, expected = indexes[0]
        if not index.equals(expected):
            count = sum(a != b for a, b in zip(map(str, index), map(str, expected), strict=True))
            raise ValueError(
                f"The index of {name} differs from that of {first} in {count:,} of {len(index):,} "
                f"rows. Pass {name}.loc[{first}.index] to match them by label, or "
                f"{name}.to_numpy() to match them by position."
            )


def _count_missing(values: NDArray) -> int:
    if values.dtype == object:
        import pandas as pd  # slow to import, but only it knows every kind of gap

        gaps = pd.isna(values)
    else:
        gaps = values != values
    return int(gaps.reshape(len(values), -1).any(axis=1).sum())


def given_outcomes(
    y_true: NDArray, y_pred: NDArray | None, y_score: NDArray | None, risks: list[Risk]
) -> Outcomes:
    """Set answers and scores beside their targets, as `outcomes_of` does for a model."""
    ranked = [needs_scores([risk]) for risk in risks]
    if any(ranked) and y_score is None:
        raise ValueError("An AUC needs scores: pass y_score.")
    if not all(ranked) and y_pred is None:
        raise ValueError("Pass the answers as y_pred. Only an AUC can do with y_score alone.")
    codes, kind = read_targets(None, y_true, y_true if y_pred is None else y_pred, risks)
    hint_at_spellings(kind.classes)
    if y_pred is not None and len(kind.classes):
        _hint_at_types(y_pred, kind.classes)
    outcomes = _without_stray_classes(Outcomes(codes, kind, y_pred), risks)
    if not any(ranked):
        return outcomes
    return replace(outcomes, scores=read_scores(y_score, y_true, len(outcomes.classes)))


def _without_stray_classes(outcomes: Outcomes, risks: list[Risk]) -> Outcomes:
    """Let an answer such as "none" be wrong, and no class, unless a risk is about it."""
    if not len(outcomes.classes):
        return outcomes
    kept = np.bincount(outcomes.y, minlength=len(outcomes.classes)) > 0
    for risk in (risk for risk in risks if isinstance(risk, OfClass)):
        label = 1 if risk.label is Unnamed.POSITIVE else risk.label
        if (k := find(label, outcomes.classes)) is not None:
            kept[k] = True
    codes = (np.cumsum(kept) - 1)[outcomes.y]
    return replace(outcomes, y=codes, kind=Classes(outcomes.classes[kept]))


def _compares_labels(outcomes: Outcomes, risks: list[Risk]) -> bool:
    compares = any(risk._needs.classes or risk == Error() for risk in risks)
    return compares and outcomes.predicted is not None


def hint_if_never_right(outcomes: Outcomes, risks: list[Risk], whose: str = "model") -> None:
    """Warn where labels are compared and no answer is right, as when their spelling differs."""
    if _compares_labels(outcomes, risks) and len(outcomes) >= _ENOUGH and outcomes.wrong.all():
        answer, label = plain(np.asarray(outcomes.predicted)[0]), plain(outcomes.true[0])
        warnings.warn(
            f"No answer equals its label: the {whose}'s first answer is {answer!r}, and its label "
            f"{label!r}. Case, spaces and type count.",
            stacklevel=2,
        )


def refuse_renamed_classes(baseline: Outcomes, risks: list[Risk]) -> None:
    """Stop a baseline that has a name of its own for a class, which any model would beat."""
    is_priced = any(isinstance(risk, Cost) for risk in risks)  # it lists each answer that it takes
    if is_priced or not (_compares_labels(baseline, risks) and len(baseline.classes)):
        return
    first, codes = distinct(answers := np.asarray(baseline.predicted))
    sizes = np.bincount(baseline.y, minlength=len(baseline.classes))
    for j in np.flatnonzero(np.bincount(codes) >= _ENOUGH):
        answer = plain(answers[first[j]])
        if find(answer, baseline.classes[sizes > 0]) is not None:
            continue
        labels = baseline.y[codes == j]
        k = int(np.bincount(labels).argmax())
        if 2 * (count := int(np.sum(labels == k))) > max(sizes[k], len(labels)):
            raise ValueError(
                f"The baseline answers {answer!r}, which is no label, on {count:,} of the "
                f"{sizes[k]:,} rows of {plain(baseline.classes[k])!r}. If that is its name for a "
                "class, rename those answers. If they are wrong, put a wrong label in their place."
            )


def _hint_at_types(answers: NDArray, classes: NDArray) -> None:
    """Warn of an answer such as "1" among the labels 0 and 1, which counts as wrong."""
    if answers.dtype != object or is_structured(answers):
        return
    by_text = {str(plain(label)).casefold(): label for label in classes.tolist()}
    for answer in answers[distinct(answers)[0]]:
        label = by_text.get(str(plain(answer)).strip().casefold(), answer)
        if isinstance(label, str) != isinstance(answer, str):
            warnings.warn(
                f"The answer {answer!r} and the label {label!r} differ only in type, so that "
                "answer counts as wrong. If they are one, give them one type.",
                stacklevel=2,
            )
            return
