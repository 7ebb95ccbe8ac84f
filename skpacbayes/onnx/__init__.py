"""Export to ONNX. `to_onnx` checks the file on your rows, and puts the certificate into it."""

# `_models` walks through a model, and writes what its `predict` does into a `_graph`. It leaves
# the arithmetic to `_kernels`, `_ensembles` and `_preprocessing`, and all other models to
# `_foreign`. `_export` makes a file of the graph, and runs it to check it.

try:
    import onnxruntime  # noqa: F401
    import skl2onnx  # noqa: F401
except ImportError as error:
    raise type(error)(
        f"{error}. skpacbayes.onnx needs onnxruntime, skl2onnx, and a scikit-learn that skl2onnx "
        "supports (before 1.10), which all come with skpacbayes[onnx]. In a clone of the project, "
        'run: pip install ".[onnx]"',
        name=error.name,
    ) from error

from ._export import to_onnx

__all__ = ["to_onnx"]
