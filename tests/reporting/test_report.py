"""What the report says, in text and in HTML."""

import re
from html.parser import HTMLParser

import numpy as np
import pytest
from samples import blobs, make
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skpacbayes
from skpacbayes import (
    Certificate,
    CertificateWarning,
    HoldoutClassifier,
    PACBayesModelSelector,
    certify,
)
from skpacbayes.risks import AUC, F1, Cost, Loss, Precision, Recall

COST = Cost({("bad", "good"): 5, ("good", "bad"): 1})
# 1,820 of 10,000 are bad. Refusing everybody costs 0.818, and accepting everybody 0.91.
Y = np.repeat(["bad", "good"], [1820, 8180])
ANSWERS = np.repeat(["good", "bad", "good"], [540, 1280 + 2500, 5680])
HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "</table></details>&amp;",
    "{0} {x!r} %s $y$",
]


def echo(rows):
    return rows


class Page(HTMLParser):
    """The tags, attributes and texts of a fragment, as a browser would read them."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.texts.append(data)


def both_forms(certificate):
    """Give the words of the text and of the page, without their layout."""
    forms = str(certificate), " ".join(Page(certificate.to_html()).texts)
    return [" ".join(form.split()) for form in forms]


def test_the_report_names_the_model_and_where_it_came_from():
    model = HoldoutClassifier(LogisticRegression(tol=0.125), delta=0.01, random_state=4711)
    search = PACBayesModelSelector(make_pipeline(StandardScaler(), model), {})
    certificate = search.fit(*blobs()).certificate_
    for form in both_forms(certificate):
        for fact in (
            "StandardScaler()",
            "LogisticRegression(tol=0.125)",
            "seed 4711",
            "delta 0.01",
        ):
            assert fact in form
        assert f"skpacbayes {skpacbayes.__version__}" in form
        assert f"data digest {certificate.data_digest}" in form
        assert f"model digest {certificate.model_digest}" in form
        assert "200 rows: 100 to train the model, and 100 to test it." in form


def test_a_function_is_named_without_its_address():
    for form in both_forms(certify(echo, ANSWERS, Y)):
        assert "Model <function echo> " in form
        assert "seed none" in form
        assert "10,000 rows, used to test the model" in form


def test_each_claim_is_printed_with_its_estimate_and_rounded_against_the_model():
    risk = {"loss": COST, "caught": Recall("bad"), "sure": Precision("bad"), "error": "error"}
    certificate = certify(echo, ANSWERS, Y, risk=risk, subgroups=np.arange(len(Y)) % 2)
    titles = [
        "loss: the mean cost is",
        "caught: the recall of 'bad' is",
        "sure: the precision for 'bad' is",
        "The error rate is",
    ]
    expected = [
        row
        for title, claim in zip(titles, certificate.claims.values(), strict=True)
        for row in [(title, claim), *((f"subgroup {k}:", v) for k, v in claim.subgroups.items())]
    ]
    for form in both_forms(certificate):
        rest = form[form.index("What is guaranteed") :]
        for title, claim in expected:
            figures = r"at (most|least) ([\d.]+)(%?) .*?([\d.]+)%? \S+ ([\d,]+) "
            found = re.search(f"{title} {figures}", rest)
            word, bound, unit, estimate, n = found.groups()
            scale, sign = 100 if unit else 1, 1 if word == "most" else -1
            assert (unit == "") == (claim.description == "mean cost")
            assert claim.side == {"most": "upper", "least": "lower"}[word]
            assert 0 <= sign * (float(bound) / scale - claim.bound) < 1e-4
            assert float(estimate) / scale == pytest.approx(claim.estimate, abs=1e-4)
            assert int(n.replace(",", "")) == claim.n
            rest = rest[found.end() :]


def test_costs_and_losses_are_defined():
    def disagreement(y, answer):
        return 2.5 * (y != answer)

    certificate = certify(echo, ANSWERS, Y, risk={"a": COST, "b": Loss(disagreement, 2.5)})
    for form in both_forms(certificate):
        assert "'bad' taken for 'good' costs 5; 'good' taken for 'bad' costs 1" in form
        assert "the function disagreement, from 0 to 2.5" in form


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, r"classifier's error rate on new data is at most 31\.\d\d%\."),
        ({"risk": COST}, r"classifier's mean cost on new data is at most 0\.5\d+\."),
        (
            {"risk": Recall("bad")},
            r"classifier's recall of 'bad' on new data is at least 68\.\d+%\.",
        ),
        ({"risk": Loss(np.not_equal)}, r"model's mean loss on new data is at most 0\.31\d+\."),
        ({"groups": np.arange(len(Y)) % 100}, "classifier's error rate within a new group"),
        ({"subgroups": np.arange(len(Y)) % 2}, ".*, and every claim below holds"),
    ],
)
def test_the_first_sentence_fits_the_risk(arguments, words):
    text = str(certify(echo, ANSWERS, Y, **arguments))
    assert re.match(f"With probability at least 95%, this {words}", text)


def test_uninformative_is_judged_by_the_same_risk():
    cautious = certify(echo, ANSWERS, Y, risk=COST)
    assert cautious.claims["cost"].estimate == pytest.approx(0.52)
    assert cautious.majority_error == pytest.approx(0.818)
    assert cautious.informative
    assert not any("uninformative" in form or "would help" in form for form in both_forms(cautious))

    # The same answers err more often than accepting everybody, which in turn costs 0.91.
    for certificate, constant in [
        (certify(echo, ANSWERS, Y), "18.20%"),
        (certify(echo, np.full(len(Y), "good"), Y, risk=COST), "0.818"),
        (certify(echo, np.full(len(Y), "bad"), Y, risk=Precision("bad")), "18.20%"),
    ]:
        assert not certificate.informative
        for form in both_forms(certificate):
            assert f"uninformative: guessing reaches {constant}." in form
    blind = certify(echo, np.full(len(Y), "good"), Y, risk=Recall("bad"))
    assert "at least 0.00%. This is uninformative: it holds for any model." in str(blind)


def test_f1_and_auc_are_decimals():
    X, y = blobs(400, radius=1.0)
    model = HoldoutClassifier(LogisticRegression(), risk={"f1": F1(1), "auc": AUC(1)})
    certificate = model.set_params(random_state=0).fit(X, y).certificate_
    for form in both_forms(certificate):
        for claim in certificate.claims.values():
            (shown,) = re.findall(rf"The {claim.description} is at least (0\.\d+) ", form)
            assert 0 <= claim.bound - float(shown) < 1e-4


def test_our_terms_are_kept_for_the_auditors():
    certificate = make("prior").fit(*blobs()).certificate_
    jargon = re.compile(r"\b(nats|kl|prior|delta|gibbs_bound|risk_bound|digest)\b")
    for form in both_forms(certificate):
        plain, audit = form.split("For auditors")
        assert jargon.findall(plain) == []
        assert len(set(jargon.findall(audit))) == 7
    assert len(str(certificate).splitlines()) < 50


def test_the_title_heads_the_page():
    certificate = certify(echo, ANSWERS, Y)
    assert Page(certificate.to_html()).texts[1] == "Model performance certificate"
    for title in [*HOSTILE, "Kündigung – 2026"]:
        page = certificate.to_html(title)
        assert Page(page).texts[1] == title
        assert page.isascii()  # so a browser need not guess the file's encoding
    with pytest.raises(ValueError, match="title must be text"):
        certificate.to_html(5)


def with_checks(*checks):
    record = certify(echo, ANSWERS, Y).to_dict()
    keys = ("code", "subject", "cause", "fix")
    record["checks"] = [dict(zip(keys, check, strict=True)) for check in checks]
    record["breaches"] = [code for code, _, cause, _ in checks if cause]
    return Certificate.from_dict(record)


def test_a_condition_without_a_check_was_only_assumed():
    unseen = "never saw these rows"
    for form in both_forms(with_checks(("iid_rows", "copies", None, None))):
        checked, assumed = form.split("Checked in part")[1].split("Only assumed")
        assert "independently of each other. The library looked only for: copies." in checked
        assert (unseen in checked, unseen in assumed) == (False, True)
    for form in both_forms(with_checks(("unseen_rows", "traces", None, None))):
        assert form.index("Checked") < form.index(unseen) < form.index("Only assumed")
    assert not any("Checked" in form for form in both_forms(with_checks()))


def test_a_breach_shows_its_cause_and_fix_and_no_computed_bound():
    sound = both_forms(with_checks())
    assert all("31.17%" in form and "0.3117" in form for form in sound)
    certificate = with_checks(("unseen_rows", "traces", "it saw them", "Get new rows."))
    with pytest.warns(CertificateWarning):
        forms = both_forms(certificate)
    assert forms[0].startswith("This is not a guarantee: it saw them.")
    for form in forms:
        assert "What would help" in form
        assert "Get new rows." in form
        assert "at most" not in form
        assert "The error rate: no guarantee" in form
        assert not re.search(r"31\.1|0\.311|With probability|What is guaranteed", form)


def naming(name):
    """Certify with one text as a label, a subgroup, and the names of a claim, loss and model."""

    def loss(y, answer):
        return y != answer

    class Model:
        predict = staticmethod(echo)

        def __repr__(self):
            return name

    loss.__name__ = name
    y = np.array([name, "other"])[np.arange(40) % 2]
    costs = Cost({(name, "other"): 2, ("other", name): 1})
    risk = {name: Recall(name), "cost": costs, "loss": Loss(loss)}
    return certify(Model(), y, y, risk=risk, subgroups=np.sort(y))


@pytest.mark.parametrize("name", HOSTILE)
def test_labels_and_names_stay_text(name):
    certificate = naming(name)
    page, harmless = Page(certificate.to_html()), Page(naming("harmless").to_html())
    assert page.tags == harmless.tags
    assert page.attributes == {"class"}
    for form in both_forms(certificate):
        for place in (
            f"{name}: the recall",
            f"subgroup {name}",
            f"Model {name}",
            f"function {name},",
        ):
            assert place in form


@pytest.mark.parametrize("name", ["a\nFor auditors", "a\x1b[2J\rb", "a\u202eb"])
def test_a_name_cannot_forge_or_reorder_a_line(name):
    record = naming(name).to_dict()
    record["claims"][0]["description"] = record["method"] = name
    record["assumptions"].append(name)
    record["terms"][name] = {name: 1.0}
    certificate = Certificate.from_dict(record)
    lines = str(certificate).split("\n")
    assert all(line.isprintable() for line in [*lines, certificate.to_html()])
    assert sum(line.startswith("For auditors") for line in lines) == 1


@pytest.mark.parametrize("name", HOSTILE)
def test_every_text_of_a_loaded_certificate_is_escaped(name):
    record = certify(echo, Y[::100], Y[::100]).to_dict()
    harmless = Page(Certificate.from_dict(record).to_html())
    texts = ["method", "unit", "model", "version", "seed", "data_digest", "model_digest"]
    record |= dict.fromkeys(texts, name)
    record["assumptions"][2] = record["claims"][0]["description"] = name
    record["terms"] = {name: {name: 1.0}}
    record["checks"][0]["subject"] = name
    assert Page(Certificate.from_dict(record).to_html()).tags == harmless.tags
