"""Keep torch's reduced-precision modes out of certifying and predicting.

A certificate is about one function of a row, so it must not change with the caller's settings.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import torch


def no_autocast(device: torch.device) -> AbstractContextManager:
    """Suspend the caller's ``torch.autocast``."""
    if not torch.amp.is_autocast_available(device.type):
        return nullcontext()
    return torch.autocast(device.type, enabled=False)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Compute in the tensors' own type: no autocast, and no TF32 or bfloat16 inside products."""
    cudnn = _CUDNN.held() if device.type == "cuda" else nullcontext()
    with no_autocast(device), _PRODUCTS.held(), cudnn:
        yield


class _Flags:
    """Process-wide flags, which the first thread to come sets and the last one restores.

    torch has one older flag for each group and, from 2.9, one for each operation. It raises if
    they disagree, so both are set.
    """

    def __init__(
        self, read: Any, write: Any, exact: Any, operations: list[tuple[Any, str]]
    ) -> None:
        self._read, self._write, self._exact = read, write, exact
        found = (getattr(backend, name, None) for backend, name in operations)
        self._operations: list[Any] = [op for op in found if hasattr(op, "fp32_precision")]
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._set()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()

    def _set(self) -> None:
        # Writing the older flag overwrites the newer ones, so they are restored after it.
        for operation in self._operations:
            self._undo.callback(_restore, operation, operation.fp32_precision)
        with suppress(RuntimeError):  # it cannot be read once the caller has set the newer ones
            if (before := self._read()) != self._exact:
                self._undo.callback(self._write, before)
                self._write(self._exact)
        for operation in self._operations:
            if operation.fp32_precision not in ("ieee", "none"):
                operation.fp32_precision = "ieee"


def _restore(operation: Any, precision: str) -> None:
    # "none" follows the global flag. Prefer it, so that the caller's next change there still acts.
    for value in ("none", precision):
        if operation.fp32_precision != precision:
            operation.fp32_precision = value


_backends = torch.backends
_PRODUCTS = _Flags(
    torch.get_float32_matmul_precision,
    torch.set_float32_matmul_precision,
    "highest",
    [(_backends.cuda, "matmul"), *((_backends.mkldnn, op) for op in ("matmul", "conv", "rnn"))],
)
# Unlike the others, this one allows TF32 by default.
_CUDNN = _Flags(
    partial(getattr, _backends.cudnn, "allow_tf32"),
    partial(setattr, _backends.cudnn, "allow_tf32"),
    False,
    [(_backends.cudnn, "conv"), (_backends.cudnn, "rnn")],
)
