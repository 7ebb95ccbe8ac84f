"""The spread of the Parzen window's test error as the training set shrinks, beside its bound.

The classic experiment, here on the breast cancer data that ships with scikit-learn. A certificate
speaks of the bad draws too, so compare it with the 95th percentile and not with the mean.
"""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import StandardScaler

from skpacbayes import ParzenClassifier

SIZES = [342, 273, 205, 137, 68, 34, 27, 20, 14, 7]
DRAWS = 20  # raise it for steadier percentiles
SCALING_ROWS = 50

rng = np.random.default_rng(0)
X, y = load_breast_cancer(return_X_y=True)

# Seven rows are too few to spare some for a scaler. It gets rows of its own instead, which are
# never trained or tested on, so it is fixed before any training set is drawn.
scaling, rest = np.split(rng.permutation(len(y)), [SCALING_ROWS])
X, y = StandardScaler().fit(X[scaling]).transform(X[rest]), y[rest]

for kernel in ("linear", "rbf"):
    model = ParzenClassifier(kernel=kernel, sigma=np.sqrt(X.shape[1]), delta=0.05)
    print(f"\n{kernel} kernel: test error, and the mean of each bound")
    print(f"{'rows':>5}{'draws':>7}{'mean':>8}{'95th':>8}{'risk_bound':>12}{'gibbs_bound':>13}")
    for size in SIZES:
        errors, bounds = [], []
        for _ in range(DRAWS):
            train, test = np.split(rng.permutation(len(y)), [size])
            if len(set(y[train])) < 2:  # one class gives no classifier, and no certificate
                continue
            model.fit(X[train], y[train])
            errors.append(1 - model.score(X[test], y[test]))
            bounds.append((model.certificate_.risk_bound, model.certificate_.gibbs_bound))
        risk_bound, gibbs_bound = np.mean(bounds, axis=0)
        print(
            f"{size:5}{len(errors):7}{np.mean(errors):8.3f}{np.quantile(errors, 0.95):8.3f}"
            f"{risk_bound:12.3f}{gibbs_bound:13.3f}"
        )
