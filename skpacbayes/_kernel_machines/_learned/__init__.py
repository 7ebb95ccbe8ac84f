"""The learnt kernel: a map of the features, and the kernel to use on the mapped rows.

- A *scale* brings each feature to a common unit, without looking at the labels.
- A *metric* then stretches the scaled features: a matrix, or one factor for each feature.
- The *shape* is the kernel's function of distance, ``"rbf"`` or ``"exponential"``.
- A *pilot* is a kernel ridge regression. It stands in for the SVM, since one factorisation fits
  every class. Its gradients give the metric, and its errors on held-out folds settle each choice.

The map shapes the prior, so it must be learnt from prior rows alone.
"""

from ._map import FeatureMap, Scale
from ._search import learn_feature_map

__all__ = ["FeatureMap", "Scale", "learn_feature_map"]
