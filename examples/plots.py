"""Draw a search, its bound, its margins and its claims into certificate.png. Needs matplotlib."""

import numpy as np
from matplotlib import pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import PACBayesModelSelector, PriorSVC
from skpacbayes.plotting import BoundGridDisplay, BoundTermsDisplay, ClaimsDisplay, MarginDisplay
from skpacbayes.risks import Recall

data = load_breast_cancer()
X, y = data.data, data.target_names[data.target]
texture = np.where(X[:, 1] > 20, "coarse", "fine")
svm = PriorSVC(risk={"error": "error", "recall": Recall("malignant")}, random_state=0)
search = PACBayesModelSelector(make_pipeline(StandardScaler(), svm)).fit(X, y, subgroups=texture)

figure = plt.figure(figsize=(6.6, 5.6), layout="constrained")
axes = [panel.subplots() for panel in figure.subfigures(2, 2).flat]
BoundGridDisplay.from_estimator(search, ax=axes[0])
BoundTermsDisplay.from_estimator(search, X, y, subgroups=texture, ax=axes[1])
MarginDisplay.from_estimator(search, X, y, subgroups=texture, ax=axes[2])
ClaimsDisplay.from_certificate(search.certificate_, ax=axes[3])
figure.savefig("certificate.png", dpi=200)
print("Wrote certificate.png")
