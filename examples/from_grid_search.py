"""Port a script with a scaler, SVC and GridSearchCV: first the class's name, then the search."""

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skpacbayes import PACBayesModelSelector, PriorSVC
from skpacbayes.datasets import make_waveform

X, y = make_waveform(1500, binary=True, random_state=0)
X_new, y_new = make_waveform(10_000, binary=True, random_state=1)
grid = {"svm__C": [0.1, 1, 10], "svm__gamma": [0.003, 0.01, 0.03]}

# Before: best_score_ is the best of nine estimates, and guarantees nothing.
before = GridSearchCV(Pipeline([("scale", StandardScaler()), ("svm", SVC())]), grid).fit(X, y)
print(f"SVC: estimated {before.best_score_:.3f}, on new rows {before.score(X_new, y_new):.3f}")

# With another name, the winner holds a certificate that allows for the nine candidates.
model = Pipeline([("scale", StandardScaler()), ("svm", PriorSVC(random_state=0))])
renamed = GridSearchCV(model, grid).fit(X, y)
floor = 1 - renamed.best_estimator_[-1].certificate_.risk_bound
print(f"PriorSVC: at least {floor:.3f}, on new rows {renamed.score(X_new, y_new):.3f}")

# The selector is far faster, and its best_score_ is the guarantee.
after = PACBayesModelSelector(model, grid).fit(X, y)
print(
    f"The selector: at least {after.best_score_:.3f}, on new rows {after.score(X_new, y_new):.3f}"
)

print("\nChoose the route beforehand, or halve delta in both if you will keep the lesser bound.")
