"""The data and the contenders of the speed benchmark. A case's first contender is its baseline."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from protocol import PENALTIES, SETS, load, scaled, split
from rivals import gammas
from scipy import sparse
from sklearn.datasets import fetch_openml, make_blobs, make_classification
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC, LinearSVC

from skpacbayes import (
    CompressionSVC,
    EtaPriorSVC,
    HoldoutClassifier,
    PACBayesModelSelector,
    PACBayesSVC,
    PriorSVC,
)
from skpacbayes.datasets import load_uci, make_ringnorm

LARGE_SETS = ("digits", "waveform", "ringnorm", "spam")
SCALING = {
    "exact": (1000, 4000, 16_000, 100_000),
    "low-rank": (10_000, 100_000, 1_000_000),
}
RANK = 256
_TEST_ROWS = 10_000
_LIBSVM_ROWS = 16_000
_RIVALS = ("SVC", "GridSearchCV", "Halving", "Nystroem", "LinearSVC", "hold-out of SVC")


def intelex_svc(**params: Any) -> Any:
    from sklearnex.svm import SVC

    return SVC(**params)


def gamma(X: Any) -> float:
    """Give SVC the width that sigma="scale" gives us."""
    return gammas(X)[2]


def _held_out(X: Any, y: Any, seed: int, size: float = _TEST_ROWS) -> list:
    return train_test_split(X, y, test_size=size, random_state=seed)


def ten_digits(folder: Path | None, seed: int) -> list:
    return _held_out(*load_uci("digits", folder and folder / "uci", binary=False), seed, 0.2)


def letters(n_classes: int, folder: Path | None, seed: int) -> list:
    """Take 8,000 standardised rows of `letter`, with its 26 classes merged into `n_classes`."""
    X, y = load("letter", folder)
    return _held_out(StandardScaler().fit_transform(X), y % n_classes, seed, len(y) - 8000)


def textures(folder: Path | None, seed: int) -> list:
    X, y = load("texture", folder)
    return _held_out(StandardScaler().fit_transform(X), y, seed, 0.2)


def many_blobs(folder: Path | None, seed: int) -> list:
    X, y = make_blobs(6000 + _TEST_ROWS, 20, centers=300, cluster_std=4, random_state=seed)
    return _held_out(X, y, seed)


def far_from_origin(folder: Path | None, seed: int) -> list:
    X, X_test, y, y_test = split("digits", folder, seed)
    return [X + 100, X_test + 100, y, y_test]


def ringnorm(n: int, folder: Path | None, seed: int) -> list:
    size = max(n, _TEST_ROWS)  # so that the test error is as exact as the bound
    return _held_out(*make_ringnorm(n + size, random_state=seed), seed, size)


def noisy(n: int, folder: Path | None, seed: int) -> list:
    X, y = make_classification(n + _TEST_ROWS, 20, n_informative=10, flip_y=0.2, random_state=seed)
    return _held_out(X, y, seed)


def clusters(n: int, folder: Path | None, seed: int) -> list:
    """Draw noisy rows whose classes are four clusters each, so that many settings come close."""
    X, y = make_classification(
        n + _TEST_ROWS, n_informative=10, flip_y=0.2, n_clusters_per_class=4, random_state=seed
    )
    return _held_out(X, y, seed)


def bag_of_words(folder: Path | None, seed: int) -> list:
    """Draw 50 words a row from Zipf's law over 100,000 words, and label by a random plane."""
    random, n, words = np.random.default_rng(seed), 100_000 + _TEST_ROWS, 100_000
    chance = 1 / np.arange(10, words + 10)
    columns = random.choice(words, 50 * n, p=chance / chance.sum()).astype(np.int32)
    rows = np.repeat(np.arange(n, dtype=np.int32), 50)
    X = normalize(sparse.csr_array((np.ones(50 * n), (rows, columns)), shape=(n, words)))
    scores = X @ random.normal(size=words)
    return _held_out(X, scores > np.median(scores), seed)


def mnist(folder: Path | None, seed: int) -> list:
    if folder is None:
        X, y = fetch_openml(data_id=554, return_X_y=True, as_frame=False)
        return [X[:60_000] / 255, X[60_000:] / 255, y[:60_000], y[60_000:]]
    with np.load(folder / "mnist.npz") as file:
        images = [file[part].reshape(-1, 784) / 255 for part in ("x_train", "x_test")]
        return [*images, file["y_train"], file["y_test"]]


def searches(name: str) -> dict[str, Callable]:
    def cross_validation(search: type, svc: Callable, X: Any) -> Any:
        prefix, X = ("", X) if name == "digits" else ("svc__", StandardScaler().fit_transform(X))
        grid = {f"{prefix}C": PENALTIES, f"{prefix}gamma": gammas(X)}
        return search(scaled(name, svc()), grid, cv=10, n_jobs=2)

    def by_bound(kind: type, X: Any, refit: bool = False, kernel: str = "rbf") -> Any:
        model = kind(kernel=kernel, delta=0.01, random_state=0)
        model = model if kernel == "learned" else scaled(name, model)
        return PACBayesModelSelector(model, refit=refit, n_jobs=2)

    halving = partial(HalvingGridSearchCV, random_state=0)
    return {
        "GridSearchCV": partial(cross_validation, GridSearchCV, SVC),
        "GridSearchCV, intelex": partial(cross_validation, GridSearchCV, intelex_svc),
        "HalvingGridSearchCV": partial(cross_validation, halving, SVC),
        "PriorSVC search": partial(by_bound, PriorSVC),
        "PriorSVC search, refit": partial(by_bound, PriorSVC, refit=True),
        "CompressionSVC search": partial(by_bound, CompressionSVC),
        "CompressionSVC search, learned": partial(by_bound, CompressionSVC, kernel="learned"),
    }


def single_fits(C: float = 1.0) -> dict[str, Callable]:
    return {
        "SVC": lambda X: SVC(C=C, gamma=gamma(X)),
        "SVC, intelex": lambda X: intelex_svc(C=C, gamma=gamma(X)),
        "PACBayesSVC": lambda X: PACBayesSVC(C=C),
        "PriorSVC": lambda X: PriorSVC(C=C, random_state=0),
    }


def solvers(name: str) -> dict[str, Callable]:
    def make(kind: type, solver: str, X: Any) -> Any:
        return scaled(name, kind(C=5, solver=solver, random_state=0))

    return {
        f"{kind.__name__}, {solver}": partial(make, kind, solver)
        for kind in (PACBayesSVC, PriorSVC, EtaPriorSVC)
        for solver in ("dual", "cvxpy")
    }


class Winner(PACBayesModelSelector):
    """Stands for one fit of a search's winner. The search itself is not timed."""


def race(n_components: int | None) -> dict[str, Callable]:
    def make(kind: type, X: Any) -> Any:
        return kind(PriorSVC(n_components=n_components, random_state=0))

    return {
        "its winner alone": partial(make, Winner),
        "PriorSVC search": partial(make, PACBayesModelSelector),
    }


def is_ours(contender: str) -> bool:
    """Say whether a contender is of this library, so that a change here can move its time."""
    return not contender.startswith(_RIVALS)


def _only(contenders: dict[str, Callable], *names: str) -> dict[str, Callable]:
    return {name: contenders[name] for name in names}


def _without_full_grids(contenders: dict[str, Callable]) -> dict[str, Callable]:
    return {name: make for name, make in contenders.items() if not name.startswith("GridSearchCV")}


def _learned_search(kind: type, X: Any, **params: Any) -> Any:
    return PACBayesModelSelector(kind(kernel="learned", random_state=0, **params), n_jobs=2)


LEARNED = {
    "CompressionSVC search, learned": partial(_learned_search, CompressionSVC),
    "PriorSVC search, learned": partial(_learned_search, PriorSVC),
    "hold-out search, learned": partial(_learned_search, CompressionSVC, max_picks=0),
}
LOW_RANK = {
    "Nystroem + LinearSVC": lambda X: make_pipeline(
        Nystroem(gamma=gamma(X), n_components=RANK, random_state=0), LinearSVC()
    ),
    "PriorSVC": lambda X: PriorSVC(n_components=RANK, random_state=0),
}
LINEAR = {
    "LinearSVC": lambda X: LinearSVC(),
    "PACBayesSVC": lambda X: PACBayesSVC(kernel="linear"),
    "PriorSVC": lambda X: PriorSVC(kernel="linear", random_state=0),
}
MANY_CLASSES = {
    "hold-out of SVC": lambda X: HoldoutClassifier(SVC(gamma=gamma(X)), random_state=0),
    "PriorSVC": lambda X: PriorSVC(random_state=0),
}
POLYNOMIAL = {
    "SVC": lambda X: SVC(kernel="poly", coef0=1),
    "PACBayesSVC": lambda X: PACBayesSVC(kernel="poly"),
    "PriorSVC": lambda X: PriorSVC(kernel="poly", random_state=0),
}
ONE_SPLIT = ("mnist",)  # it comes with its own
CASES: dict[str, tuple[Callable, dict[str, Callable]]] = {
    **{
        f"exact-{n}": (
            partial(ringnorm, n),
            single_fits()
            if n <= _LIBSVM_ROWS
            else _only(single_fits(), "SVC, intelex", "PriorSVC"),
        )
        for n in SCALING["exact"]
    },
    **{f"noisy-{n}": (partial(noisy, n), single_fits()) for n in (4000, 15_000)},
    **{f"low-rank-{n}": (partial(ringnorm, n), LOW_RANK) for n in SCALING["low-rank"]},
    **{
        f"letter-{k}-C{C}": (partial(letters, k), single_fits(C)) for k in (26, 10) for C in (1, 10)
    },
    **{
        f"{name}-C{C}": (rows, single_fits(C))
        for name, rows in (("texture", textures), ("ten-digits", ten_digits))
        for C in (1, 10)
    },
    "300-classes": (many_blobs, MANY_CLASSES),
    "polynomial": (far_from_origin, POLYNOMIAL),
    "sparse": (bag_of_words, LINEAR),
    **{f"search-{name}": (partial(split, name), searches(name)) for name in LARGE_SETS},
    "race-50000": (partial(clusters, 50_000), race(None)),
    "race-50000-low-rank": (partial(clusters, 50_000), race(1000)),
    **{f"cvxpy-{name}": (partial(split, name), solvers(name)) for name in SETS},
    "search-ten-digits": (ten_digits, _without_full_grids(searches("digits"))),
    **{
        f"learned-{name}": (partial(split, name), LEARNED)
        for name in ("letter", "marketing", "texture")
    },
    "mnist": (mnist, _only(single_fits(10), "SVC", "SVC, intelex", "PriorSVC")),
}
