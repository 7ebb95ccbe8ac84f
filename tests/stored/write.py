"""Write fixtures for a new stored format: python tests/stored/write.py tests/stored/v2

It refuses a folder that exists. Old fixtures stand for users' files, and are never rewritten.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import skops.io
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skpacbayes as pb
from skpacbayes.nn import PACBayesNetClassifier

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
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    random = np.random.default_rng(0)
    codes = random.integers(3, size=120)
    X = (random.normal(size=(120, 2)) + 3 * np.eye(3, 2)[codes]).round(2)
    y = np.array(["ash", "elm", "oak"])[codes]
    expected = {}
    for name, model in MODELS.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model.fit(X, y), protocol=5))
        expected[name] = {
            "certificate": model.certificate_.to_dict(),
            "scores": model.decision_function(X[:5]).tolist(),
        }
    skops.io.dump(MODELS["PriorSVC"], folder / "PriorSVC.skops", compression=8)
    record = {"X": X.tolist(), "y": y.tolist(), "models": expected}
    (folder / "record.json").write_text(json.dumps(record), encoding="utf-8")
