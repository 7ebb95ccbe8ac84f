"""Choose the ONNX type of a model's labels."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray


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
