"""Screen for a disease with a required sensitivity, and see what that costs in false alarms."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import ThresholdClassifier, verify_certificate
from skpacbayes.risks import Recall


def draw_patients(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Simulate age, body mass index and glucose. About one patient in five is sick."""
    z = rng.normal(size=(n, 3))
    sick = rng.random(n) < expit(z @ [0.8, 1.0, 2.2] - 2.5)
    return [55, 27, 100] + z * [10, 4, 15], np.where(sick, "sick", "well")


rng = np.random.default_rng(0)
X, y = draw_patients(3000, rng)
X_new, y_new = draw_patients(100_000, rng)

model = make_pipeline(StandardScaler(), LogisticRegression())
screen = ThresholdClassifier(model, Recall("sick"), target=0.9, random_state=0).fit(X, y)
verify_certificate(screen, X, y)
print(screen.certificate_)

print(f"\nRefer a patient whose probability of being sick is at least {screen.threshold_}.")
# The class bounds hold together at 95%. The target is a guarantee of its own, also at 95%.
floor = {k: np.floor(1000 * (1 - v)) / 1000 for k, v in screen.certificate_.class_bounds.items()}
print(f"Guaranteed together: sensitivity {floor['sick']:.1%}, specificity {floor['well']:.1%}.\n")

for name, fitted in [("at that threshold", screen), ("at the usual 0.5", screen.estimator_)]:
    sensitivity, specificity = recall_score(y_new, fitted.predict(X_new), average=None)
    print(f"New patients {name}: sensitivity {sensitivity:.1%}, specificity {specificity:.1%}")

print("\nA pilot study of 400 patients, with a target of 99%:")
try:
    ThresholdClassifier(model, Recall("sick"), target=0.99, random_state=0).fit(X[:400], y[:400])
except ValueError as error:
    print(error)
