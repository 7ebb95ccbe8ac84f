"""Draw a search, its bound and its margins into certificate.png. Needs matplotlib."""

from matplotlib import pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import PACBayesModelSelector, PriorSVC
from skpacbayes.plotting import BoundGridDisplay, BoundTermsDisplay, MarginDisplay

data = load_breast_cancer()
X, y = data.data, data.target_names[data.target]
search = PACBayesModelSelector(make_pipeline(StandardScaler(), PriorSVC(random_state=0))).fit(X, y)

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(17, 4.8), layout="constrained")
BoundGridDisplay.from_estimator(search, ax=left)
BoundTermsDisplay.from_estimator(search, X, y, ax=middle)
MarginDisplay.from_estimator(search, X, y, ax=right)
figure.savefig("certificate.png")
print("Wrote certificate.png")
