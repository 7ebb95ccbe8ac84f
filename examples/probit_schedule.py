"""Let λ grow with n, and watch the probit risk approach the best in the class.

ProbitClassifier(lam=λ) minimises mean Φ(−s) + λ KL/n. If λ → ∞ while λ ln n / n → 0, the
regulariser fades and Catoni's bound closes in on the empirical loss. Here λ = n^(1/3).
"""

import numpy as np
from scipy.stats import norm

from skpacbayes import ProbitClassifier

CENTRE = np.array([1.0, 0.6, -0.4, 0.0, 0.0])


def draw(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw two unit Gaussians at ±CENTRE, between which a linear rule is the best of all."""
    y = rng.choice([-1, 1], n)
    return y[:, None] * CENTRE + rng.normal(size=(n, len(CENTRE))), y


rng = np.random.default_rng(0)
X_new, y_new = draw(400_000, rng)
# As the best direction is scaled up, its probit risk falls to its error rate.
best = norm.cdf(-np.linalg.norm(CENTRE))

print(f"The least risk in the class is {best:.4f}.")
print(f"{'n':>7}{'λ':>7}{'λ ln n / n':>12}{'probit risk':>13}{'excess':>9}{'gibbs_bound':>13}")
for n in (30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000):
    lam = n ** (1 / 3)
    model = ProbitClassifier(prior="origin", lam=lam, kernel="linear", random_state=0)
    model.fit(*draw(n, rng))
    # The probit risk is the error rate of the randomised classifier.
    risk = np.mean(model.predict_gibbs(X_new, random_state=0) != y_new)
    print(
        f"{n:7}{lam:7.1f}{lam * np.log(n) / n:12.4f}{risk:13.4f}{risk - best:9.4f}"
        f"{model.certificate_.gibbs_bound:13.4f}"
    )
