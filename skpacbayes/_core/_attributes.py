"""Set and clear an estimator's fitted attributes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


@contextmanager
def fresh_fit(estimator: Any) -> Iterator[None]:
    """Drop an earlier fit, and leave nothing of this one if it fails or is interrupted."""

    def forget() -> None:
        for name in [n for n in vars(estimator) if n.endswith("_") and not n.startswith("__")]:
            delattr(estimator, name)

    forget()
    try:
        yield
    except BaseException:
        forget()
        raise


def set_attributes(estimator: Any, attributes: Mapping[str, Any]) -> None:
    """Give an estimator fitted attributes. Their names end in an underscore, private ones too."""
    for name, value in attributes.items():
        setattr(estimator, name, value)
