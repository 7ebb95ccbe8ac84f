"""Export to ONNX. Import this module, and then call ``skl2onnx.to_onnx(model, X[:1])``.

It has no names of its own. The file's first output is ``label``, and its metadata holds the
certificate's JSON under the key ``"skpacbayes.certificate"``.
"""

# `_models` walks through a model, and writes what its `predict` does into a `_graph`. It leaves
# the arithmetic to `_kernels`, `_threshold` and `_forests`, and other libraries' models to
# `_foreign`. `_converters` and `_metadata` attach all that to skl2onnx.

try:
    import onnxruntime  # noqa: F401
    import skl2onnx  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "skpacbayes.onnx needs skl2onnx and onnxruntime, which come with skpacbayes[onnx]. "
        'In a clone of the project, run: pip install ".[onnx]"',
        name=error.name,
    ) from error

from . import _converters, _metadata

__all__: list[str] = []

_converters.register()
_metadata.register()
