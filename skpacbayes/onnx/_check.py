"""Run a file on real rows, and refuse it unless it answers as its model does."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from ._foreign import load
from ._graph import Borrowed
from ._models import score_method
from ._rows import Rows

_BATCH = 512
_ENOUGH = 100  # rows, for a file that is not exact
_EXACTLY, _ROUGHLY = 1e-9, 1e-3  # of a score, or of 1 if that is more


def check_file(file: ModelProto, model: Any, rows: Rows, borrowed: list[Borrowed]) -> None:
    """Compare labels and scores on the rows, and then on copies of them with gaps."""
    refusal = f"Cannot export {type(model).__name__}"
    comparison = _Comparison(file, model, rows)
    for tried, which in ((rows, "rows of X"), (_with_gaps(model, rows), "rows with NaN put in")):
        if tried is None:
            continue
        with warnings.catch_warnings(action=None if tried is rows else "ignore"):
            relabelled, errors = comparison.on(tried)
        wrong = relabelled | (errors > _ROUGHLY)
        if wrong.any():
            rounding = errors.max() <= _ROUGHLY
            raise ValueError(
                f"{refusal}: of {len(tried)} {which}, the file gives {relabelled.sum()} another "
                f"label and {np.sum(errors > _ROUGHLY)} other scores, first at position "
                f"{wrong.argmax()}. {_cause(tried.take(np.flatnonzero(wrong)), borrowed, rounding)}"
                " Use another model, or export with skl2onnx.to_onnx and certify that file."
            )
        exact = errors.max() <= _EXACTLY and all(part.double for part in borrowed)
        if len(rows) < _ENOUGH and not exact:
            raise ValueError(
                f"{refusal}: the file does not compute exactly as Python does, and {len(rows)} "
                f"row(s) cannot show whether that changes its answers. Pass at least {_ENOUGH} "
                "real rows as X, such as the training rows."
            )


class _Comparison:
    """A file in onnxruntime, beside its model."""

    def __init__(self, file: ModelProto, model: Any, rows: Rows) -> None:
        self.session, self.model = load(file), model
        self.dtypes = {part.name: part.dtype for part in rows.tensors()}

    def on(self, rows: Rows) -> tuple[NDArray, NDArray]:
        """Say for each row whether its label differs, and by how much its scores do."""
        batches = np.split(np.arange(len(rows)), range(_BATCH, len(rows), _BATCH))
        relabelled, errors = zip(*(self._batch(rows.take(batch)) for batch in batches), strict=True)
        return np.concatenate(relabelled), np.concatenate(errors)

    def _batch(self, rows: Rows) -> tuple[NDArray, NDArray]:
        expected = np.asarray(self.model.predict(rows.for_model()))
        if expected.size != len(rows):
            raise ValueError("Cannot export a model that gives a row several labels.")
        # A nullable column of integers is one of floats only in the batches that have a gap.
        feed = {name: v.astype(self.dtypes[name]) for name, v in rows.for_file().items()}
        try:
            labels, *scores = self.session.run(None, feed)
        except Exception as error:  # onnxruntime's errors have no narrower base
            raise ValueError(f"The file fails on rows that the model takes: {error}") from error
        if labels.dtype == object:
            expected = expected.astype(str)
        relabelled = labels != expected.ravel()
        if (method := score_method(self.model)) is None:
            return relabelled, np.zeros(len(rows))
        ours, theirs = scores[0], np.asarray(getattr(self.model, method)(rows.for_model()), float)
        if ours.shape != theirs.shape:
            return relabelled, np.full(len(rows), np.inf)
        with np.errstate(invalid="ignore"):
            errors = np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1)
        same = np.isclose(ours, theirs, rtol=0, atol=0, equal_nan=True)
        errors = np.where(same, 0, np.nan_to_num(errors, nan=np.inf))
        return relabelled, errors.reshape(len(rows), -1).max(axis=1)


def _with_gaps(model: Any, rows: Rows) -> Rows | None:
    """Blank cells in the columns where the model takes NaN, which X itself may never show."""
    inputs = rows.tensors()
    if any(len(part.shape) != 1 for part in inputs):
        return None
    floats = np.array(
        [part.dtype.kind == "f" for part in inputs for _ in range(part.shape[0] or 0)]
    )
    first, columns = rows.take(np.arange(1)), np.arange(len(floats))

    def takes(gaps: NDArray) -> bool:
        try:
            with warnings.catch_warnings(action="ignore"):
                model.predict(first.blanked(gaps[None]).for_model())
        except ValueError:
            return False
        return True

    if floats.any() and not takes(floats):
        if rows.sparse:  # too wide to try each column
            return None
        floats = np.array([floats[column] and takes(columns == column) for column in columns])
    if not floats.any():
        return None
    rng = np.random.default_rng(0)
    shares = rng.random((_BATCH, 1)) ** 2  # most rows keep most of their values
    gaps = floats & (rng.random((_BATCH, len(floats))) < shares)
    return rows.take(rng.integers(len(rows), size=_BATCH)).blanked(gaps)


def _cause(wrong: Rows, borrowed: list[Borrowed], rounding: bool) -> str:
    """Say what the rows that went wrong have in common, and which parts may be to blame."""
    names = ", ".join(dict.fromkeys(part.name for part in borrowed))
    coarse = ", ".join(dict.fromkeys(part.name for part in borrowed if not part.double))
    if rounding:
        where = f", and {coarse} runs in single precision" if coarse else ""
        return f"Their scores lie within rounding of a tie or a threshold{where}."
    if not borrowed:
        return "The file computes in double precision; does X have less?"
    shown = wrong.take(np.arange(min(len(wrong), _BATCH)))
    parts = [values.reshape(len(shown), -1) for values in shown.for_file().values()]
    if np.any([(values != values).any(axis=1) for values in parts], axis=0).all():
        return f"They have missing values, which skl2onnx's converter for {names} treats otherwise."
    suspects = ""
    if any(values.dtype == object for values in parts):
        suspects += " It may split a text into words, or put it into lower case, in its own way."
    if coarse and any(values.dtype.kind in "fiu" for values in parts):
        suspects += f" {coarse} runs in single precision, which keeps only seven digits of a value."
    return f"skl2onnx's converter for {names} computes something else.{suspects}"
