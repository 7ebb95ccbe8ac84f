"""Pictures of searches, certificates and monitors, like scikit-learn's ``Display`` classes.

Drawing needs matplotlib, which is the extra ``plot``.
"""

from ._claims import ClaimsDisplay
from ._grid import BoundGridDisplay
from ._margins import MarginDisplay
from ._monitor import MonitorDisplay
from ._terms import BoundTermsDisplay
from ._threshold import ThresholdDisplay

__all__ = [
    "BoundGridDisplay",
    "BoundTermsDisplay",
    "ClaimsDisplay",
    "MarginDisplay",
    "MonitorDisplay",
    "ThresholdDisplay",
]
