"""Write fixtures: PYTHONPATH=tests python tests/stored/write.py FOLDER [MODEL ...]

It refuses a folder that exists. Old fixtures stand for users' files, and are never rewritten. To
add some to a released format, put that release's checkout on the path, and name a new folder.
"""

import json
import pickle
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import skops.io
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.decomposition import PCA, KernelPCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler
from third_party import ShiftedMeans

import skpacbayes as pb
from skpacbayes import pipeline
from skpacbayes.nn import PACBayesNetClassifier
from skpacbayes.risks import MAE, RMSE, BalancedError, Cost, Error, Loss, Precision, Recall, Within
from skpacbayes.structured import Chain, Multilabel, StructuredProbit


def draw(seed):
    random = np.random.default_rng(seed)
    codes = random.integers(3, size=240)
    X = (random.normal(size=(240, 2)) + 3 * np.eye(3, 2)[codes]).round(2)
    return X, np.array(["ash", "elm", "oak"])[codes]


def raw_table():
    """Write numbers, dates, and few and many categories as text, with a rule for each member."""
    random = np.random.default_rng(7)
    a, b, c = random.normal(size=(3, 300)).round(1)
    days, kind, town = (random.integers(n, size=300) for n in (400, 3, 35))
    dates = [f"{day:%d/%m/%Y}" for day in (np.datetime64("2024-01-01") + days).tolist()]
    texts = np.array(["air", "rail", "?"])[kind], [f"town {i}" for i in town]
    late = a * b + 2 * c + (kind == 1) + 2 * (days > 300) + random.normal(size=300) / 2 > 1
    return np.column_stack([a, b, np.where(c > 2, "?", c.astype(str)), dates, *texts]), late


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
    "HoldoutClassifier-risks": pb.HoldoutClassifier(
        LogisticRegression(),
        risk={"loss": Loss(np.not_equal), "error": Error(), "balanced": BalancedError()},
        **seeded,
    ),
    "PACBayesModelSelector-centred-kernel": pb.PACBayesModelSelector(
        make_pipeline(KernelCenterer(), pb.PriorSVC(kernel="precomputed", **seeded)),
        {"priorsvc__C": [0.1, 10.0]},
    ),
    "PACBayesModelSelector-kernel-pca": pb.PACBayesModelSelector(
        make_pipeline(KernelPCA(2, kernel="precomputed"), pb.PriorSVC(**seeded)), {}
    ),
    "PACBayesModelSelector-screened": pb.PACBayesModelSelector(
        pb.CompressionSVC(**seeded), {"C": [0.1, 10.0]}
    ),
    "PriorSVC-streamed": pb.PriorSVC(kernel="linear", cache_size=0.01, **seeded),
    "ShiftedMeans": ShiftedMeans(**seeded),
    "Pipeline": pipeline.make_pipeline(PCA(), pb.PriorSVC(gamma="scale", **seeded)),
    "PriorSVC-scaled": make_pipeline(StandardScaler(), pb.PriorSVC(**seeded)),
    "TabularClassifier": pb.TabularClassifier(**seeded),
    "HoldoutRegressor": pb.HoldoutRegressor(
        make_pipeline(StandardScaler(), Ridge()),
        coverage=0.8,
        risk={"mae": MAE(5), "rmse": RMSE(5), "near": Within(1)},
        **seeded,
    ),
}
# For the models that do not take X and y.
DATA = {
    "StructuredProbit": (X.reshape(-1, 3, 2), y.reshape(-1, 3)),
    "StructuredProbit-origin": (X, (y[:, None] == trees).astype(int)),
    "PACBayesSVC-centred": (X + 100, y),
    "PACBayesModelSelector-centred-kernel": ((X @ X.T)[:80, :80].round(4), y[:80]),
    "PACBayesModelSelector-kernel-pca": ((X @ X.T)[:80, :80].round(4), y[:80]),
    "TabularClassifier": raw_table(),
    "HoldoutRegressor": (X, (X[:, 0] + np.exp(X[:, 1] / 2) * other[0][:, 0] / 2).round(2)),
    "PriorSVC-streamed": (np.vstack([X, other[0]]), np.append(y, other[1])),
}
FIT_PARAMS = {
    "PriorSVC-groups": {"groups": (np.arange(len(y)) // 2).tolist()},
    "HoldoutClassifier-subgroups": {"subgroups": ["north", "south"] * (len(y) // 2)},
}


def on_disk(rows):
    """Put rows in a memory map, which a fit streams over."""
    with TemporaryFile() as file:
        mapped = np.memmap(file, float, "w+", shape=rows.shape)
    mapped[:] = rows
    return mapped


def values():
    """Make what users store besides sound models."""
    trained = LogisticRegression().fit(*other)
    certificate = pb.certify(trained, X, y, risk=risks, subgroups=X[:, 0] > 1)
    leaky = make_pipeline(PCA(), pb.PriorSVC(risk={"cost": cost, "found": Recall("ash")}, **seeded))
    selector = pb.PACBayesModelSelector(pb.PriorSVC(**seeded), {"C": [0.1, 10.0]})
    answers, weaker = trained.predict(X), trained.predict(X * [1, 0])
    days = np.datetime64("2025-01-01") + np.arange(len(y))
    return {
        "answers": answers,
        "weaker": weaker,
        "days": days,
        "of_answers": pb.certify_predictions(y, answers, risk=risks),
        "of_baseline": pb.certify_predictions(y, answers, baseline=weaker),
        "of_period": pb.certify_predictions(y, answers, time=days),
        "certificate": certificate,
        "claim": certificate.claims["found"],
        "transferred": pb.transfer_certificate(
            pb.PriorSVC(**seeded).fit(X, y), trained, draw(2)[0]
        ),
        "risks": [Error(), BalancedError(), Loss(np.not_equal), *risks.values()],
        "problem_loss": StructuredProbit(Chain()).risk,
        "warning": pb.CertificateWarning("stored"),
        "breached": leaky.fit(X, y)[-1],
        "breached_selector": make_pipeline(PCA(), selector).fit(X, y)[-1],
        "searched": GridSearchCV(pb.PriorSVC(**seeded), {"C": [1, 2]}).fit(X, y).best_estimator_,
    }


if __name__ == "__main__":
    folder, names = Path(sys.argv[1]), sys.argv[2:] or list(MODELS)
    folder.mkdir()
    expected = {}
    for name in names:
        params, (rows, labels) = FIT_PARAMS.get(name, {}), DATA.get(name, (X, y))
        model = MODELS[name].fit(on_disk(rows) if "streamed" in name else rows, labels, **params)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=5))
        certified = model.certified_estimator_ if "refit" in name else model
        certified = model[-1] if "scaled" in name else certified
        expected[name] = {
            "fit_params": params,
            "certificate": certified.certificate_.to_dict(),
            "labels": np.array(model.predict(rows)).tolist(),
        }
        if hasattr(model, "decision_function"):
            expected[name]["scores"] = model.decision_function(rows[:5]).tolist()
        if hasattr(model, "predict_interval"):
            expected[name]["intervals"] = model.predict_interval(rows[:5]).tolist()
        if name in DATA:
            expected[name] |= {"X": rows.tolist(), "y": labels.tolist()}
    for name in {"PriorSVC", "CompressionSVC-learned", "HoldoutClassifier-risks"} & set(names):
        skops.io.dump(MODELS[name], folder / f"{name}.skops", compression=8)
    with warnings.catch_warnings(action="ignore", category=pb.CertificateWarning):
        (folder / "values.pkl").write_bytes(pickle.dumps(values(), protocol=5))
    record = {"X": X.tolist(), "y": y.tolist(), "models": expected}
    (folder / "record.json").write_text(json.dumps(record), encoding="utf-8")
