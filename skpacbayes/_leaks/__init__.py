"""The checks: signs that an assumption of a certificate is broken.

A check is a function from a `Case`, a finished model with its sample, to a `Finding`. They run
after training, which never passes through them. A check may look at any row, since all that it can
do is make the bounds trivial. `CHECKS` in `_table` lists them, each with its code and its fix.
They read X through `_columns`, as the model reads it.
"""

from ._case import Case
from ._table import record_of, run_checks

__all__ = ["Case", "record_of", "run_checks"]
