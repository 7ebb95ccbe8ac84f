"""Pictures of a search and of a certificate, in the style of scikit-learn's ``Display`` classes.

Drawing needs matplotlib, which is the extra ``plot``.
"""

from ._claims import ClaimsDisplay
from ._grid import BoundGridDisplay
from ._margins import MarginDisplay
from ._terms import BoundTermsDisplay
from ._threshold import ThresholdDisplay

__all__ = [
    "BoundGridDisplay",
    "BoundTermsDisplay",
    "ClaimsDisplay",
    "MarginDisplay",
    "ThresholdDisplay",
]
