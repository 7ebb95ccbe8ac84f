"""scikit-learn's own tools around a fit: its pipelines and searches, read from the call stack.

Two of their habits can be certified. `_searches` counts the candidates of a search, so that the
certificate pays for them, and `_scaler` fits a pipeline's scaler again on the prior rows. The
checks in `_leaks` report all the others.
"""

from dataclasses import dataclass, field
from typing import Any

from ._searches import Searches
from ._stack import Call


@dataclass(frozen=True, eq=False)
class Callers:
    """What is known of those who are fitting an estimator. By default, that there are none."""

    calls: tuple[Call, ...] = ()
    searches: Searches = field(default_factory=Searches)
    scaler: Any = None  # the pipeline's fitted scaler, if it is to be fitted again
