"""The words of ``SVC`` and ``GridSearchCV`` mean here what they mean there."""

import numpy as np
import pandas as pd
import pytest
from samples import KERNEL, blobs, each, make
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from skpacbayes import PACBayesModelSelector, verify_certificate
from skpacbayes.risks import Cost

X, y = blobs(150, shares=(0.7, 0.3))
X = X * [1, 3] + [4, 0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("gamma", [0.3, "scale", "auto"])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian"])
def test_gamma_is_scikit_learns(kernel, gamma, form):
    model = make("prior", kernel=kernel, gamma=gamma).fit(form(X), y)
    value = {"scale": 1 / (2 * X[model.prior_mask_].var()), "auto": 1 / 2}.get(gamma, gamma)
    values = pairwise_kernels(X, X[model.support_], metric=kernel, gamma=value)
    expected = values @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-7)
    assert verify_certificate(model, form(X), y)


def test_gamma_scale_without_prior_rows_is_rounded_and_paid_for():
    model = make("origin", gamma="scale").fit(X, y)
    assert model.certificate_.terms["risk_bound"]["width_cost"] > 0
    assert model.sigma_ == pytest.approx(np.sqrt(X.var()), rel=0.2)
    assert np.log2(model.sigma_) * 2 == pytest.approx(round(np.log2(model.sigma_) * 2))


@each(KERNEL)
def test_gamma_with_another_width_is_refused_and_leaves_the_default_grid_to_c(name):
    for other in ({"sigma": 1.0}, {"sigma_factor": 2.0}, {"kernel": "learned"}):
        with pytest.raises(ValueError, match="gamma"):
            make(name, gamma=0.1, **other).fit(X, y)
    assert "sigma_factor" not in make(name, gamma=0.1).default_grid()


@pytest.mark.parametrize("scoring", ["balanced", Cost({(0, 1): 1, (1, 0): 4})])
def test_scoring_overrides_the_risk_and_gives_the_scores(scoring):
    grid = {"C": [0.1, 10.0], "gamma": [0.1, 1.0]}
    search = PACBayesModelSelector(make("eta"), grid, scoring=scoring).fit(X, y)
    same = PACBayesModelSelector(make("eta", risk=scoring), grid).fit(X, y)
    assert search.certificate_ == same.certificate_
    assert search.estimator.risk == "error"
    assert search.best_score_ == (scoring == "balanced") - search.certificate_.risk_bound
    table = pd.DataFrame(search.cv_results_)
    best = table.loc[table["rank_test_score"].idxmin()]
    assert best["mean_test_score"] == table["mean_test_score"].max() == search.best_score_
    assert best["params"] == search.best_params_ == {"C": best.param_C, "gamma": best.param_gamma}
    assert best["mean_fit_time"] > 0


@each(["prior", "compression"])
def test_class_weights_are_looked_up_by_the_labels_themselves(name):
    texts = make(name, class_weight={"0": 1, "1": 3}).fit(X, y.astype(str))
    numbers = make(name, class_weight={1: 3}).fit(X, y)
    np.testing.assert_array_equal(texts.decision_function(X), numbers.decision_function(X))
    with pytest.raises(ValueError, match=r"class_weight names \[1\], but the classes"):
        make(name, class_weight={1: 3}).fit(X, y.astype(str))


@pytest.mark.parametrize(
    ("column", "fault"),
    [
        (np.where(y, "tall", "short"), "holds '(tall|short)'"),
        (np.where(y, 1.0, np.nan), "has missing values"),
        (pd.array([None, *y[1:]], "Int64"), "holds .<NA>."),
        (pd.date_range("2020-01-01", periods=150), "holds '2020"),
    ],
)
def test_a_column_that_is_no_number_is_named(column, fault):
    frame = pd.DataFrame({"fine": X[:, 0], "odd": column})
    with pytest.raises((ValueError, TypeError), match=f"column 'odd' {fault}.*TabularClassifier"):
        make("prior").fit(frame, y)
