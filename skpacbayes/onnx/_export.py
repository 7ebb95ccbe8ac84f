"""Build a model's file, check it, and put the certificate into its metadata."""

import json
import warnings
from copy import deepcopy
from itertools import count
from typing import Any

import narwhals as nw
import numpy as np
import skl2onnx
from numpy.typing import NDArray
from onnx import ModelProto, helper
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing  # public, despite its name

from .._core._nesting import is_search, unwrap
from ._foreign import load
from ._graph import ML, Borrowed, Graph, Tensor
from ._models import check_exportable, outputs_of, score_method, write_classifier

# The user's rows, as the model takes them and as its file does.


class Rows:
    """An array, which is one input of the file, or a data frame, which is one for each column."""

    def __init__(self, X: Any) -> None:
        self.frame = nw.dependencies.is_into_dataframe(X)
        self.sparse = sparse.issparse(X)
        if self.sparse:
            X = X.tocsr()
        elif not self.frame:
            X = np.asarray(X)
        if not X.shape or 0 in X.shape:
            raise ValueError(f"X must hold rows to check the file on; got the shape {X.shape}.")
        self.X = X

    def __len__(self) -> int:
        return self.X.shape[0]

    def take(self, positions: NDArray) -> "Rows":
        """Select rows by position."""
        return Rows(_safe_indexing(self.X, positions))

    def for_model(self) -> Any:
        """Give a copy, since a step may work in place."""
        return deepcopy(self.X)

    def for_file(self) -> dict[str, NDArray]:
        """Give each input's values."""
        if not self.frame:
            return {"X": _typed("X", self.X.toarray() if self.sparse else self.X)}
        columns = nw.from_native(self.X, eager_only=True).iter_columns()
        return {str(c.name): _typed(c.name, c.to_numpy())[:, None] for c in columns}

    def tensors(self) -> list[Tensor]:
        """Describe the file's inputs."""
        rows = self.take(np.arange(1)) if self.sparse else self
        return [Tensor(name, v.dtype, v.shape[1:], name) for name, v in rows.for_file().items()]

    def blanked(self, gaps: NDArray[np.bool_]) -> "Rows":
        """Put NaN into a table's cells. They must be cells of floats."""
        if not self.frame:
            return Rows(np.where(gaps, np.nan, self.for_file()["X"]))
        frame = nw.from_native(self.for_model(), eager_only=True)
        for name, own in zip(frame.columns, gaps.T, strict=True):
            if own.any():
                column = frame.get_column(name)
                values = np.where(own, np.nan, _typed(name, column.to_numpy()))
                frame = frame.with_columns(
                    nw.new_series(name, values, backend=frame.implementation)
                )
        return Rows(frame.to_native())


def _typed(name: str, values: NDArray) -> NDArray:
    if values.dtype.kind in "fiub":
        return values
    if values.dtype.kind not in "OUT":
        raise ValueError(f"ONNX takes only numbers and texts; {name!r} holds {values.dtype}.")
    return values.astype(object)


# Run a file on real rows, and refuse it unless it answers as its model does.


_BATCH = 512
_ENOUGH = 100  # rows, for a file that is not exact
_EXACTLY = 1e-9
_ROUGHLY = 1e-3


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
        self.session = load(file)
        self.model = model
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
        ours = scores[0]
        theirs = np.asarray(getattr(self.model, method)(rows.for_model()), float)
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
    first = rows.take(np.arange(1))
    columns = np.arange(len(floats))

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


_KEY = "skpacbayes.certificate"


def to_onnx(
    model: Any, X: Any, *, options: dict | None = None, target_opset: int | dict | None = None
) -> ModelProto:
    """Export a classifier with its certificate, if the file answers as the classifier does.

    The file is run on all of `X`. If the model takes missing numbers, it is also run on copies of
    those rows with some numbers blanked.

    Parameters
    ----------
    model : classifier
        A fitted estimator, selector or pipeline.
    X : array-like, sparse matrix or data frame of shape (n_samples, ...)
        Real rows, with their missing values, in the types that the file will be given. The
        training rows will do. At least 100 are needed unless the file computes exactly.
    options : dict, default=None
        Options of skl2onnx's converters for the steps and wrapped models, by class.
    target_opset : int or dict, default=None
        The version of ONNX's operators, at least 13. By default, the newest that skl2onnx knows.

    Returns
    -------
    onnx.ModelProto
        The file. Its first output is ``label``. If the model has a certificate, the metadata holds
        its JSON under the key ``"skpacbayes.certificate"``.

    Raises
    ------
    ValueError
        If a part cannot be converted, if the file gives other labels or scores than the model,
        or if `X` has too few rows to tell.
    """
    nesting = unwrap(model)
    check_exportable(nesting.final)
    if not is_classifier(model):
        raise ValueError(f"Cannot export {type(model).__name__}: it is not a classifier.")
    opsets = dict(target_opset) if isinstance(target_opset, dict) else {"": target_opset}
    opsets[""] = opsets.get("") or skl2onnx.get_latest_tested_opset_version()
    numbers = count()
    graph = Graph(lambda name: f"{name}{next(numbers)}", opsets, options or {})
    rows = Rows(X)
    file = _build(graph, model, rows.tensors())
    check_file(file, model, rows, graph.borrowed)
    # Another library's search has no certificate of its own, and a refitted selector has none.
    searched = any(map(is_search, nesting.layers)) and not hasattr(model, "certificate_")
    if not (searched or nesting.is_refitted) and (certificate := nesting.certificate) is not None:
        # `to_dict` warns of a breach, and writes it down.
        file.metadata_props.add(key=_KEY, value=json.dumps(certificate.to_dict()))
    return file


def _build(graph: Graph, model: Any, inputs: list[Tensor]) -> ModelProto:
    taken = {part.name for part in inputs}  # a column may be called "scores"
    outputs = [o._replace(name=f"{o.name}_") if o.name in taken else o for o in outputs_of(model)]
    for result, output in zip(write_classifier(graph, model, inputs), outputs, strict=True):
        graph.nodes.append(helper.make_node("Identity", [result], [output.name]))
    first = [part.declared() for part in inputs]
    last = [part.declared() for part in outputs]
    body = helper.make_graph(graph.nodes, type(model).__name__, first, last, graph.constants)
    opsets = [helper.make_opsetid(*pair) for pair in graph.versions.items()]
    standard = [opset for opset in opsets if opset.domain in ("", ML)]
    return helper.make_model(
        body,
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(standard),
        producer_name="skpacbayes",
    )
