"""Certify a chain on handwritten words, beside CRFsuite, for docs/benchmarks/networks.md.

    python benchmarks/structured.py --data FOLDER

FOLDER holds ocr_letters.npz: Kassel's letters as Taskar, Guestrin and Koller prepared them, with
`pixels` (a row of 128 for each letter) and `letters` end to end, and each word's length in
`lengths`. The rival needs python-crfsuite. Finished fits are kept in --results, so an interrupted
run resumes.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from protocol import RESULTS, Ledger, print_machine, print_table, spread
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from skpacbayes.bounds import gaffke_bound, kl_bound
from skpacbayes.structured import Chain, StructuredProbit

N_TRAIN = 5500
DELTA = 0.05
CRF_PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0)
COLUMNS = {
    "risk_bound": "`risk_bound`",
    "loss": "test loss",
    "gibbs_bound": "`gibbs_bound`",
    "gibbs_loss": "Gibbs test loss",
    "plain_kl": "by the kl bound",
}


def load(folder: Path) -> tuple[list, list]:
    with np.load(folder / "ocr_letters.npz") as data:
        cuts = np.cumsum(data["lengths"])[:-1]
        return np.split(data["pixels"].astype(float), cuts), np.split(data["letters"], cuts)


def losses(y: list, predicted: list) -> np.ndarray:
    return np.array([np.mean(true != guess) for true, guess in zip(y, predicted, strict=True)])


def probit(X: list, X_test: list, y: list, y_test: list, seed: int, **params: Any) -> dict:
    start = time.process_time()
    model = StructuredProbit(Chain(), delta=DELTA, random_state=seed, **params).fit(X, y)
    seconds, certificate = time.process_time() - start, model.certificate_
    record = {
        "risk_bound": certificate.risk_bound,
        "gibbs_bound": certificate.gibbs_bound,
        "loss": losses(y_test, model.predict(X_test)).mean(),
        "gibbs_loss": losses(y_test, model.predict_gibbs(X_test, seed)).mean(),
        "seconds": seconds,
    }
    if model.prior == "origin":  # no certificate: it takes the sampled loss to be exact
        q = np.mean([losses(y, model.predict_gibbs(X, draw)) for draw in range(4)])
        record["plain_kl"] = kl_bound(q, certificate.terms["gibbs_bound"]["kl"], len(y), DELTA)
    return record


def crf_losses(X: list, X_test: list, y: list, y_test: list, c2: float) -> np.ndarray:
    """Train a CRF with the features of `Chain`, and give its loss on each test word."""
    import pycrfsuite

    def items(word: np.ndarray) -> list:
        return [["bias", *map(str, np.flatnonzero(letter))] for letter in word]

    settings = {"c2": c2, "feature.possible_states": True, "feature.possible_transitions": True}
    trainer, tagger = pycrfsuite.Trainer("lbfgs", settings, verbose=False), pycrfsuite.Tagger()
    for word, letters in zip(X, y, strict=True):
        trainer.append(items(word), letters.astype(str).tolist())
    with TemporaryDirectory() as folder:
        trainer.train(f"{folder}/model")
        with tagger.open(f"{folder}/model"):
            predicted = [np.array(tagger.tag(items(word))) for word in X_test]
    return losses([letters.astype(str) for letters in y_test], predicted)


def crf_half(X: list, X_test: list, y: list, y_test: list, seed: int) -> dict:
    """Train on half, choosing the penalty on a fifth of that as a learnt prior does; certify."""
    start = time.process_time()
    X, X_held, y, y_held = train_test_split(X, y, test_size=0.5, random_state=seed)
    inner = train_test_split(X, y, test_size=0.2, random_state=seed)
    c2 = min(CRF_PENALTIES, key=lambda c2: crf_losses(*inner, c2).mean())
    held, test = np.split(crf_losses(X, X_held + X_test, y, y_held + y_test, c2), [len(y_held)])
    bound, seconds = gaffke_bound(held, DELTA), time.process_time() - start
    return {"risk_bound": bound, "loss": test.mean(), "c2": c2, "seconds": seconds}


def crf_all(X: list, X_test: list, y: list, y_test: list, seed: int) -> dict:
    """Train on every row, with the penalty that is best on the test words. That flatters it."""
    start = time.process_time()
    loss, c2 = min((crf_losses(X, X_test, y, y_test, c2).mean(), c2) for c2 in CRF_PENALTIES)
    return {"loss": loss, "c2": c2, "seconds": time.process_time() - start}


METHODS: dict[str, Callable[..., dict]] = {
    "learned": probit,
    "origin": partial(probit, prior="origin"),
    "origin-hinge": partial(probit, prior="origin", epochs=0),
    "crfsuite-half": crf_half,
    "crfsuite-all": crf_all,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="a folder with ocr_letters.npz")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument("--results", type=Path, default=RESULTS, help="where to keep the ledger")
    args = parser.parse_args()
    ledger, (X, y), rows = Ledger(args.results / "structured.jsonl"), load(args.data), []
    for method in args.methods:
        records = []
        for seed in range(args.splits):
            data = train_test_split(X, y, train_size=N_TRAIN, random_state=seed)
            with threadpool_limits(1):
                run = partial(METHODS[method], *data, seed)
                records.append(ledger.measure((method, seed), run))
        figures = [spread(np.array([r.get(key) for r in records], float)) for key in COLUMNS]
        rows.append([method, *figures, round(np.mean([r["seconds"] for r in records]))])
    print_machine()
    title = f"Mean Hamming loss of a word over {args.splits} splits, at δ = {DELTA}"
    print_table(title, ["", *COLUMNS.values(), "CPU seconds"], rows)
    print("\nThe words are independent only by assumption: each writer wrote many of them.")


if __name__ == "__main__":
    main()
