"""scikit-learn classifiers that return a guaranteed error rate from ``fit``."""

from . import bounds, datasets, pipeline, risks
from ._certificate import Certificate, CertificateWarning, Claim
from ._certify import certify, certify_predictions
from ._estimators._compression import CompressionSVC
from ._estimators._eta_prior_svc import EtaPriorSVC
from ._estimators._holdout import HoldoutClassifier
from ._estimators._parzen import ParzenClassifier
from ._estimators._prior_svc import PriorSVC
from ._estimators._probit import ProbitClassifier
from ._estimators._regressor import HoldoutRegressor
from ._estimators._svc import PACBayesSVC
from ._estimators._tabular import TabularClassifier
from ._estimators._threshold import ThresholdClassifier
from ._monitor._monitor import RiskMonitor
from ._selection._selector import PACBayesModelSelector
from ._transfer import transfer_certificate
from ._verification import verify_certificate
from ._version import __version__ as __version__

__all__ = [
    "Certificate",
    "CertificateWarning",
    "Claim",
    "CompressionSVC",
    "EtaPriorSVC",
    "HoldoutClassifier",
    "HoldoutRegressor",
    "PACBayesModelSelector",
    "PACBayesSVC",
    "ParzenClassifier",
    "PriorSVC",
    "ProbitClassifier",
    "RiskMonitor",
    "TabularClassifier",
    "ThresholdClassifier",
    "bounds",
    "certify",
    "certify_predictions",
    "datasets",
    "pipeline",
    "risks",
    "transfer_certificate",
    "verify_certificate",
]
