"""scikit-learn classifiers that return a guaranteed error rate from ``fit``."""

from . import bounds, datasets
from ._certificate import Certificate
from ._estimators._compression import CompressionSVC
from ._estimators._eta_prior_svc import EtaPriorSVC
from ._estimators._holdout import HoldoutClassifier
from ._estimators._parzen import ParzenClassifier
from ._estimators._prior_svc import PriorSVC
from ._estimators._probit import ProbitClassifier
from ._estimators._svc import PACBayesSVC
from ._selection._selector import PACBayesModelSelector
from ._verification import verify_certificate

__version__ = "0.1.0"

__all__ = [
    "Certificate",
    "CompressionSVC",
    "EtaPriorSVC",
    "HoldoutClassifier",
    "PACBayesModelSelector",
    "PACBayesSVC",
    "ParzenClassifier",
    "PriorSVC",
    "ProbitClassifier",
    "bounds",
    "datasets",
    "verify_certificate",
]
