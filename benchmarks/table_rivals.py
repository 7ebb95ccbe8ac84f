"""What a practitioner trains on a raw table today: tuned LightGBM, or a logistic regression."""

from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

_GRID = [{"num_leaves": n, "feature_fraction": share} for n in (4, 31) for share in (0.4, 1.0)]
_MAX_ROUNDS, _PATIENCE = 1000, 20


class TunedLightGBM(ClassifierMixin, BaseEstimator):
    """Native categories; tree size, column share and rounds by three-fold cross-validation."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.classes_, y = np.unique(y, return_inverse=True)
        texts = X.select_dtypes(exclude="number")
        self.categories_ = {name: pd.Index(texts[name].dropna().unique()) for name in texts}
        k = len(self.classes_)
        task = {"objective": "binary"} if k == 2 else {"objective": "multiclass", "num_class": k}
        shared = {"learning_rate": 0.1, "num_threads": 1, "verbose": -1, "seed": self.random_state}
        data = lightgbm.Dataset(self._coded(X), y, free_raw_data=False)
        folds = list(KFold(3, shuffle=True, random_state=self.random_state).split(X))
        trials = []
        for setting in _GRID:
            params = task | shared | setting
            stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
            found = lightgbm.cv(params, data, _MAX_ROUNDS, folds, callbacks=[stop])
            losses = next(values for name, values in found.items() if name.endswith("-mean"))
            trials.append((min(losses), int(np.argmin(losses)) + 1, params))
        _, self.rounds_, self.params_ = min(trials, key=lambda trial: trial[0])
        self.booster_ = lightgbm.train(self.params_, data, self.rounds_)
        return self

    def predict(self, X: pd.DataFrame) -> Any:
        p = self.booster_.predict(self._coded(X), num_threads=1)
        return self.classes_[p.argmax(axis=1) if p.ndim == 2 else (p > 0.5).astype(int)]

    def codes(self, X: pd.DataFrame) -> pd.DataFrame:
        """Encode categories as whole numbers, from which LightGBM predicts soonest."""
        found = {name: known.get_indexer(X[name]) for name, known in self.categories_.items()}
        return X.assign(**found)

    def on_codes(self, X: pd.DataFrame, y: Any) -> lightgbm.LGBMClassifier:
        """Train the tuned settings again, for frames of `codes`."""
        rival = lightgbm.LGBMClassifier(
            n_estimators=self.rounds_,
            num_leaves=self.params_["num_leaves"],
            colsample_bytree=self.params_["feature_fraction"],
            n_jobs=1,
            verbose=-1,
        )
        return rival.fit(self.codes(X), y, categorical_feature=list(self.categories_))

    def _coded(self, X: pd.DataFrame) -> pd.DataFrame:
        coded = X.copy()
        for name, known in self.categories_.items():
            coded[name] = pd.Categorical.from_codes(known.get_indexer(X[name]), known)
        return coded


def tuned_logistic(random_state: int) -> Any:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    folds = KFold(3, shuffle=True, random_state=random_state)
    search = GridSearchCV(LogisticRegression(max_iter=300), {"C": [0.01, 0.1, 1, 10]}, cv=folds)
    return make_pipeline(columns, search)
