"""Kernels, classes, weights, groups and limits, for every estimator."""

import numpy as np
import pytest
from samples import ALL, KERNEL, SOLVED, blobs, each, figures, make, parabola
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skpacbayes import PACBayesModelSelector, verify_certificate
from skpacbayes._kernel_machines._mixin import MAX_COMPONENTS
from skpacbayes._kernel_machines._space import SpaceSettings

X, y = parabola(100)
QUERY = parabola(100, seed=1)[0]
THREE = blobs(100, shares=(0.4, 0.3, 0.3))
GROUPS = np.arange(100) // 4
GROUPED = [name for name in ALL if name != "compression"]
FORMULAS = {
    "rbf": lambda A, B: np.exp(-cdist(A, B, "sqeuclidean") / 2 / 1.5**2),
    "laplacian": lambda A, B: np.exp(-cdist(A, B, "cityblock") / 1.5),
    "poly": lambda A, B: (A @ B.T / 2 / 1.5**2 + 1) ** 3,
    "linear": lambda A, B: A @ B.T,
}


@each(KERNEL)
def test_three_linear_classes_give_one_model_from_dense_and_sparse_rows(name):
    exact = {} if name == "parzen" else {"tol": 1e-8, "max_iter": 100_000}
    dense, thin = (
        make(name, kernel="linear", **exact).fit(form(THREE[0]), THREE[1])
        for form in (np.asarray, sparse.csc_matrix)
    )
    assert figures(thin) == pytest.approx(figures(dense), rel=0.02)
    assert np.mean(thin.predict(QUERY) == dense.predict(QUERY)) >= 0.98


@pytest.mark.parametrize("kernel", FORMULAS)
@each(KERNEL)
def test_a_kernel_gives_one_model_in_every_form(name, kernel):
    A, labels = THREE if kernel == "rbf" else (X, y)
    formula = FORMULAS[kernel]
    exact = {} if name == "parzen" else {"tol": 1e-8, "max_iter": 100_000}
    settings = {"sigma": 1.5, "fit_intercept": True, **exact}
    named = make(name, kernel=kernel, **settings).fit(A, labels)
    expansion = formula(QUERY, named.support_vectors_) @ named.dual_coef_.T + named.intercept_
    assert named.decision_function(QUERY) == pytest.approx(expansion.squeeze(), abs=1e-6)
    assert named.decision_function(sparse.csr_array(QUERY)) == pytest.approx(expansion.squeeze())
    for function, rows, query in [
        (kernel, sparse.csc_matrix(A), QUERY),
        (formula, A, QUERY),
        ("precomputed", formula(A, A), formula(QUERY, A)),
    ]:
        model = make(name, kernel=function, **settings).fit(rows, labels)
        assert figures(model) == pytest.approx(figures(named), rel=0.02)
        assert np.mean(model.predict(query) == named.predict(QUERY)) >= 0.98
        assert verify_certificate(model, rows, labels)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@each([name for name in SOLVED if name != "compression"])
def test_n_components_keeps_few_rows_and_an_exact_certificate(name, form):
    A, labels = blobs(300, shares=(0.4, 0.3, 0.3))
    model = make(name, n_components=12).fit(form(A), labels)
    assert len(model.support_) <= 12
    assert model.score(A, labels) > 0.85
    assert verify_certificate(model, form(A), labels)


@each(["origin", "prior", "eta"])
def test_auto_takes_the_dual_solver_and_cvxpy_agrees(name):
    params = {} if name == "origin" else {"posterior_C": "tied"}
    primal = make(name, solver="cvxpy", **params).fit(X[:60], y[:60])
    dual = make(name, tol=1e-8, **params).fit(X[:60], y[:60])
    assert (primal.solver_, dual.solver_) == ("cvxpy", "dual")
    assert figures(primal) == pytest.approx(figures(dual), rel=0.01)


@each(ALL)
def test_five_classes_get_one_joint_certificate(name):
    A, codes = blobs(500, shares=[0.2] * 5, radius=5)
    labels = np.array(list("edcba"))[codes]
    model = make(name, **({} if name == "holdout" else {"sigma_factor": 0.5})).fit(A, labels)
    scores = model.decision_function(A)
    np.testing.assert_array_equal(model.predict(A), model.classes_[scores.argmax(axis=1)])
    assert list(model.certificate_.class_bounds) == list("abcde")
    assert 1 - model.score(A, labels) < model.certificate_.risk_bound
    assert model.certificate_.informative


@pytest.mark.parametrize("side", [True, False], ids=["prior", "bound"])
@pytest.mark.parametrize("risk", ["error", "balanced"])
@each(ALL)
def test_a_class_on_one_side_of_the_split_only(name, risk, side):
    mask, labels = np.arange(100) % 2 == 0, y + 1
    labels[np.flatnonzero(mask == side)[:2]] = 0
    model = make(name, risk=risk).fit(X, labels, prior_mask=mask)
    assert model.decision_function(X).shape == (100, 3)
    assert model.certificate_.class_bounds[0] > 0.9
    assert verify_certificate(model, X, labels)


@each(ALL)
def test_balanced_risk_is_the_mean_of_the_class_bounds(name):
    A, labels = blobs(shares=(0.85, 0.15))
    certificate = make(name, risk="balanced").fit(A, labels).certificate_
    plain = make(name).fit(A, labels).certificate_
    assert certificate.risk_bound == pytest.approx(np.mean([*certificate.class_bounds.values()]))
    assert (certificate.majority_error, plain.majority_error) == (0.5, labels.mean())
    assert "known_classes" in certificate.assumptions


@each(SOLVED)
def test_class_weights_are_sample_weights_and_favour_their_class(name):
    A, labels = blobs(shares=(0.85, 0.15), radius=0.7)
    weighted = make(name, class_weight={1: 6}).fit(A, labels)
    by_row = make(name).fit(A, labels, np.where(labels, 6, 1))
    assert weighted.decision_function(A) == pytest.approx(by_row.decision_function(A))
    found = make(name).fit(A, labels).predict(A).sum()
    assert weighted.predict(A).sum() > found
    assert make(name, class_weight="balanced").fit(A, labels).predict(A).sum() > found


@pytest.mark.parametrize("routing", [False, True])
def test_a_holdout_hands_weights_to_the_end_of_its_pipeline(routing):
    weight = 1.0 + 5 * y
    with config_context(enable_metadata_routing=routing):
        scaler, final = StandardScaler(), LogisticRegression()
        if routing:
            scaler.set_fit_request(sample_weight=False)
            final.set_fit_request(sample_weight=True)
        model = make("holdout", estimator=make_pipeline(scaler, final)).fit(X, y, weight)
    mask = model.prior_mask_
    direct = LogisticRegression().fit(scaler.fit_transform(X[mask]), y[mask], weight[mask])
    assert model.estimator_[-1].coef_ == pytest.approx(direct.coef_)


def test_a_holdout_needs_rows_to_train_on():
    with pytest.raises(ValueError, match="two groups or more"):
        make("holdout").fit(X, y, groups=np.zeros(100))


def test_a_holdout_cuts_a_precomputed_kernel():
    linear = make("holdout", estimator=SVC(kernel="linear"))
    given = make("holdout", estimator=SVC(kernel="precomputed"))
    one = PACBayesModelSelector(linear, {"estimator__C": [0.01, 1]}).fit(X, y)
    other = PACBayesModelSelector(given, {"estimator__C": [0.01, 1]}).fit(X @ X.T, y)
    assert figures(one) == figures(other)
    np.testing.assert_array_equal(one.predict(QUERY), other.predict(QUERY @ X.T))


def test_parzen_predicts_the_nearest_class_mean():
    A, labels = THREE
    means = [A[labels == k].mean(axis=0) for k in range(3)]
    for k in (2, 3):
        model = make("parzen", kernel="linear").fit(A[labels < k], labels[labels < k])
        np.testing.assert_array_equal(model.predict(QUERY), cdist(QUERY, means[:k]).argmin(axis=1))


@each(ALL)
def test_only_a_wrapped_model_offers_probabilities(name):
    model = make(name, **({"estimator": LogisticRegression()} if name == "holdout" else {}))
    assert hasattr(model.fit(X, y), "predict_proba") == (name == "holdout")
    assert hasattr(model, "predict_gibbs") == (model.certificate_.gibbs_bound is not None)


@each(GROUPED)
def test_groups_are_split_and_counted_whole(name):
    model = make(name).fit(X, y, groups=[f"site {group}" for group in GROUPS])
    certificate, mask = model.certificate_, model.prior_mask_
    assert not set(GROUPS[mask]) & set(GROUPS[~mask])
    assert (certificate.unit, certificate.class_bounds) == ("groups", None)
    assert certificate.terms["risk_bound"]["n"] == certificate.n_bound_rows == (~mask).sum() / 4
    assert certificate.n_bound_rows + certificate.n_prior_rows == 25
    assert "iid_groups" in certificate.assumptions


@each([name for name in GROUPED if name != "holdout"])
def test_a_single_group_certifies_nothing(name):
    assert make(name).fit(X, y, groups=np.zeros(100)).certificate_.risk_bound > 0.9


@pytest.mark.parametrize("routing", [False, True])
@each(["origin", "prior", "holdout", "selector"])
def test_groups_and_masks_arrive_with_routing_on_and_off(name, routing):
    model = make_pipeline("passthrough", make(name))
    prefix = "" if routing else f"{model.steps[-1][0]}__"
    params = {f"{prefix}groups": GROUPS, f"{prefix}prior_mask": GROUPS % 3 == 0}
    with config_context(enable_metadata_routing=routing):
        folds = GroupKFold(2) if routing else KFold(2)
        runs = cross_validate(
            model, X, y, cv=folds, params=params, return_estimator=True, error_score="raise"
        )
        model.fit(X, y, **params)
    assert model[-1].certificate_.n_prior_rows == 9
    assert {"blind_mask", "no_derived_rows", "iid_groups"} <= {*model[-1].certificate_.assumptions}
    assert all(run[-1].certificate_.unit == "groups" for run in runs["estimator"])


def test_groups_are_refused_where_they_are_not_proved():
    for model in (make("compression"), PACBayesModelSelector(make("compression"))):
        with pytest.raises(ValueError, match="cannot take groups"):
            model.fit(X, y, groups=GROUPS)
    for name in GROUPED:
        with pytest.raises(ValueError, match="not proved for groups"):
            make(name, risk="balanced").fit(X, y, groups=GROUPS)
        with pytest.raises(ValueError, match="cuts a group"):
            make(name).fit(X, y, groups=GROUPS, prior_mask=np.arange(100) % 2 == 0)
        with pytest.raises(ValueError, match="groups"):
            make(name).fit(X, y, groups=np.where(y, np.nan, GROUPS))


@pytest.mark.filterwarnings("ignore:The prior rows have only one class")
@each(ALL)
def test_a_mask_that_follows_the_labels_is_a_breach(name):
    model = make(name).fit(X, y, prior_mask=y == 0)
    assert model.certificate_.breaches == ("blind_mask",)
    np.testing.assert_array_equal(model.prior_mask_, y == 0)


@each(KERNEL)
def test_a_refit_keeps_nothing_of_the_fit_before(name):
    model = make(name, kernel="linear").fit(*THREE).set_params(kernel="rbf").fit(X, y)
    assert not hasattr(model, "coef_")
    assert model.certificate_ == make(name).fit(X, y).certificate_


@pytest.fixture
def no_work(monkeypatch):
    def space(*arguments, **keywords):
        pytest.fail("Work began before the request was refused.")

    monkeypatch.setattr(SpaceSettings, "settle", space)


def test_requests_that_cannot_fit_are_refused_at_once(no_work):
    with pytest.raises(ValueError, match=f"limited to {MAX_COMPONENTS}.*n_components=None"):
        make("prior", n_components=10**6).fit(X, y)
    grid = dict.fromkeys(["C", "sigma", "tol"], range(1, 10**7))
    with pytest.raises(ValueError, match=r"limit is 10000.*ParameterSampler"):
        PACBayesModelSelector(make("prior"), grid).fit(X, y)


@each([*KERNEL, "holdout"])
def test_every_parameter_is_checked(name):
    for parameter in make(name).get_params(deep=False):
        spoilt = make(name, **{parameter: "nonsense"})
        with pytest.raises(ValueError, match="nonsense"):
            spoilt.fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 20])
def test_the_prior_svm_takes_an_intercept(n_classes):
    rows, labels = make_blobs(400, 10, centers=n_classes, random_state=0)
    model = make("prior").fit(rows, labels)
    assert model.intercept_.any()
    assert verify_certificate(model, rows, labels)
    assert not make("prior", fit_intercept=False).fit(rows, labels).intercept_.any()
