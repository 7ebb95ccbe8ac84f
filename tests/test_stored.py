"""What users stored with any release must open whole."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn
import skops.io
from sklearn.base import BaseEstimator, clone

import skpacbayes
from skpacbayes import Certificate, verify_certificate
from skpacbayes.risks import BalancedError, Error, Loss, Precision, Recall

STORED = Path(__file__).parent / "stored"
FILES = sorted([*STORED.glob("v*/*.pickle"), *STORED.glob("v*/*.skops")])

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def load(path):
    if path.suffix == ".skops":
        return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
    return pickle.loads(path.read_bytes())


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_model_predicts_and_verifies(path):
    if "Net" in path.stem:
        pytest.importorskip("torch")
    wraps = any(
        w in path.stem for w in ("Holdout", "Threshold", "Tabular", "sampler", "kernel-pca")
    )
    if wraps and not sklearn.__version__.startswith("1.9."):
        pytest.skip("It holds a model of scikit-learn 1.9, which other versions need not read.")
    record = json.loads((path.parent / "record.json").read_text(encoding="utf-8"))
    expected = record["models"][path.stem]
    X, y = (np.array(expected.get(name, record[name])) for name in "Xy")
    model, certificate = load(path), Certificate.from_dict(expected["certificate"])
    certified = model.certified_estimator_ if "refit" in path.stem else model
    assert (model[-1] if "scaled" in path.stem else certified).certificate_ == certificate
    assert certificate.risk_bound == expected["certificate"]["risk_bound"]
    assert str(certificate).startswith("With probability")
    if "scores" in expected:
        # Format 2 recorded the scores from before the threshold.
        scorer = model.estimator_ if path.match("v2/Threshold*") else model
        np.testing.assert_allclose(scorer.decision_function(X[:5]), expected["scores"], atol=1e-9)
    if "intervals" in expected:
        np.testing.assert_allclose(model.predict_interval(X[:5]), expected["intervals"], atol=1e-9)
        np.testing.assert_allclose(model.predict(X), expected["labels"], atol=1e-9)
    elif "labels" in expected:  # format 1's record has none
        assert np.array(model.predict(X)).tolist() == expected["labels"]
    assert verify_certificate(certified, X, y, **expected.get("fit_params", {}))
    assert type(clone(model)) is type(model)  # every parameter of today's class has a value


def test_every_public_estimator_has_a_fixture():
    public = (getattr(skpacbayes, name) for name in skpacbayes.__all__)
    names = {c.__name__ for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)}
    assert names | {"PACBayesNetClassifier", "StructuredProbit", "Pipeline"} <= {
        path.stem for path in FILES
    }


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("v*/values.pkl")), ids=lambda path: path.parent.name
)
def test_stored_certificates_claims_and_risks_open_whole(path):
    values = load(path)
    certificate = values["certificate"]
    assert list(certificate.claims) == ["cost", "found", "right"]
    assert certificate.claims["found"] == values["claim"]
    assert set(values["claim"].subgroups) == {False, True}
    assert values["transferred"].method == "transfer"
    assert values["risks"][:3] == [Error(), BalancedError(), Loss(np.not_equal)]
    assert values["risks"][4:] == [Recall("ash"), Precision("elm")]
    assert values["risks"][3].costs["ash", "elm"] == 5
    assert values["problem_loss"].high == 1


def test_stored_certificates_of_answers_verify():
    values = load(STORED / "v4" / "values.pkl")
    y = json.loads((STORED / "v4" / "record.json").read_text(encoding="utf-8"))["y"]
    further = {
        "of_answers": {},
        "of_baseline": {"baseline": values["weaker"]},
        "of_period": {"time": values["days"]},
    }
    for name, params in further.items():
        assert verify_certificate(values["answers"], None, y, certificate=values[name], **params)


@pytest.mark.parametrize("name", ["breached", "breached_selector"])
@pytest.mark.filterwarnings("ignore:This is not a guarantee")
def test_a_stored_breach_makes_every_bound_trivial_and_keeps_the_figure(name):
    model = load(STORED / "v2-more" / "values.pkl")[name]
    certificate = model.certificate_
    assert certificate.breaches == ("no_earlier_fit",)
    high = 5 if name == "breached" else 1  # the greatest cost, or error
    assert certificate.risk_bound == certificate.gibbs_bound == high
    assert certificate.terms["risk_bound"]["bound"] < 0.5
    if name == "breached":
        assert certificate.claims["found"].bound == 0
    else:
        assert set(model.results_["risk_bound"]) == {1}
        assert model.best_score_ == 0
