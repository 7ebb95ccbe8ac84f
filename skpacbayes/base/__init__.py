"""The contract of every certified estimator, yours and ours, and a check that it is kept.

Subclass `CertifiedClassifier`, or `CertifiedEstimator` where the targets are no class labels. Its
methods are handed `Rows`: ``train_prior`` the prior rows alone, and ``train`` and ``evidence`` the
bound rows. ``evidence`` returns an `Evidence`, which holds your inequality. The library splits the
rows, shares δ out, writes the certificate, verifies it, and pays for searches.
"""

from ._checks import check_certified_estimator
from ._estimator import CertifiedClassifier, CertifiedEstimator
from ._records import Evidence, Rows

__all__ = [
    "CertifiedClassifier",
    "CertifiedEstimator",
    "Evidence",
    "Rows",
    "check_certified_estimator",
]
