"""What a certificate is about.

A risk is the mean of a bounded loss over the rows that meet a condition. The error rate is the
mean of "wrong" over all rows, and recall is one minus that mean over the rows of one class. Pass
one as ``risk=``, or several as a dict of names.
"""

from ._auc import AUC
from ._base import Risk
from ._cost import Cost
from ._error import BalancedError, Error
from ._f1 import F1
from ._loss import Loss
from ._rates import Precision, Recall
from ._regression import MAE, RMSE, Within

__all__ = [
    "AUC",
    "F1",
    "MAE",
    "RMSE",
    "BalancedError",
    "Cost",
    "Error",
    "Loss",
    "Precision",
    "Recall",
    "Risk",
    "Within",
]
