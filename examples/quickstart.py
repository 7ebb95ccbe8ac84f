"""Choose C and σ by the bound, and get a guaranteed error rate."""

from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import PACBayesModelSelector, PriorSVC, verify_certificate

data = load_breast_cancer()
X, y = data.data, data.target_names[data.target]

search = PACBayesModelSelector(make_pipeline(StandardScaler(), PriorSVC(random_state=0)))
search.fit(X, y)

print(f"Breast cancer data: {len(y)} rows, with no test set.")
print(f"Chosen from {len(search.results_['params'])} candidates: {search.best_params_}\n")
print(search.certificate_)
print("\nRecomputed from the weights and the data:", verify_certificate(search, X, y))
