"""Certify CIFAR-10 on a frozen encoder's features, beside hold-outs of the same features.

It needs torch and transformers. The features are cached in --results, a block at a time, so an
interrupted run resumes. An encoder that has seen these pictures voids every certificate here,
and nothing can check that it has not.
"""

import argparse
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from images import TEST_ROWS, read_images
from protocol import RESULTS, Ledger, PlainHoldout, measure, print_machine, print_table, short
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm.auto import trange

from skpacbayes import CompressionSVC, PriorSVC

DELTA = 0.05 / 2  # two sizes were tried, 112 and 140 pixels, and each has half
_BLOCK, _BATCH = 2000, 20
# The constants of ImageNet, on which such encoders are trained. They are no statistics of ours.
_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]


@cache
def encoder(name: str, dtype: str) -> Any:
    from transformers import AutoModel

    return AutoModel.from_pretrained(name, dtype=dtype).eval()


def encode(pictures: np.ndarray, name: str, size: int, dtype: str) -> np.ndarray:
    import torch

    model = encoder(name, dtype)
    pixels = torch.from_numpy((pictures.astype(np.float32) / 255 - _MEAN) / _STD)
    with torch.inference_mode():
        large = (
            torch.nn.functional.interpolate(b, size, mode="bicubic") for b in pixels.split(_BATCH)
        )
        parts = [model(batch.to(model.dtype)).pooler_output.flatten(1) for batch in large]
    return torch.cat(parts).float().numpy()


def features(pictures: np.ndarray, encode: Callable, folder: Path) -> np.ndarray:
    blocks = []
    for start in trange(0, len(pictures), _BLOCK, desc="encoding"):
        path, partial_path = folder / f"{start}.npy", folder / "unfinished.npy"
        if not path.exists():
            np.save(partial_path, encode(pictures[start : start + _BLOCK]))
            partial_path.rename(path)
        blocks.append(np.load(path))
    return np.concatenate(blocks)


def logistic_holdout(share: float, seed: int) -> Any:
    validation = ShuffleSplit(1, test_size=0.2, random_state=seed)
    tuned = GridSearchCV(LogisticRegression(max_iter=300), {"C": [0.001, 0.01, 0.1]}, cv=validation)
    model = make_pipeline(StandardScaler(), tuned)
    return PlainHoldout(model, share, seed, DELTA)


# Nothing of ours is tuned: each has its default C and width.
METHODS: dict[str, Callable[[int], Any]] = {
    "hold-out of logistic regression, 1/2": partial(logistic_holdout, 1 / 2),
    "hold-out of logistic regression, 2/3": partial(logistic_holdout, 2 / 3),
    "hold-out of the SVM": lambda seed: CompressionSVC(max_picks=0, delta=DELTA, random_state=seed),
    "PriorSVC": lambda seed: PriorSVC(C=1, fit_intercept=False, delta=DELTA, random_state=seed),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with cifar10.npz; else OpenML")
    parser.add_argument("--encoder", default="facebook/dinov2-small", help="a hub name or a folder")
    parser.add_argument(
        "--size", type=int, default=140, help="pixels a side, as the encoder sees them"
    )
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument("--results", type=Path, default=RESULTS, help="for the features and ledger")
    args = parser.parse_args()
    folder = args.results / f"cifar10-{Path(args.encoder).name}-{args.size}-{args.dtype}"
    ledger = Ledger(folder / "ledger.jsonl")
    pictures, y = read_images("cifar10", args.data)
    X = features(
        pictures, partial(encode, name=args.encoder, size=args.size, dtype=args.dtype), folder
    )
    data = X[:-TEST_ROWS], X[-TEST_ROWS:], y[:-TEST_ROWS], y[-TEST_ROWS:]
    rows = []
    for method in args.methods:
        runs = [
            ledger.measure((method, seed), partial(measure, METHODS[method](seed), *data))
            for seed in range(args.splits)
        ]
        bound, error, seconds = (
            np.mean([r[k] for r in runs]) for k in ("risk_bound", "error", "seconds")
        )
        rows.append([method, short(bound, 4), short(error, 4), f"{seconds:.0f}"])
    print_machine()
    print_table(f"CIFAR-10 at δ = {DELTA}", ["", "risk_bound", "test error", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
