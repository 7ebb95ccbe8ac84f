"""What a check may look at, and what it may say."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .._callers import Callers
from .._core._recognition import row_hashes
from .._core._sample import Sample


@dataclass(frozen=True, eq=False)
class Case:
    """A finished model, and the rows on which it was certified."""

    model: Any  # it takes the rows of `sample`; it may be a plain function
    sample: Sample  # with X as ``fit`` or `certify` was given it
    estimator: Any = None  # the certified estimator that the model ends in; None for `certify`
    features: Sample | None = None  # the sample as that estimator met it, after any steps
    callers: Callers = field(default_factory=Callers)

    @cached_property
    def hashes(self) -> NDArray:
        """A hash of each row of `sample`."""
        return row_hashes(self.sample.rows.X)


class Finding(NamedTuple):
    """What a check has seen. One that does not apply, or cannot tell, gives None in its place."""

    cause: str | None  # completes "This is not a guarantee: …"; None if all looks well


CLEAR = Finding(None)


def finding(broken: Any, cause: str) -> Finding:
    """Give the cause if an assumption is broken, and else say that all looks well."""
    return Finding(cause) if broken else CLEAR
