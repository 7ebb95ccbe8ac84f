"""Write fixtures for a new stored format: python tests/stored/write.py tests/stored/v2

It refuses a folder that exists. Old fixtures stand for users' files, and are never rewritten.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import skops.io
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skpacbayes as pb
from skpacbayes.nn import PACBayesNetClassifier
from skpacbayes.risks import Cost, Precision, Recall
from skpacbayes.structured import Chain, Multilabel, StructuredProbit


def draw(seed):
    random = np.random.default_rng(seed)
    codes = random.integers(3, size=240)
    X = (random.normal(size=(240, 2)) + 3 * np.eye(3, 2)[codes]).round(2)
    return X, np.array(["ash", "elm", "oak"])[codes]


X, y = draw(0)
other = draw(1)
trees = np.unique(y).tolist()
cost = Cost({(a, b): 5 if a == "ash" else 1 for a in trees for b in trees if a != b})
risks = {"cost": cost, "found": Recall("ash"), "right": Precision("elm")}
seeded = {"random_state": 0}
MODELS = {
    "PACBayesSVC": pb.PACBayesSVC(**seeded),
    "PACBayesSVC-linear": pb.PACBayesSVC(kernel="linear", prior="learned", **seeded),
    "PriorSVC": pb.PriorSVC(posterior_C="tied", eta=1, risk="balanced", **seeded),
    "PriorSVC-landmarks": pb.PriorSVC(n_components=10, **seeded),
    "EtaPriorSVC": pb.EtaPriorSVC(posterior_C=0.3, **seeded),
    "ProbitClassifier": pb.ProbitClassifier(**seeded),
    "CompressionSVC": pb.CompressionSVC(**seeded),
    "ParzenClassifier": pb.ParzenClassifier(**seeded),
    "HoldoutClassifier": pb.HoldoutClassifier(LogisticRegression(), **seeded),
    "PACBayesModelSelector": pb.PACBayesModelSelector(
        make_pipeline(StandardScaler(), pb.PriorSVC(**seeded)), {"priorsvc__C": [0.1, 10.0]}
    ),
    "PACBayesNetClassifier": PACBayesNetClassifier(
        hidden_layer_sizes=(6,), prior_learning_rate=0.05, n_draws=500, **seeded
    ),
    "PriorSVC-exponential": pb.PriorSVC(kernel="exponential", risk=cost, **seeded),
    "PriorSVC-groups": pb.PriorSVC(**seeded),
    "PriorSVC-given": pb.PriorSVC(prior_model=pb.PriorSVC(**seeded).fit(*other), **seeded),
    "CompressionSVC-learned": pb.CompressionSVC(kernel="learned", **seeded),
    "CompressionSVC-unpicked": pb.CompressionSVC(max_picks=0, **seeded),
    "HoldoutClassifier-subgroups": pb.HoldoutClassifier(LogisticRegression(), risk=risks, **seeded),
    "HoldoutClassifier-frozen": pb.HoldoutClassifier(
        FrozenEstimator(LogisticRegression().fit(*other)), **seeded
    ),
    "ThresholdClassifier": pb.ThresholdClassifier(
        LogisticRegression(), Recall("ash"), 0.8, **seeded
    ),
    "ThresholdClassifier-abstain": pb.ThresholdClassifier(
        LogisticRegression(), "error", 0.2, abstain="unsure", **seeded
    ),
    "PACBayesModelSelector-list": pb.PACBayesModelSelector(
        [pb.PriorSVC(**seeded), pb.ParzenClassifier(**seeded)], certify_all=True
    ),
    "PACBayesModelSelector-refit": pb.PACBayesModelSelector(
        pb.PriorSVC(**seeded), {"C": [0.1, 10.0]}, refit=True
    ),
    "PACBayesModelSelector-sampler": pb.PACBayesModelSelector(
        make_sampling_pipeline(RandomOverSampler(**seeded), pb.PriorSVC(**seeded)), {}
    ),
    "StructuredProbit": StructuredProbit(Chain(), epochs=2, n_draws=500, **seeded),
    "StructuredProbit-origin": StructuredProbit(
        Multilabel(), prior="origin", epochs=2, n_draws=500, **seeded
    ),
    "PACBayesSVC-centred": pb.PACBayesSVC(kernel="poly"),
}
# For the models that do not take X and y.
DATA = {
    "StructuredProbit": (X.reshape(-1, 3, 2), y.reshape(-1, 3)),
    "StructuredProbit-origin": (X, (y[:, None] == trees).astype(int)),
    "PACBayesSVC-centred": (X + 100, y),
}
FIT_PARAMS = {
    "PriorSVC-groups": {"groups": (np.arange(len(y)) // 2).tolist()},
    "HoldoutClassifier-subgroups": {"subgroups": ["north", "south"] * (len(y) // 2)},
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    expected = {}
    for name, model in MODELS.items():
        params, (rows, labels) = FIT_PARAMS.get(name, {}), DATA.get(name, (X, y))
        model.fit(rows, labels, **params)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=5))
        certified = model.certified_estimator_ if "refit" in name else model
        expected[name] = {
            "fit_params": params,
            "certificate": certified.certificate_.to_dict(),
            "labels": np.array(model.predict(rows)).tolist(),
        }
        if hasattr(model, "decision_function"):
            expected[name]["scores"] = model.decision_function(rows[:5]).tolist()
        if name in DATA:
            expected[name] |= {"X": rows.tolist(), "y": labels.tolist()}
    for name in ("PriorSVC", "CompressionSVC-learned"):
        skops.io.dump(MODELS[name], folder / f"{name}.skops", compression=8)
    record = {"X": X.tolist(), "y": y.tolist(), "models": expected}
    (folder / "record.json").write_text(json.dumps(record), encoding="utf-8")
