"""Validate a trained credit model: what it costs, and whom it turns down, in each age band.

The applicants are simulated, so the guarantees can be held against the truth.
"""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from skpacbayes import HoldoutClassifier, certify, verify_certificate
from skpacbayes.risks import Cost, Recall

# Lending to a defaulter costs five times as much as turning a good customer away.
COST = Cost({("bad", "good"): 5, ("good", "bad"): 1})
RISKS = {"cost": COST, "defaults caught": Recall("bad"), "good accepted": Recall("good")}


def applicants(n: int, rng: np.random.Generator, noise: float = 0.2) -> tuple[np.ndarray, ...]:
    """Simulate features, outcomes and age bands. The young have shorter and noisier records."""
    young = rng.random(n) < 0.25
    traits = rng.normal(size=(n, 4))
    defaults = rng.random(n) < expit(traits @ [1.4, 1.0, -0.8, 0.5] - 2.3 + 0.4 * young)
    X = traits + rng.normal(size=(n, 4)) * (noise + 0.5 * young)[:, None]
    return X, np.where(defaults, "bad", "good"), np.where(young, "under 30", "30 and over")


rng = np.random.default_rng(0)
X_old, y_old, _ = applicants(5000, rng)
model = LogisticRegression(class_weight={"bad": 5, "good": 1}).fit(X_old, y_old)

print("1. The trained model, on applicants that it has never seen\n")
X, y, age = applicants(6000, rng)
certificate = certify(model, X, y, risk=RISKS, subgroups=age)
print(certificate)
print("\nIt verifies:", verify_certificate(model, X, y, subgroups=age, certificate=certificate))

print("\n2. The guarantees on its cost, beside the cost on 300,000 further applicants\n")
X_new, y_new, age_new = applicants(300_000, rng)
paid = np.where(model.predict(X_new) == y_new, 0, np.where(y_new == "bad", 5, 1))
claim = certificate.claims["cost"]
parts = [("everybody", claim, paid)]
parts += [(band, own, paid[age_new == band]) for band, own in claim.subgroups.items()]
for name, own, costs in parts:
    bound = np.ceil(1000 * own.bound) / 1000  # a guarantee is rounded against the model
    print(f"{name}: at most {bound:.3f}, and really {costs.mean():.3f}")

print("\n3. Without a trained model: the same costs steer the training of a new one\n")
new = HoldoutClassifier(LogisticRegression(), risk=RISKS, random_state=0).fit(X, y, subgroups=age)
print(str(new.certificate_).splitlines()[0])

print("\n4. Next quarter's check is the same call. Now defaults have become harder to foresee\n")
X, y, age = applicants(6000, rng, noise=1.0)
print(str(certify(model, X, y, risk=RISKS, subgroups=age)).splitlines()[0])
