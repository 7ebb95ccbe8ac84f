"""scikit-learn's own checks of an estimator."""

import pytest
from samples import make
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from skpacbayes import HoldoutRegressor, PACBayesModelSelector

CHECKED = [
    make("origin"),
    make("prior"),
    make("prior", kernel="precomputed", fit_intercept=True),
    make("prior", kernel="linear"),
    make("eta"),
    make("probit"),
    make("parzen"),
    make("compression"),
    make("holdout", estimator=LogisticRegression()),
    PACBayesModelSelector(make("origin"), {"C": [1.0, 10.0]}),
    HoldoutRegressor(Ridge(), random_state=0),
    PACBayesModelSelector(HoldoutRegressor(Ridge(), random_state=0), {"estimator__alpha": [1, 10]}),
]


def excused(estimator):
    """Name the checks from which scikit-learn excuses SVC too."""
    reason = "a repeated row is another draw, and a weight is not"
    return {
        "check_sample_weight_equivalence_on_dense_data": reason,
        "check_sample_weight_equivalence_on_sparse_data": reason,
    }


# These two damage a Gram matrix, by a shift and by truncation. No certificate may come of that.
NOT_A_KERNEL = ("check_positive_only_tag_during_fit", "check_estimators_dtypes")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:Too few rows, so the intervals are infinite")
@parametrize_with_checks(CHECKED, expected_failed_checks=excused)
def test_estimator_checks(estimator, check):
    if get_tags(estimator).input_tags.pairwise and check.func.__name__ in NOT_A_KERNEL:
        with pytest.raises((AssertionError, ValueError)) as raised:
            check(estimator)
        assert "not positive semidefinite" in str(raised.value.__cause__ or raised.value)
    else:
        check(estimator)
