"""Move a Pipeline, SVC and GridSearchCV to a certified search over the same grid."""

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skpacbayes import HoldoutClassifier, PACBayesModelSelector, PriorSVC
from skpacbayes.datasets import make_waveform

X, y = make_waveform(1500, binary=True, random_state=0)
X_new, y_new = make_waveform(10_000, binary=True, random_state=1)
penalties, gammas = [0.1, 1, 10], np.array([0.003, 0.01, 0.03])

# Before: best_score_ is the best of nine estimates, and guarantees nothing.
before = GridSearchCV(
    Pipeline([("scale", StandardScaler()), ("svm", SVC())]),
    {"svm__C": penalties, "svm__gamma": gammas},
).fit(X, y)

# After: the same shape, with the kernel's width given as σ.
after = PACBayesModelSelector(
    Pipeline([("scale", StandardScaler()), ("svm", PriorSVC(random_state=0))]),
    {"svm__C": penalties, "svm__sigma": 1 / np.sqrt(2 * gammas)},
).fit(X, y)

# Or keep the search as it is: a fresh copy trains on half the rows, and the rest certify it.
wrapped = HoldoutClassifier(before, random_state=0).fit(X, y)

print(f"{'':24}{'estimate':>10}{'risk_bound':>12}{'new rows':>10}")
for name, model, estimate, bound in [
    ("GridSearchCV", before, f"{1 - before.best_score_:.4f}", "-"),
    ("PACBayesModelSelector", after, "-", f"{after.certificate_.risk_bound:.4f}"),
    ("HoldoutClassifier", wrapped, "-", f"{wrapped.certificate_.risk_bound:.4f}"),
]:
    print(f"{name:24}{estimate:>10}{bound:>12}{1 - model.score(X_new, y_new):>10.4f}")
print("\nChoose the route beforehand, or halve delta in both if you will keep the lesser bound.")
