"""Certify a rare diagnosis from patients who each have several visits.

Visits of one patient are not independent, and a bound on the balanced error is not proved for
groups. So there are two valid routes, to two different guarantees.
"""

import numpy as np
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import PACBayesModelSelector, PriorSVC

VISITS = 3
GRID = {"priorsvc__C": [0.1, 1, 10], "priorsvc__sigma_factor": [1, 2]}


def draw_visits(n_patients: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Simulate patients, a tenth of them ill, whose visits scatter around their own level."""
    ill = rng.random(n_patients) < 0.1
    level = rng.normal(size=(n_patients, 6)) + 1.7 * ill[:, None]
    patient = np.repeat(np.arange(n_patients), VISITS)
    X = level[patient] + rng.normal(0, 0.4, (len(patient), 6))
    return X, np.where(ill, "ill", "well")[patient], patient


rng = np.random.default_rng(0)
X, y, patient = draw_visits(1500, rng)
X_new, y_new, _ = draw_visits(10_000, rng)

print("1. Every visit, with groups: the mean error over a new patient's visits\n")
by_patient = PACBayesModelSelector(make_pipeline(StandardScaler(), PriorSVC(random_state=0)), GRID)
by_patient.fit(X, y, groups=patient)
print(by_patient.certificate_)
print(f"\nError on new patients: {1 - by_patient.score(X_new, y_new):.4f}")

print("\n2. First visits only, which are independent: the error within each class\n")
first = slice(None, None, VISITS)
svm = PriorSVC(risk="balanced", class_weight="balanced", random_state=0)
balanced = PACBayesModelSelector(make_pipeline(StandardScaler(), svm), GRID)
balanced.fit(X[first], y[first])
print(balanced.certificate_)
recalls = recall_score(y_new[first], balanced.predict(X_new[first]), average=None)
print()
for label, recall in zip(balanced.classes_, recalls, strict=True):
    print(f"Error at the first visit of new patients who are {label}: {1 - recall:.4f}")
