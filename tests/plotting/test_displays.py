import io
import subprocess
import sys
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from samples import make, parabola
from scipy.optimize import brentq
from scipy.special import ndtr, rel_entr
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import (
    CertificateWarning,
    CompressionSVC,
    EtaPriorSVC,
    HoldoutClassifier,
    PACBayesModelSelector,
    PACBayesSVC,
    ParzenClassifier,
    PriorSVC,
    ProbitClassifier,
    TabularClassifier,
    certify,
)
from skpacbayes.datasets import make_waveform
from skpacbayes.plotting import BoundGridDisplay, BoundTermsDisplay, ClaimsDisplay, MarginDisplay
from skpacbayes.risks import Cost, Precision, Recall

X, Y3 = make_waveform(240, random_state=0)
Y = (Y3 == 1).astype(int)
GRID = {"C": [10, 0.1, 1], "sigma_factor": [1, 2]}
DUAL = {"solver": "dual", "random_state": 0}
COST = Cost({(1, 0): 5, (0, 1): 1})
FORMULA = r"$\notacommand{$"  # drawing raises if this is read as mathtext


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def search():
    return PACBayesModelSelector(PriorSVC(**DUAL), GRID, certify_all=True).fit(X, Y)


def drawn_texts(display):
    display.figure_.savefig(io.BytesIO(), format="png", dpi=30)
    return [text.get_text() for text in display.figure_.findobj(Text)]


@pytest.mark.parametrize("column", [None, "gibbs_bound"])
def test_grid_puts_each_candidate_in_its_cell(search, column, ax):
    display = BoundGridDisplay.from_estimator(search, column=column, ax=ax)
    assert display.ticks == {"C": ["0.1", "1", "10"], "sigma_factor": ["1", "2"]}
    cells = [
        ([1, 2].index(point["sigma_factor"]), [0.1, 1, 10].index(point["C"]))
        for point in search.results_["params"]
    ]
    expected = search.results_[column or "risk_bound"]
    np.testing.assert_array_equal([display.values[cell] for cell in cells], expected)
    np.testing.assert_array_equal(ax.images[0].get_array(), display.values)
    assert display.best == cells[search.best_index_]


def test_grid_shows_the_best_of_a_cell(search, ax):
    display = BoundGridDisplay.from_estimator(search, params=["sigma_factor"], ax=ax)
    least = search.results_["risk_bound"].reshape(3, 2).min(axis=0)
    np.testing.assert_array_equal(display.values, [least])


def test_a_search_that_drops_only_the_hopeless_still_shows_bounds(ax):
    model = PACBayesModelSelector(make("prior"), {"C": [1e-4, 10.0, 100.0]}).fit(*parabola(2000))
    display = BoundGridDisplay.from_estimator(model, ax=ax)
    estimates = np.where(model.results_["status"] == "ok", np.nan, model.results_["prior_risk"])
    np.testing.assert_array_equal(display.estimates, [estimates])
    drawn_texts(display)
    marked = [float(text.get_text()[1:]) for text in ax.texts if "≈" in text.get_text()]
    assert marked == pytest.approx(estimates[~np.isnan(estimates)], rel=5e-3)
    assert marked
    assert "an estimate, not a bound" in ax.get_title()
    assert display.values[display.best] == model.certificate_.risk_bound


def test_search_inside_the_prior_rows_shows_estimates(ax):
    model = PACBayesModelSelector(CompressionSVC(**DUAL), GRID).fit(X, Y)
    display = BoundGridDisplay.from_estimator(model, ax=ax)
    assert display.values[display.best] == np.nanmin(model.results_["prior_risk"])
    assert "not a bound" in ax.get_title()

    display = BoundGridDisplay.from_estimator(model, column="risk_bound", ax=Figure().subplots())
    assert display.values[~np.isnan(display.values)].tolist() == [model.certificate_.risk_bound]
    assert sum(text.startswith("≈.") for text in drawn_texts(display)) == 5
    with pytest.raises(ValueError, match="column must be one of"):
        BoundGridDisplay.from_estimator(model, column="gibbs_bound", ax=ax)


def test_failed_and_absent_cells_have_no_value(ax):
    def broken(A, B):
        return rbf_kernel(A, B) * np.nan

    grid = [{"C": [1, 10], "kernel": ["rbf"]}, {"C": [1], "kernel": [broken]}]
    with pytest.warns(FitFailedWarning):
        model = PACBayesModelSelector(PriorSVC(**DUAL), grid).fit(X, Y)
    display = BoundGridDisplay.from_estimator(model, ax=ax)
    assert display.status.tolist() == [["ok", "ok"], ["failed", ""]]
    assert np.isnan(display.values).tolist() == [[False, False], [True, True]]
    assert "failed" in drawn_texts(display)


def test_grid_keys_and_values_stay_text(ax):
    display = BoundGridDisplay(
        values=np.array([[0.0, 0.123401, np.nan]]),
        status=np.array([["ok", "ok", "pruned"]]),
        ticks={FORMULA: [FORMULA + "a", "b", "c"]},
        best=(0, 0),
        column="prior_risk",
    ).plot(ax)
    assert {FORMULA, FORMULA + "a", "pruned", "0.1235"} <= set(drawn_texts(display))


def test_grid_refusals(search, ax):
    for params in (["gamma"], [], ["C", "C"]):
        with pytest.raises(ValueError, match="one or two of the grid's keys"):
            BoundGridDisplay.from_estimator(search, params=params, ax=ax)
    with pytest.raises(ValueError, match="Only a PACBayesModelSelector"):
        BoundGridDisplay.from_estimator(search.best_estimator_, ax=ax)
    with pytest.raises(NotFittedError):
        BoundGridDisplay.from_estimator(PACBayesModelSelector(PriorSVC()), ax=ax)
    single = PACBayesModelSelector(ParzenClassifier(), {}).fit(X, Y)
    with pytest.raises(ValueError, match="empty param_grid"):
        BoundGridDisplay.from_estimator(single, ax=ax)


@pytest.mark.parametrize(
    ("model", "y", "groups"),
    [
        (PACBayesSVC(**DUAL), Y, None),
        (PriorSVC(**DUAL), Y3, None),
        (PriorSVC(risk="balanced", **DUAL), Y, None),
        (PriorSVC(risk={"cost": COST, "caught": Recall(1)}, **DUAL), Y, None),
        (PriorSVC(risk=Recall(1), **DUAL), Y, None),
        (EtaPriorSVC(**DUAL), Y, np.arange(len(Y)) // 2),
        (ProbitClassifier(**DUAL), Y, None),
        (ParzenClassifier(kernel="linear"), Y, None),
        (PACBayesModelSelector(make_pipeline(StandardScaler(), PriorSVC(**DUAL))), Y, None),
    ],
)
def test_terms_stack_up_to_the_certificate(model, y, groups, ax):
    certificate = model.fit(X, y, groups=groups).certificate_
    display = BoundTermsDisplay.from_estimator(model, X, y, groups=groups, ax=ax)
    high, claim = 5 if certificate.risk == "cost" else 1, next(iter(certificate.claims.values()))
    levels, seen = list(display.steps.values()), claim.estimate
    assert levels[0] == pytest.approx(seen if claim.side == "upper" else 1 - seen)
    assert levels[-1] == pytest.approx(certificate.risk_bound, rel=1e-9)
    assert (np.diff(levels) > -1e-12).all()
    assert [bar.get_x() + bar.get_width() for bar in ax.patches] == pytest.approx(
        [*levels, levels[-1]]
    )

    losses = [
        high * t["empirical_loss"] for name, t in certificate.terms.items() if "gibbs" in name
    ]
    assert display.bound[display.best] == pytest.approx(certificate.gibbs_bound)
    assert display.empirical_loss[display.best] == pytest.approx(np.mean(losses))
    assert display.bound.min() > 0.95 * certificate.gibbs_bound
    assert (display.empirical_loss < display.without_kl).all()
    assert (display.without_kl <= display.bound + 1e-12).all()


def test_each_step_pays_for_its_own_term(ax):
    model = PACBayesModelSelector(PACBayesSVC(sigma=4.0, risk="error", **DUAL), {"sigma": [3, 5]})
    terms = model.fit(X, Y).certificate_.terms["risk_bound"]
    q, factor = terms["empirical_loss"], ndtr(terms["theta"])

    def bound(nats):
        budget = (nats + terms["log_xi"] + np.log(20)) / len(Y)
        return brentq(lambda p: rel_entr(q, p) + rel_entr(1 - q, 1 - p) - budget, q, 1 - 1e-12)

    choices = np.log(2) + terms["theta_cost"]
    levels = [q, *map(bound, [0, np.log(2), np.log(2), choices, choices + terms["kl"]])]
    steps = BoundTermsDisplay.from_estimator(model, X, Y, ax=ax).steps
    assert list(steps.values()) == pytest.approx([1 - model.score(X, Y), *levels / factor])


def test_a_certificate_without_kl_shows_none(ax):
    model = PriorSVC(posterior_C=1e-12, **DUAL).fit(X, Y)
    assert model.certificate_.terms["risk_bound"]["kl"] < 1e-3
    BoundTermsDisplay.from_estimator(model, X, Y, ax=ax)
    names = [tick.get_text() for tick in ax.get_yticklabels()]
    widths = dict(zip(names, (bar.get_width() for bar in ax.patches), strict=True))
    assert widths["+ KL"] < 1e-3 * widths["+ finite sample"]


def test_the_curves_can_be_drawn_instead(search, ax):
    display = BoundTermsDisplay.from_estimator(search, X, Y, kind="curves", ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_xydata().T, [display.mu, display.bound])
    assert "+ KL" in drawn_texts(display)
    with pytest.raises(ValueError, match="kind must be"):
        BoundTermsDisplay.from_estimator(search, X, Y, kind="bars", ax=ax)


@pytest.mark.parametrize("y", [Y, Y3], ids=["two classes", "three classes"])
@pytest.mark.parametrize(
    "final",
    [
        PriorSVC(**DUAL),
        CompressionSVC(**DUAL),
        HoldoutClassifier(LogisticRegression(), random_state=0),
        HoldoutClassifier(GaussianNB(), random_state=0),
    ],
    ids=lambda final: type(final).__name__,
)
def test_margins_are_negative_where_predict_errs(final, y, ax):
    table = pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])
    steps = make_pipeline(StandardScaler().set_output(transform="pandas"), final)
    model = PACBayesModelSelector(steps, {}).fit(table, y)
    display = MarginDisplay.from_estimator(model, table, y, ax=ax)
    bound_rows = ~model.prior_mask_
    np.testing.assert_array_equal(display.margins <= 0, (model.predict(table) != y)[bound_rows])
    np.testing.assert_array_equal(display.labels, y[bound_rows])
    assert sum(bar.get_height() for bar in ax.patches) == bound_rows.sum()


def test_margins_from_probabilities_are_their_lead(ax):
    model = HoldoutClassifier(GaussianNB(), random_state=0).fit(X, Y3)
    held = ~model.prior_mask_
    rows = zip(model.predict_proba(X[held]), Y3[held], strict=True)
    expected = [p[k] - np.delete(p, k).max() for p, k in rows]
    np.testing.assert_allclose(MarginDisplay.from_estimator(model, X, Y3, ax=ax).margins, expected)


def test_ties_and_zero_rows_are_drawn_as_errors(ax):
    margins = np.array([-np.inf, -1e30, 0.0, 0.001, 1.0])
    MarginDisplay(margins=margins, labels=np.zeros(5)).plot(ax)
    left = [bar.get_height() for bar in ax.patches if bar.get_center()[0] < 0]
    assert sum(left) == 3
    assert ax.get_title().startswith("3 of 5")


def test_class_labels_stay_text(ax):
    y = np.array([FORMULA, "_hidden"])[Y]
    display = MarginDisplay.from_estimator(ParzenClassifier().fit(X, y), X, y, ax=ax)
    assert {f"class {FORMULA}", "class _hidden"} <= set(drawn_texts(display))


@pytest.mark.parametrize("display", [BoundTermsDisplay, MarginDisplay])
def test_an_uninformative_fit_is_still_drawn(display, ax):
    rows, y = np.array([[0.0, 0.0], [1.0, 2.0]]), [0, 1]
    model = PriorSVC(kernel="linear", fit_intercept=False, risk="balanced", **DUAL).fit(rows, y)
    texts = drawn_texts(display.from_estimator(model, rows, y, ax=ax))
    assert not model.certificate_.informative
    assert ax.get_title() in texts


@pytest.mark.parametrize("display", [BoundTermsDisplay, MarginDisplay])
def test_other_rows_and_unfitted_models_are_refused(display, search, ax):
    with pytest.raises(ValueError, match="the X, y and groups that fit had"):
        display.from_estimator(search, X + 1, Y, ax=ax)
    with pytest.raises(NotFittedError):
        display.from_estimator(PriorSVC(), X, Y, ax=ax)


def test_models_without_the_quantity_are_refused(ax):
    model = HoldoutClassifier(OutputCodeClassifier(GaussianNB(), random_state=0), random_state=0)
    model.fit(X, Y)
    with pytest.raises(ValueError, match="ClaimsDisplay"):
        BoundTermsDisplay.from_estimator(model, X, Y, ax=ax)
    with pytest.raises(ValueError, match="no decision_function"):
        MarginDisplay.from_estimator(model, X, Y, ax=ax)


def claims(subgroups):
    risk = {"cost": COST, "caught": Recall(1), "sure": Precision(1)}
    return certify(lambda rows: 1 * (rows[:, 14] < 1), X, Y, risk=risk, subgroups=subgroups)


def test_claims_are_drawn_where_the_certificate_puts_them(ax):
    certificate = claims(np.where((Y == 0) & (X[:, 0] > 0), "without", "with"))
    texts = drawn_texts(ClaimsDisplay.from_certificate(certificate, ax=ax))
    bars = iter(ax.patches[1::2])  # each lies on a grey one
    marks = {(line.get_marker(), line.get_ydata()[0]): line.get_xdata()[0] for line in ax.lines}
    figures = (text for text in texts if text.startswith(("≤", "≥")))
    for claim in certificate.claims.values():
        parts = [claim, *claim.subgroups.values()]
        end = max(max(p.bound, p.constant) for p in parts) if claim.side == "upper" else 1
        for part, bar, text in zip(parts, bars, figures, strict=False):
            left, right = bar.get_x(), bar.get_x() + bar.get_width()
            assert (left, right) == pytest.approx((0, part.bound / end))
            for marker, value in ((".", part.estimate), ("|", part.constant)):
                drawn = marks.get((marker, round(bar.get_center()[1])))
                assert drawn is None if value is None else drawn == pytest.approx(value / end)
            assert text.replace("≤", "at most").replace("≥", "at least") in str(certificate)
    assert len(ax.patches) == 2 * 9
    assert {"at least: right is better", "at most: left is better"} <= set(texts)
    assert ax.patches[1].get_facecolor() != ax.patches[-1].get_facecolor()
    assert "All hold with probability ≥ 95%" in texts


def test_names_of_claims_and_subgroups_stay_text(ax):
    y = np.array([FORMULA, "b"])[Y]
    subgroups = np.array(["$\\no{$", "two\nlines"])[Y]
    certificate = certify(lambda rows: rows, y, y, risk={"$": Recall(FORMULA)}, subgroups=subgroups)
    texts = drawn_texts(ClaimsDisplay.from_certificate(certificate, ax=ax))
    assert {f"$: recall of {FORMULA!r}", "$\\no{$", "two\\nlines"} <= set(texts)


def test_void_claims_are_not_drawn_as_a_guarantee(search, ax):
    with pytest.warns(CertificateWarning):
        ClaimsDisplay.from_certificate(certify(search, X, Y), ax=ax)
    assert ax.get_title() == "Not a guarantee"
    with pytest.raises(ValueError, match="a fitted model's certificate_"):
        ClaimsDisplay.from_certificate(search, ax=ax)


def test_no_plot_shows_the_figure_that_a_breach_withdrew():
    search = PACBayesModelSelector(PriorSVC(**DUAL), {"C": [1, 3]}, certify_all=True)
    model = make_pipeline(PCA(5), search).fit(X, Y)

    def drawn(display, *data, **options):
        with pytest.warns(CertificateWarning, match="not a guarantee"):
            shown = display.from_estimator(model, *data, ax=Figure().subplots(), **options)
        assert shown.ax_.get_title().startswith("Not a guarantee")
        return shown

    assert drawn(BoundGridDisplay).values.tolist() == [[1, 1]]
    errors = np.mean(drawn(MarginDisplay, X, Y).margins <= 0)
    assert list(drawn(BoundTermsDisplay, X, Y).steps.values()) == pytest.approx([errors, 1])
    curves = drawn(BoundTermsDisplay, X, Y, kind="curves")
    assert {*curves.bound, *curves.without_kl} == {1}
    assert "gibbs_bound = 1" in drawn_texts(curves)


def wide_grid(columns):
    values = np.geomspace(0.01234, 0.4321, 5 * columns).reshape(5, columns)
    values[0, :2] = np.nan
    ticks = {"svc__C": [f"{10.0 ** (i - 2):g}" for i in range(columns)], "sigma": list("abcde")}
    status = np.where(np.isnan(values), "screened", "ok")
    return BoundGridDisplay(
        values=values, status=status, ticks=ticks, best=(1, 1), column="gibbs_bound"
    )


@pytest.mark.parametrize(
    ("draw", "least"),
    [
        (lambda search, ax: wide_grid(7).plot(ax), 35),
        (lambda search, ax: wide_grid(30).plot(ax), 0),
        (lambda search, ax: BoundTermsDisplay.from_estimator(search, X, Y, ax=ax), 8),
        (lambda search, ax: MarginDisplay.from_estimator(search, X, Y, ax=ax), 0),
        (lambda search, ax: ClaimsDisplay(certificate=claims(X[:, 0] > 0)).plot(ax), 21),
    ],
    ids=["grid", "wide grid", "terms", "margins", "claims"],
)
def test_text_is_legible_in_one_column(draw, least, search):
    figure = Figure((3.3, 2.8), layout="constrained")
    ax = draw(search, figure.subplots()).ax_
    figure.draw_without_rendering()
    texts = [*ax.texts, ax.title, ax.xaxis.label, ax.yaxis.label]
    for axis in (ax.xaxis, ax.yaxis):
        low, high = sorted(axis.get_view_interval())
        texts += [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
    texts += [text for other in figure.axes if other.legend_ for text in other.legend_.texts]
    boxes = [text.get_window_extent() for text in texts if text.get_text()]
    assert sum(bool(text.get_text()) for text in ax.texts) >= least
    assert min(text.get_fontsize() for text in texts) >= 6
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)


def test_the_cells_follow_the_room_that_is_left(ax):
    wide_grid(7).plot(ax)
    for inches, first, last in [(8, "screened", "0.4321"), (2.5, "s", ".44"), (0.3, "", "")]:
        ax.figure.set_figwidth(inches)
        ax.figure.draw_without_rendering()
        assert (ax.texts[0].get_text(), ax.texts[-1].get_text()) == (first, last)


def test_a_new_figure_is_made_by_default(search):
    matplotlib.use("agg")
    from matplotlib import pyplot

    display = BoundGridDisplay.from_estimator(search)
    assert display.figure_ is pyplot.gcf()
    pyplot.close(display.figure_)
    display = ClaimsDisplay.from_certificate(claims(np.arange(len(Y)) % 12))
    assert min(text.get_fontsize() for text in display.ax_.texts) >= 8
    pyplot.close(display.figure_)


def test_matplotlib_is_needed_only_to_draw():
    code = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "from skpacbayes.plotting import MarginDisplay\n"
        "print('imported')\n"
        "MarginDisplay(margins=[1.0], labels=[0]).plot()"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.strip() == "imported"
    assert 'pip install ".[plot]"' in result.stderr


@pytest.mark.parametrize("risk", ["error", COST])
def test_a_tables_margins_follow_predict_past_an_empty_row(risk, ax):
    table, y = pd.DataFrame(X[:, :8], columns=list("abcdefgh")), pd.Series(Y, dtype=object)
    table.iloc[3], y[3] = np.nan, None
    model = TabularClassifier(risk=risk, random_state=0).fit(table, y)
    held = ~model.prior_mask_ & y.notna()
    margins = MarginDisplay.from_estimator(model, table, y, ax=ax).margins
    np.testing.assert_array_equal(margins <= 0, model.predict(table[held]) != y[held])
