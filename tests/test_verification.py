"""The certificate's printed and stored forms, and its verification."""

import copy
import json
import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError, replace
from functools import cache
from html.parser import HTMLParser

import joblib
import numpy as np
import pytest
import skops.io
from samples import ALL, ESTIMATORS, KERNEL, blobs, certified, each, make, parabola
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import Certificate, PACBayesModelSelector, verify_certificate
from skpacbayes._kernel_machines._space import Space
from skpacbayes._reporting._codes import ASSUMED

X, y = parabola(120)
MODELS = {
    **{name: make(name) for name in ALL},
    "linear": make("prior", kernel="linear"),
    "balanced": make("probit", risk="balanced"),
    **{
        f"piped_{name}": PACBayesModelSelector(make_pipeline(StandardScaler(), make(name)), {})
        for name in ("origin", "prior", "compression", "holdout")
    },
}


@cache
def _fitted(name):
    return MODELS[name].fit(X, y)


def fitted(name):
    return copy.deepcopy(_fitted(name))


def altered(**changes):
    return replace(_fitted("prior").certificate_, **changes)


@each(MODELS)
def test_the_report_opens_with_one_sentence_and_lists_its_conditions(name):
    certificate = fitted(name).certificate_
    text, html = str(certificate), certificate.to_html()
    assert text.startswith("With probability at least 95%, this classifier's ")
    assert certificate._repr_html_() == html
    assert set(certificate.assumptions) <= set(ASSUMED)
    for phrase in ("earlier step", "guided no setting", "several seeds", "Guessing"):
        assert phrase in text
        assert phrase in html
    assert ("uninformative" in text) == (certificate.risk_bound >= certificate.majority_error)


@pytest.mark.parametrize(
    ("bound", "percent", "plain"),
    [(0.123401, "12.35%", "0.1235"), (0.1, "10.00%", "0.1"), (1.00001e-5, "0.01%", "0.00001001")],
)
def test_printing_rounds_up(bound, percent, plain):
    certificate = altered(risk_bound=bound, gibbs_bound=bound, class_bounds={0: bound, 1: bound})
    for form in (" ".join(str(certificate).split()), certificate.to_html()):
        assert form.count(f"at most {percent}") == 3
        assert form.count(f"{plain} (predict") == 2
    assert f"risk_bound={plain}," in repr(certificate)


@pytest.mark.parametrize(("delta", "text"), [(0.0004, "99.96%"), (0.5, "50%"), (1e-300, "99.99")])
def test_the_confidence_never_rounds_up(delta, text):
    assert str(altered(delta=delta)).startswith(f"With probability at least {text}")


def test_a_class_named_like_a_tag_stays_text():
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed(make("prior").fit(X, np.where(y, "<script>", "a&b")).certificate_.to_html())
    assert "script" not in tags
    assert {"<script>", "a&b"} <= set(texts)


def test_a_certificate_is_frozen():
    certificate = altered()
    with pytest.raises(FrozenInstanceError):
        certificate.risk_bound = 0
    for table in (certificate.terms, certificate.terms["risk_bound"], certificate.class_bounds):
        with pytest.raises(TypeError):
            table[0] = 0


def through_json(certificate):
    return Certificate.from_dict(json.loads(json.dumps(certificate.to_dict(), allow_nan=False)))


@each(MODELS)
def test_the_dictionary_survives_json(name):
    certificate = fitted(name).certificate_
    assert through_json(certificate) == certificate
    assert hash(through_json(certificate)) == hash(certificate)


@pytest.mark.parametrize(
    "labels", [y > 0, y.astype("f4"), y.astype("u1"), y.astype(str), y.astype("datetime64[D]")]
)
def test_labels_and_numpy_parameters_survive_json(labels):
    model = make("prior", delta=np.float32(0.05), C=np.int64(2)).fit(X, labels)
    assert through_json(model.certificate_) == model.certificate_
    assert verify_certificate(model, X, labels)


def test_from_dict_refuses_what_it_cannot_read():
    record = altered().to_dict()
    assert record["schema_version"] == 4
    for spoilt, cause in [
        ({**record, "schema_version": 5}, "schema_version 5"),
        ({**record, "extra": 1}, "extra"),
        ({k: v for k, v in record.items() if k != "delta"}, "delta"),
        (json.dumps(record), "takes a dict"),
    ]:
        with pytest.raises(ValueError, match=cause):
            Certificate.from_dict(spoilt)


def refused(cause=""):
    return pytest.raises(ValueError, match=f"does not verify: .*{cause}")


@each(MODELS)
def test_verification_needs_no_training(name, monkeypatch):
    model = fitted(name)
    monkeypatch.delattr(Space, "problem")
    assert verify_certificate(model, X, y)
    assert verify_certificate(model, np.asfortranarray(X).tolist(), y.tolist())
    assert verify_certificate(getattr(model, "best_estimator_", model), X, y)


@each(MODELS)
def test_changed_data_is_noticed(name):
    model = fitted(name)
    for row in (model.prior_mask_.argmax(), model.prior_mask_.argmin()):
        moved, flipped = X.copy(), y.copy()
        moved[row, 0], flipped[row] = np.nextafter(X[row, 0], 9), 1 - y[row]
        for data in [(moved, y), (X, flipped)]:
            with refused("data or its split"):
                verify_certificate(model, *data)
    for data in [(X[::-1], y[::-1]), (X[1:], y[1:]), (X, y + 1)]:
        with refused():
            verify_certificate(model, *data)
    certified(model).prior_mask_[0] ^= True
    with refused("split"):
        verify_certificate(model, X, y)


@each([name for name in MODELS if "holdout" not in name])
def test_changed_weights_are_noticed(name):
    for attribute in ("dual_coef_", "intercept_", "support_vectors_", "sigma_", "coef_"):
        model = fitted(name)
        if (value := getattr(certified(model), attribute, None)) is not None:
            setattr(certified(model), attribute, value + 1e-9)
            with refused("weights"):
                verify_certificate(model, X, y)


@each(["holdout", "piped_holdout"])
def test_a_holdouts_changed_estimator_is_noticed(name):
    model = fitted(name)
    certified(model).estimator_.fit(X, np.roll(y, 1))
    with refused("refitted or replaced"):
        verify_certificate(model, X, y)
    certified(model)._watch_ = None  # as if it had been changed inside a file
    with refused("weights"):
        verify_certificate(model, X, y)


@pytest.mark.parametrize(
    ("name", "shift"), [("origin", 1e-3), ("prior", 1e-3), ("compression", 1e-3), ("holdout", 1)]
)
def test_a_changed_pipeline_step_is_noticed(name, shift):
    model = fitted(f"piped_{name}")
    model.best_estimator_[0].mean_ += shift
    with refused():
        verify_certificate(model, X, y)


def forgeries(certificate):
    for field in ("risk_bound", "gibbs_bound", "delta", "majority_error", "n_bound_rows"):
        if getattr(certificate, field):
            yield replace(certificate, **{field: getattr(certificate, field) * 0.999})
    yield replace(certificate, class_bounds={**certificate.class_bounds, 1: 0.001})
    yield replace(certificate, n_priors=certificate.n_priors + 1)
    yield replace(certificate, assumptions=certificate.assumptions[1:])
    yield replace(certificate, method="hoeffding")
    yield replace(certificate, terms={})
    section, row = next(iter(certificate.terms.items()))
    for term, value in row.items():
        yield replace(certificate, terms={**certificate.terms, section: {**row, term: value - 0.1}})


@each(MODELS)
def test_changed_terms_are_noticed(name):
    model = fitted(name)
    for forged in forgeries(model.certificate_):
        model._certificate_ = certified(model).certificate_ = forged
        with refused():
            verify_certificate(model, X, y)


def test_a_selector_and_its_winner_must_hold_one_certificate():
    model = fitted("selector")
    model.best_estimator_.certificate_ = replace(model.certificate_, risk_bound=0.0)
    with refused("refitted or replaced"):
        verify_certificate(model, X, y)


@each([name for name in ALL if name != "compression"])
def test_changed_groups_are_noticed(name):
    groups = np.arange(120) // 3
    model = make(name).fit(X, y, groups=groups)
    assert verify_certificate(model, X, y, groups=groups)
    for other in (None, np.arange(120), np.arange(120) // 4):
        with refused():
            verify_certificate(model, X, y, groups=other)


@each(ESTIMATORS)
def test_weighted_sparse_fits_of_three_classes_verify(name):
    A, labels = blobs(90, shares=(0.4, 0.3, 0.3))
    model = make(name).fit(sparse.csr_array(A), labels, 1 + labels)
    assert verify_certificate(model, sparse.coo_matrix(A), labels)


@each(["prior", "holdout", "selector", "piped_prior"])
def test_an_ordinary_pipeline_of_frozen_steps_verifies(name):
    model = make_pipeline(
        FrozenEstimator(StandardScaler().fit(parabola(seed=1)[0])), fitted(name)
    ).fit(X, y)
    assert verify_certificate(model, X, y)
    with refused("data"):
        verify_certificate(model, X + 1, y)


def test_verification_needs_a_fitted_certified_model():
    with pytest.raises(NotFittedError):
        verify_certificate(make("prior"), X, y)
    with pytest.raises(ValueError, match="estimator of skpacbayes"):
        verify_certificate(StandardScaler().fit(X), X, y)


@each(KERNEL)
def test_parameters_set_after_the_fit_do_not_change_the_certified_model(name):
    model = fitted(name).set_params(kernel="poly", sigma=9.0, fit_intercept=True)
    np.testing.assert_array_equal(model.decision_function(X), _fitted(name).decision_function(X))


RELOAD = """
import json, pickle, sys
from pathlib import Path
import joblib, skops.io
from skpacbayes import verify_certificate

folder = Path(sys.argv[1])
trusted = skops.io.get_untrusted_types(file=folder / "skops")
for X, y, models in (
    pickle.loads((folder / "pickle").read_bytes()),
    joblib.load(folder / "joblib", mmap_mode="r"),
    skops.io.load(folder / "skops", trusted=trusted),
):
    print(json.dumps([
        [verify_certificate(m, X, y), m.certificate_.to_dict(), m.predict(X).tolist()]
        for m in models
    ]))
"""


def test_models_reload_in_a_new_process(tmp_path):
    models = [_fitted(name) for name in MODELS]
    (tmp_path / "pickle").write_bytes(pickle.dumps((X, y, models)))
    joblib.dump((X, y, models), tmp_path / "joblib")
    skops.io.dump((X, y, models), tmp_path / "skops")
    run = subprocess.run([sys.executable, "-c", RELOAD, tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    expected = [[True, m.certificate_.to_dict(), m.predict(X).tolist()] for m in models]
    assert [json.loads(line) for line in run.stdout.splitlines()] == [expected] * 3
