"""Collect the nodes of an ONNX graph."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from scipy import sparse

ML = "ai.onnx.ml"
_OLDEST_OPSET = 13
_MAX_BYTES = 2**31  # of a protocol buffer


class Tensor(NamedTuple):
    """Rows in a graph. A model takes a list of these: one table, or a data frame's columns."""

    name: str
    dtype: np.dtype  # object for texts
    shape: tuple[int | None, ...]  # of one row
    title: str = "X"  # by which a ColumnTransformer knows a column

    @classmethod
    def table(cls, name: str, width: int | None) -> "Tensor":
        """Describe a matrix of doubles."""
        return cls(name, np.dtype(np.float64), (width,))

    def declared(self) -> ValueInfoProto:
        """Describe any number of such rows to ONNX."""
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, kind, [None, *self.shape])


class Borrowed(NamedTuple):
    """A part that skl2onnx converted."""

    name: str
    double: bool  # whether all its arithmetic is in double precision


class Answers(NamedTuple):
    """What a classifier gives in a graph."""

    label: str
    scores: str | None  # doubles, shaped as the Python method's are


class Graph:
    """Nodes and constants. A value in it is known by its name."""

    def __init__(self, unique: Callable[[str], str], opsets: dict, options: dict) -> None:
        if opsets[""] < _OLDEST_OPSET:
            raise ValueError(f"target_opset must be at least {_OLDEST_OPSET}; got {opsets['']}.")
        self.unique, self.opsets = unique, opsets
        # The user's, for skl2onnx's own converters. One that names no model, such as "zipmap", is
        # for the outermost, whose scores are always a plain array.
        self.options = {key: own for key, own in options.items() if not isinstance(key, str)}
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.versions = {"": opsets[""]}  # that the nodes of each domain need
        self.borrowed: list[Borrowed] = []
        self.rounds = False  # whether anything so far may have run in single precision

    def op(self, kind: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add a node. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        out = self.unique(f"skpacbayes_{kind}")
        self.nodes.append(helper.make_node(kind, names, [out], out, domain=domain, **attributes))
        return out

    def constant(self, value: Any) -> str:
        """Add a number, or a dense or sparse array."""
        if sparse.issparse(value):
            if value.shape[0] * value.shape[1] * value.dtype.itemsize >= _MAX_BYTES:
                raise ValueError(
                    f"Cannot export a sparse array of shape {value.shape}: ONNX stores it dense, "
                    'and a file holds 2 GB. Use kernel="linear", n_components, or fewer features.'
                )
            value = value.toarray()
        name = self.unique("skpacbayes_constant")
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def cast(self, name: str, dtype: DTypeLike) -> str:
        """Change a value's type."""
        return self.op("Cast", name, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def table(self, rows: Sequence[Tensor], width: int | None) -> str:
        """Join numbers into one matrix of doubles, for a model of `width` features."""
        if odd := [part.title for part in rows if part.dtype == object or len(part.shape) != 1]:
            raise ValueError(f"The model takes a table of numbers, which the inputs {odd} are not.")
        _check_width(rows, width)
        parts = [self.cast(part.name, np.float64) for part in rows]
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=1)

    def pick(self, rows: Sequence[Tensor], positions: NDArray, width: int) -> list[Tensor]:
        """Take some of `width` columns, and keep their types."""
        _check_width(rows, width)
        if len(rows) == width or not len(positions):
            return [rows[position] for position in positions]
        whole = rows[0] if len(rows) == 1 else Tensor.table(self.table(rows, width), width)
        taken = self.op("Gather", whole.name, positions.astype(np.int64), axis=1)
        return [Tensor(taken, whole.dtype, (len(positions),))]

    def column(self, table: str, position: int) -> str:
        """Take one column, as a vector."""
        return self.op("Gather", table, position, axis=1)

    def argmax(self, table: str) -> str:
        """Find each row's greatest column. A tie goes to the first."""
        return self.op("ArgMax", table, axis=1, keepdims=0)

    def for_each_row(self, table: str, function: Callable[["Graph", str], str]) -> str:
        """Map each row of doubles to another, one at a time."""
        body, row = Graph(self.unique, self.opsets, {}), self.unique("skpacbayes_row")
        ends = row, function(body, row)
        first, last = ([helper.make_tensor_value_info(n, TensorProto.DOUBLE, [None])] for n in ends)
        loop = helper.make_graph(body.nodes, row, first, last, body.constants)
        return self.op("Scan", table, body=loop, num_scan_inputs=1)

    def unless_empty(
        self, rows: Tensor, write: Callable[[], list[str]], outputs: list[Tensor]
    ) -> list[str]:
        """Skip what `write` adds if there are no rows, since several operators fail on none."""

        def nothing() -> list[str]:
            return [self.constant(np.zeros((0, *o.shape), o.dtype)) for o in outputs]

        branches, outer = {}, (self.nodes, self.constants)
        for title, fill in (("then_branch", nothing), ("else_branch", write)):
            self.nodes, self.constants = [], []
            names = [self.op("Identity", name) for name in fill()]
            ends = [o._replace(name=n).declared() for o, n in zip(outputs, names, strict=True)]
            branches[title] = helper.make_graph(self.nodes, title, [], ends, self.constants)
        self.nodes, self.constants = outer
        empty = self.op("Equal", self.op("Gather", self.op("Shape", rows.name), 0), 0)
        results = [self.unique("skpacbayes_If") for _ in outputs]
        self.nodes.append(helper.make_node("If", [empty], results, results[0], **branches))
        return results

    def repeat(self, value: Any, rows: Tensor) -> str:
        """Give the same value for each of the `rows`."""
        count = self.op("Gather", self.op("Shape", rows.name), [0])
        zeros = self.op("Expand", 0, count)
        return self.op("Gather", value, zeros, axis=0)


def _check_width(rows: Sequence[Tensor], width: int | None) -> None:
    widths = [part.shape[0] if part.shape else 1 for part in rows]
    given = None if None in widths else sum(filter(None, widths))
    if None not in (given, width) and given != width:
        raise ValueError(f"X has {given} features, but the model was fitted on {width}.")


# Choose the ONNX type of a model's labels.


def tensor_of(labels: Iterable[Any]) -> NDArray:
    """Give labels as bool, int64, double or text. If any is a text, all become one."""
    values = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if not all(isinstance(value, str | Real) for value in values):
        raise ValueError(f"ONNX takes only texts and numbers as labels; got {values}.")
    if any(isinstance(value, str) for value in values):
        texts = [str(value) for value in values]
        if len(set(texts)) < len(texts):
            raise ValueError(f"The answers {values} cannot be told apart as texts in ONNX.")
        return np.array(texts, object)
    numbers = np.array(values)
    if numbers.dtype.kind not in "bif" or numbers.tolist() != values:
        raise ValueError(f"The labels {values} do not fit into ONNX's 64-bit numbers.")
    return numbers
