"""The stored format can change, and the classes behind it can grow, without losing old models."""

import json
import pickle
import sys
from dataclasses import fields, make_dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import sklearn
import skops.io
from samples import ALL, blobs, certified, each, make

import skpacbayes
from skpacbayes import Certificate, _storage, verify_certificate
from skpacbayes._certifiers._gaussian import Ladder
from skpacbayes._core._scope import Certifier
from skpacbayes._kernel_machines._kernels._functions import Kernel

V1 = Path(__file__).parent / "stored" / "v1"
RECORD = json.loads((V1 / "record.json").read_text(encoding="utf-8"))
X, y = np.array(RECORD["X"]), np.array(RECORD["y"])
TODAY = _storage.FORMAT

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def load_v1(name):
    if "Net" in name:
        pytest.importorskip("torch")
    if "Holdout" in name and not sklearn.__version__.startswith("1.9."):
        pytest.skip("It holds a model of scikit-learn 1.9, which other versions need not read.")
    return pickle.loads((V1 / f"{name}.pickle").read_bytes())


@cache
def stored_today(name):
    return pickle.dumps(make(name).fit(*blobs(80)))


def swap_everywhere(monkeypatch, name, old, new):
    """Replace a name in every module that has imported it."""
    for path, module in list(sys.modules.items()):
        if path.startswith("skpacbayes.") and vars(module).get(name) is old:
            monkeypatch.setattr(module, name, new)


def next_format(monkeypatch):
    """Go to a format that adds an attribute to estimators, and list the upgraded certificates."""
    upgraded = []

    def certificate(record):
        upgraded.append(record)
        return record

    swap_everywhere(monkeypatch, "FORMAT", TODAY, TODAY + 1)
    monkeypatch.setitem(_storage._CERTIFICATE, TODAY, certificate)
    monkeypatch.setitem(_storage._ESTIMATOR, TODAY, lambda state: {**state, "_added_": True})
    return upgraded


def test_each_chain_has_a_step_from_every_earlier_format():
    assert list(_storage._CERTIFICATE) == list(_storage._ESTIMATOR) == list(range(1, TODAY))


@each(RECORD["models"])
def test_format_1_survives_the_next_format(name, monkeypatch):
    upgraded = next_format(monkeypatch)
    model, expected = load_v1(name), RECORD["models"][name]
    assert model._added_
    assert certified(model)._added_
    assert upgraded
    assert all("claims" in record for record in upgraded)  # the earlier steps came first
    assert model.certificate_ == Certificate.from_dict(expected["certificate"])
    np.testing.assert_allclose(model.decision_function(X[:5]), expected["scores"], atol=1e-9)
    assert verify_certificate(model, X, y)

    # Stored again, it is in the new format and takes no step twice.
    upgraded.clear()
    del model._added_
    again = pickle.loads(pickle.dumps(model))
    assert not upgraded
    assert not hasattr(again, "_added_")
    assert again.certificate_.to_dict()["schema_version"] == TODAY + 1


@each(ALL)
def test_todays_format_survives_the_next_format(name, monkeypatch):
    stored = stored_today(name)
    next_format(monkeypatch)
    model = pickle.loads(stored)
    assert model._added_
    assert verify_certificate(model, *blobs(80))


def add_term(monkeypatch):
    """Have every certifier report one more term."""

    def noted(bound):
        return bound._replace(terms={**bound.terms, "diagnostic": 1.5})

    def patch(kind):
        if one := vars(kind).get("bound"):
            monkeypatch.setattr(kind, "bound", lambda *given: noted(one(*given)))
        if many := vars(kind).get("gibbs_bounds"):
            monkeypatch.setattr(kind, "gibbs_bounds", lambda *given: [*map(noted, many(*given))])
        for child in kind.__subclasses__():
            patch(child)

    patch(Certifier)


@each(RECORD["models"])
def test_a_new_term_leaves_format_1_verifiable(name, monkeypatch):
    model = load_v1(name)
    add_term(monkeypatch)
    assert verify_certificate(model, X, y)


@each(ALL)
def test_a_term_may_be_added_but_not_dropped(name, monkeypatch):
    old = pickle.loads(stored_today(name))
    with monkeypatch.context() as patch:
        add_term(patch)
        assert verify_certificate(old, *blobs(80))
        new = make(name).fit(*blobs(80))
    assert new.certificate_.terms["risk_bound"]["diagnostic"] == 1.5
    with pytest.raises(ValueError, match=r"does not verify: certificate\.terms"):
        verify_certificate(new, *blobs(80))


@pytest.mark.parametrize("kind", [Ladder, Kernel])
@each(["origin", "prior", "eta", "probit", "selector"])
def test_a_new_field_is_neither_stored_nor_digested(name, kind, monkeypatch):
    old, made = pickle.loads(stored_today(name)), []
    before = make(name).fit(*blobs(80))
    grown = make_dataclass(
        kind.__name__,
        [("newcomer", float, 1.5)],
        bases=(kind,),
        namespace={"__post_init__": lambda self: made.append(self)},
        frozen=True,
        eq=False,
    )
    # The class itself grows, since its users hold it in defaults as well as by name.
    monkeypatch.setattr(kind, "__init__", grown.__init__)
    for attribute in ("__dataclass_fields__", "__post_init__"):
        monkeypatch.setattr(kind, attribute, getattr(grown, attribute), raising=False)
    after = make(name).fit(*blobs(80))
    assert "newcomer" in vars(made[0])
    assert fields(made[0])[-1].name == "newcomer"
    assert b"newcomer" not in pickle.dumps(after)
    assert after.certificate_ == before.certificate_
    assert verify_certificate(old, *blobs(80))


@each(ALL)
def test_only_public_classes_are_stored(name):
    stored = skops.io.dumps(pickle.loads(stored_today(name)))
    ours = [t for t in skops.io.get_untrusted_types(data=stored) if t.startswith("skpacbayes")]
    assert ours
    assert {path.rpartition(".")[2] for path in ours} <= set(skpacbayes.__all__)


LATER = rf"schema_version {TODAY + 1}: .* 1 to {TODAY}\. .* needs a newer skpacbayes"


@pytest.mark.parametrize("library", [pickle, skops.io], ids=["pickle", "skops"])
@pytest.mark.parametrize("what", ["fitted", "unfitted", "selector", "certificate"])
def test_a_later_format_is_refused(what, library, monkeypatch):
    model = pickle.loads(stored_today("prior"))
    kept = {"fitted": model, "unfitted": make("prior"), "certificate": model.certificate_}
    with monkeypatch.context() as patch:
        next_format(patch)
        stored = library.dumps(kept.get(what, make("selector")))
    trust = {} if library is pickle else {"trusted": skops.io.get_untrusted_types(data=stored)}
    with pytest.raises(ValueError, match=LATER):
        library.loads(stored, **trust)


def test_a_later_record_is_refused_before_its_fields_are_read():
    with pytest.raises(ValueError, match=LATER):
        Certificate.from_dict({"schema_version": TODAY + 1, "renamed": 0.1})


@pytest.mark.parametrize("version", [None, 0, -1, 1.5, "1"])
def test_an_unknown_version_is_refused(version):
    record = RECORD["models"]["PriorSVC"]["certificate"]
    with pytest.raises(ValueError, match="Cannot read a certificate with schema_version"):
        Certificate.from_dict({**record, "schema_version": version})
