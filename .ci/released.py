"""Check that what users made with a released version still works.

    released.py write CODE FOLDER      with a release's code: fit models, and store them
    released.py read CODE FOLDER       with today's code: load, compare, verify and refit them
    released.py examples CODE FOLDER   with today's code: run a release's examples

CODE is the checkout that skpacbayes must come from. `write` skips what its release lacks.
"""

import json
import pickle
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import skops.io
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

import skpacbayes as pb
from skpacbayes.nn import PACBayesNetClassifier

Checks = Iterator[tuple[str, Callable[[], None]]]

PUBLIC = [*(getattr(pb, name) for name in pb.__all__), PACBayesNetClassifier]
ESTIMATORS = [c for c in PUBLIC if isinstance(c, type) and issubclass(c, BaseEstimator)]


class Case(NamedTuple):
    """An unfitted model, and the arguments of its fit."""

    model: Any
    X: Any
    y: Any
    groups: Any = None

    def train(self, model: Any) -> Any:
        """Fit a model to this case's data."""
        with warnings.catch_warnings():
            if isinstance(getattr(model, "estimator", None), FrozenEstimator):
                # A fit may remind the user that a frozen model must not have seen these rows.
                warnings.simplefilter("ignore", UserWarning)
            return model.fit(self.X, self.y, groups=self.groups)

    def verify(self, model: Any) -> None:
        """Verify a model against this case's data."""
        assert pb.verify_certificate(model, self.X, self.y, groups=self.groups)


def draw(seed: int, n: int = 120) -> tuple[np.ndarray, np.ndarray]:
    """Draw three overlapping classes."""
    random = np.random.default_rng(seed)
    codes = random.integers(3, size=n)
    X = random.normal(size=(n, 4)) + 3 * np.eye(3, 4)[codes]
    return X, np.array(["ash", "elm", "oak"])[codes]


def cases() -> dict[str, Case]:
    """List the models. Both sides build the same list."""
    X, y = draw(0)
    two, thin = y == "ash", sparse.csr_array(np.where(X > 0, X, 0))
    groups = np.arange(len(y)) // 3
    seeded = {"random_state": 0}
    grid, steps_grid, inner_grid = ({f"{p}C": [0.1, 10]} for p in ("", "priorsvc__", "estimator__"))
    svc, search = partial(pb.PriorSVC, **seeded), pb.PACBayesModelSelector
    holdout = partial(pb.HoldoutClassifier, **seeded)
    network = PACBayesNetClassifier(
        hidden_layer_sizes=(6,), prior_epochs=20, prior_learning_rate=0.05, n_draws=500, **seeded
    )
    listed = {
        "svc": Case(pb.PACBayesSVC(**seeded), X, y),
        "svc-linear": Case(pb.PACBayesSVC(kernel="linear", prior="learned", **seeded), X, two),
        "prior": Case(svc(), X, two),
        "prior-tied": Case(svc(posterior_C="tied", eta=1, risk="balanced"), X, y),
        "prior-landmarks": Case(svc(n_components=10), X, y),
        "prior-precomputed": Case(svc(kernel="precomputed"), X @ X.T, two),
        "eta": Case(pb.EtaPriorSVC(posterior_C=0.3, **seeded), X, y),
        "probit": Case(pb.ProbitClassifier(**seeded), X, y),
        "probit-origin": Case(pb.ProbitClassifier(prior="origin", **seeded), X, two),
        "compression": Case(pb.CompressionSVC(**seeded), X, y),
        "parzen": Case(pb.ParzenClassifier(**seeded), X, y),
        "holdout": Case(holdout(LogisticRegression()), X, y),
        "holdout-balanced": Case(holdout(LogisticRegression(), risk="balanced"), X, y),
        "holdout-groups": Case(holdout(LogisticRegression()), X, y, groups),
        "holdout-frozen": Case(holdout(FrozenEstimator(LogisticRegression().fit(*draw(1)))), X, y),
        "search": Case(search(svc(), grid), X, y),
        "search-steps": Case(search(make_pipeline(StandardScaler(), svc()), steps_grid), X, y),
        "search-groups": Case(search(svc(), grid), X, two, groups),
        "search-sparse": Case(search(svc(), grid), thin, two),
        "search-balanced": Case(search(svc(risk="balanced", class_weight="balanced"), grid), X, y),
        "search-holdout": Case(search(holdout(LogisticRegression()), inner_grid), X, y),
        "network": Case(network, X, y),
    }
    if hasattr(pb, "ThresholdClassifier"):
        model = pb.ThresholdClassifier(LogisticRegression(), "error", 0.3, abstain="?", **seeded)
        listed["threshold"] = Case(model, X, y)
    if hasattr(pb, "TabularClassifier"):
        listed["tabular"] = Case(pb.TabularClassifier(**seeded), X, y)
    if hasattr(pb, "HoldoutRegressor"):
        model = pb.HoldoutRegressor(Ridge(), coverage=0.8, **seeded)
        listed["regressor"] = Case(model, X[:, 1:], X[:, 0])
    return listed


def load_skops(data: bytes, case: Case) -> Any:
    """Of our types, trust only the certificate, the estimator and the selector."""
    parts = [case.model, *case.model.get_params().values()]
    trusted = {pb.Certificate, *(type(part) for part in parts if type(part) in ESTIMATORS)}
    others = [t for t in skops.io.get_untrusted_types(data=data) if not t.startswith("skpacbayes")]
    return skops.io.loads(data, trusted=[*trusted, *others])


def answers(model: Any, X: Any) -> dict[str, Any]:
    """Record all that a fitted model says, with JSON types."""
    found = {"predict": model.predict(X)}
    if hasattr(model, "decision_function") and not hasattr(model, "threshold_"):
        found["decision_function"] = model.decision_function(X)
    if hasattr(model, "predict_gibbs") and not get_tags(model).input_tags.pairwise:
        found["predict_gibbs"] = model.predict_gibbs(X, random_state=0)
    if hasattr(model, "predict_interval"):
        found["predict_interval"] = model.predict_interval(X)
    return {name: values.tolist() for name, values in found.items()}


def assert_holds(new: Any, old: Any, path: str) -> None:
    """Check that `new` says all that `old` did. It may have further keys."""
    if isinstance(old, dict):
        for key in old.keys() - {"schema_version"}:
            assert key in new, f"{path}.{key} is gone"
            assert_holds(new[key], old[key], f"{path}.{key}")
    elif isinstance(old, list) and len(new) == len(old):
        for i, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{path}[{i}]")
    else:
        assert new == old, f"{path} was {old!r}, and is {new!r}"


def compare(model: Any, case: Case, record: dict[str, Any]) -> None:
    """Check a loaded model against what the release recorded, and verify it."""
    found = answers(model, case.X)
    for name, expected in record["answers"].items():
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected, rtol=1e-9, atol=1e-9)
        else:
            np.testing.assert_array_equal(found[name], expected, err_msg=name)
    assert not (lost := [a for a in record["attributes"] if not hasattr(model, a)]), lost
    assert_holds(model.certificate_.to_dict(), record["certificate"], "certificate")
    assert model.certificate_ == pb.Certificate.from_dict(record["certificate"])
    assert str(model.certificate_).startswith("With probability")
    case.verify(model)


def write(folder: Path) -> Checks:
    """Fit and store each model."""

    def store(name: str, case: Case) -> None:
        model = case.train(case.model)
        record = {
            "answers": answers(model, case.X),
            "attributes": [a for a in vars(model) if not a.startswith("_")],
            "certificate": model.certificate_.to_dict(),
        }
        (folder / f"{name}.json").write_text(json.dumps(record), encoding="utf-8")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        (folder / f"{name}.skops").write_bytes(data := skops.io.dumps(model))
        # What fails here never worked, and is no fault of today's code.
        compare(load_skops(data, case), case, record)

    listed = cases()
    if missing := set(ESTIMATORS) - {type(case.model) for case in listed.values()}:
        sys.exit(f"No case for {sorted(kind.__name__ for kind in missing)}.")
    folder.mkdir(parents=True)
    for name, case in listed.items():
        yield name, partial(store, name, case)


def read(folder: Path) -> Checks:
    """Load each model both ways, store it again, and refit it."""

    def check(name: str, case: Case) -> None:
        def stored_again(model: Any) -> list[Any]:
            return [pickle.loads(pickle.dumps(model)), load_skops(skops.io.dumps(model), case)]

        record = json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
        pickled = pickle.loads((folder / f"{name}.pickle").read_bytes())
        skopsed = load_skops((folder / f"{name}.skops").read_bytes(), case)
        for model in (pickled, skopsed, *stored_again(pickled)):
            compare(model, case, record)
        # A later release may fit a better model, so refits are compared only with each other.
        cloned, refitted = case.train(clone(skopsed)), case.train(pickled)
        for model in (refitted, *stored_again(refitted)):
            assert model.certificate_ == cloned.certificate_
            case.verify(model)

    listed = cases()
    for name in sorted(path.stem for path in folder.glob("*.json")):
        yield name, partial(check, name, listed[name])


def examples(folder: Path) -> Checks:
    """Run each example in an empty folder. They share this process, and so its checked import."""

    def run(script: Path) -> None:
        with TemporaryDirectory() as empty, chdir(empty), redirect_stdout(StringIO()):
            runpy.run_path(str(script), run_name="__main__")

    # The example of a raw table says that it gives this warning.
    warnings.filterwarnings("ignore", "Column 'order' looks like an id")
    if not (scripts := sorted(folder.glob("*.py"))):
        sys.exit(f"No examples in {folder}.")
    for script in scripts:
        yield script.name, partial(run, script)


def refuse_other_code(code: Path) -> None:
    """Stop unless every module of skpacbayes came from `code`, and none from another install."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "skpacbayes":
            file = Path(module.__file__ or "").resolve()
            if not file.is_relative_to(code / "skpacbayes"):
                sys.exit(f"{name} came from {file}, and not from {code}.")


def main(action: str, code: Path, folder: Path) -> None:
    """Run an action's checks, and name all that fail."""
    refuse_other_code(code)
    warnings.simplefilter("error")
    checks, failed = list({"write": write, "read": read, "examples": examples}[action](folder)), []
    for name, check in checks:
        try:
            check()
        except Exception:
            print(f"-- {name}\n{traceback.format_exc()}", flush=True)
            failed.append(name)
    refuse_other_code(code)
    if failed:
        sys.exit(f"Failed to {action}: {', '.join(failed)}")
    print(f"-- {action}: {len(checks)} passed with skpacbayes {pb.__version__}")


if __name__ == "__main__":
    main(sys.argv[1], *(Path(path).resolve() for path in sys.argv[2:]))
