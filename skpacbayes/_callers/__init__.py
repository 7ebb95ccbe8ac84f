"""Those who call ``fit``: pipelines, searches, and any other estimator.

Only what is known to be safe is trusted. `_stack` finds the callers and sums them up as `Callers`,
from which the checks in `_leaks` report the rest. `_learning` lists the steps that learn nothing,
and `_code` reads the methods of a step or a caller that is on no list. Two habits can be certified:
`_searches` counts a search's candidates, so that the certificate pays for them, and `_scaler` fits
a pipeline's scaler again on the prior rows.
"""

from ._stack import Callers, find_callers

__all__ = ["Callers", "find_callers"]
