"""Certify networks on MNIST and CIFAR-10, and print the table of docs/benchmarks/networks.md.

    python benchmarks/networks.py --data FOLDER [ROW ...]

FOLDER holds mnist.npz and cifar10.npz (uint8 arrays x_train, y_train, x_test, y_test); without
it the data come from OpenML. A ROW is a name such as mnist-dense-learned-quad, or its beginning.
Each learnt prior and each finished row is kept in --results, so an interrupted run resumes.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from images import TEST_ROWS, read_images
from torch import nn
from tqdm.auto import trange

from skpacbayes.bounds import binomial_tail_bound
from skpacbayes.nn import PACBayesNetClassifier

SEED = 0
DELTA = 0.035
PRIOR_BATCH = 128
PRIOR_WARM_UP = 0.15
PRIOR_WEIGHT_DECAY = 0.05
POSTERIOR_BATCH = 250
RANDOM_PRIOR_EPOCHS = 15
OBJECTIVES = ("quad", "lambda", "classic", "bbb")


class Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


def block(n_in: int, n_out: int, pool: bool = False) -> nn.Sequential:
    # Pooling before the normalisation saves three quarters of its work.
    return nn.Sequential(
        nn.Conv2d(n_in, n_out, 3, padding=1, bias=False),
        nn.MaxPool2d(2) if pool else nn.Identity(),
        nn.BatchNorm2d(n_out),
        nn.ReLU(),
    )


def mnist_dense() -> nn.Module:
    generator, layers = torch.Generator().manual_seed(SEED), [nn.Flatten()]
    for n_in, n_out in pairwise((784, 600, 600, 10)):
        linear = nn.Linear(n_in, n_out)
        nn.init.normal_(linear.weight, std=n_in**-0.5, generator=generator)
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU(), nn.Dropout(0.1)]
    return nn.Sequential(*layers[:-2])


def mnist_conv() -> nn.Module:
    return nn.Sequential(
        block(1, 32, pool=True),
        block(32, 64, pool=True),
        nn.Flatten(),
        nn.Linear(64 * 7 * 7, 128),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(128, 10),
    )


def cifar_resnet() -> nn.Module:
    return nn.Sequential(
        block(3, 32),
        block(32, 64, pool=True),
        Residual(block(64, 64), block(64, 64)),
        block(64, 128, pool=True),
        block(128, 256, pool=True),
        Residual(block(256, 256), block(256, 256)),
        nn.AvgPool2d(4),
        nn.Flatten(),
        nn.Linear(256, 10),
    )


def distort(images: torch.Tensor) -> torch.Tensor:
    """Shift each digit by up to two pixels, and stretch, shear and turn it a little."""
    reach = torch.tensor([[0.15, 0.2, 0.14], [0.2, 0.15, 0.14]])
    maps = torch.eye(2, 3) + reach * (2 * torch.rand(len(images), 2, 3) - 1)
    grid = nn.functional.affine_grid(maps.to(images), list(images.shape), align_corners=False)
    return nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def crop_and_flip(images: torch.Tensor) -> torch.Tensor:
    """Shift each picture by up to three pixels, and mirror half of them."""
    padded = nn.functional.pad(images, (3, 3, 3, 3), mode="reflect")
    corners = torch.randint(7, (len(images), 2)).tolist()
    crops = torch.stack([padded[i, :, a : a + 32, b : b + 32] for i, (a, b) in enumerate(corners)])
    mirror = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
    return torch.where(mirror, crops.flip(3), crops)


@dataclass(frozen=True)
class Network:
    data: str
    build: Callable[[], nn.Module]
    augment: Callable[[torch.Tensor], torch.Tensor]
    prior_fraction: float
    prior_epochs: int
    prior_learning_rate: float
    epochs: int
    n_draws: int


NETWORKS = {
    "mnist-dense": Network("mnist", mnist_dense, distort, 0.5, 60, 0.002, 5, 600_000),
    "mnist-conv": Network("mnist", mnist_conv, distort, 0.5, 25, 0.003, 2, 300_000),
    "cifar10-resnet": Network("cifar10", cifar_resnet, crop_and_flip, 0.7, 14, 0.005, 1, 15_000),
}
ROWS = [
    *(
        f"mnist-{network}-{prior}-{objective}"
        for network in ("dense", "conv")
        for prior in ("learned", "random")
        for objective in OBJECTIVES
    ),
    "cifar10-resnet-learned-quad",
]


@cache
def load(name: str, folder: Path | None) -> tuple[np.ndarray, ...]:
    """Return X, y, X_test, y_test, with images as (channels, height, width)."""
    X, y = read_images(name, folder)
    X = np.ascontiguousarray(X, dtype=np.float32)
    # Each image is scaled by itself: the mean and variance of the data set would leak bound rows.
    X -= X.mean(axis=(1, 2, 3), keepdims=True)
    X /= X.std(axis=(1, 2, 3), keepdims=True) + 1
    return X[:-TEST_ROWS], y[:-TEST_ROWS], X[-TEST_ROWS:], y[-TEST_ROWS:]


def clocks() -> dict[str, float]:
    return {"wall": time.perf_counter(), "cpu": time.process_time()}


def since(start: dict[str, float]) -> dict[str, float]:
    return {clock: now - start[clock] for clock, now in clocks().items()}


def initial(network: Network, device: str) -> nn.Module:
    torch.manual_seed(SEED)
    return network.build().to(device, memory_format=torch.channels_last)


def train(
    module: nn.Module, X: torch.Tensor, y: torch.Tensor, network: Network, args: argparse.Namespace
) -> None:
    """Train an ordinary network with AdamW, at a step size that rises and then falls linearly."""
    device = torch.device(args.device)
    torch.manual_seed(SEED)
    shuffler = torch.Generator().manual_seed(int(torch.randint(2**62, ())))
    optimizer = torch.optim.AdamW(module.parameters(), weight_decay=PRIOR_WEIGHT_DECAY, fused=True)
    n_batches = math.ceil(len(X) / PRIOR_BATCH)
    module.train()
    for epoch in trange(network.prior_epochs, desc="prior", unit="epoch"):
        batches = torch.randperm(len(X), generator=shuffler).tensor_split(n_batches)
        for step, rows in enumerate(batches, start=epoch * n_batches):
            done = (step + 0.5) / (n_batches * network.prior_epochs)
            ramp = min(done / PRIOR_WARM_UP, (1 - done) / (1 - PRIOR_WARM_UP))
            optimizer.param_groups[0]["lr"] = network.prior_learning_rate * ramp
            batch = network.augment(X[rows].to(device))
            with torch.autocast(device.type, torch.bfloat16, enabled=not args.float32):
                scores = module(batch)
            nn.functional.cross_entropy(scores.float(), y[rows].to(device)).backward()
            optimizer.step()
            optimizer.zero_grad()


@torch.no_grad()
def count_errors(module: nn.Module, X: np.ndarray, y: np.ndarray, device: str) -> int:
    """Count the rows whose true class does not lead outright, so that ties are errors."""
    scores = torch.cat([module(rows.to(device)).cpu() for rows in torch.from_numpy(X).split(256)])
    beaten = scores < scores.gather(1, torch.from_numpy(y)[:, None])
    return int((beaten.sum(dim=1) < scores.shape[1] - 1).sum())


def learn_prior(name: str, args: argparse.Namespace) -> tuple[nn.Module, np.ndarray, dict]:
    """Return the prior network, its rows and its cost, training it unless it is on disk.

    It is trained apart from ``fit`` so that the objectives share one prior and an interruption
    does not lose it.
    """
    network = NETWORKS[name]
    X, y, _, _ = load(network.data, args.data)
    mask = np.random.default_rng(SEED).permutation(len(X)) < network.prior_fraction * len(X)
    module = initial(network, args.device)
    path = args.results / f"{name}-prior.pt"
    if not path.exists():
        start = clocks()
        train(module, torch.from_numpy(X[mask]), torch.from_numpy(y[mask]), network, args)
        torch.save(
            {"weights": module.state_dict(), "cost": since(start)}, path.with_suffix(".part")
        )
        path.with_suffix(".part").replace(path)
    saved = torch.load(path, map_location=args.device)
    module.load_state_dict(saved["weights"])
    return module.eval(), mask, saved["cost"]


def measure(row: str, args: argparse.Namespace) -> dict:
    name, prior, objective = row.rsplit("-", 2)
    network = NETWORKS[name]
    X, y, X_test, y_test = load(network.data, args.data)
    result: dict = {"holdout_bound": None, "prior_cost": {"wall": 0.0, "cpu": 0.0}}
    if prior == "learned":
        module, mask, result["prior_cost"] = learn_prior(name, args)
        errors = count_errors(module, X[~mask], y[~mask], args.device)
        result["holdout_bound"] = float(binomial_tail_bound(errors, (~mask).sum(), DELTA))
    else:
        module, mask = initial(network, args.device), None
    model = PACBayesNetClassifier(
        module,
        objective=objective,
        prior=prior,
        prior_epochs=0,  # a learnt prior is already trained, on the rows of the mask alone
        epochs=network.epochs if prior == "learned" else RANDOM_PRIOR_EPOCHS,
        batch_size=POSTERIOR_BATCH,
        n_draws=network.n_draws if prior == "learned" else len(X) * 2,
        delta=DELTA,
        device=args.device,
        mixed_precision=not args.float32,
        verbose=True,
        random_state=SEED,
    )
    start = clocks()
    model.fit(X, y, prior_mask=mask)
    return result | {
        "fit_cost": since(start),
        "certificate": model.certificate_.to_dict(),
        "test_error": 1 - model.score(X_test, y_test),
        "gibbs_test_error": float(np.mean(model.predict_gibbs(X_test, SEED) != y_test)),
    }


def table(results: dict[str, dict]) -> str:
    def up(bound: float | None) -> str:
        step = Decimal("0.0001")
        return "" if bound is None else str(Decimal(bound).quantize(step, ROUND_CEILING))

    header = ["row", "`gibbs_bound`", "Gibbs test error", "`risk_bound`", "test error"]
    header += ["hold-out bound", "KL", "CPU minutes", "wall minutes"]
    lines = [header, ["---"] * len(header)]
    for row, result in results.items():
        certificate, costs = result["certificate"], (result["prior_cost"], result["fit_cost"])
        lines.append(
            [
                row,
                up(certificate["gibbs_bound"]),
                f"{result['gibbs_test_error']:.4f}",
                up(certificate["risk_bound"]),
                f"{result['test_error']:.4f}",
                up(result["holdout_bound"]),
                f"{certificate['terms']['gibbs_bound']['kl']:.1f}",
                *(f"{sum(cost[clock] for cost in costs) / 60:.1f}" for clock in ("cpu", "wall")),
            ]
        )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", default=[""], metavar="ROW", help="default: all")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results/networks")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--float32", action="store_true", help="for hardware without bfloat16")
    args = parser.parse_args()
    for start in args.rows:
        if not any(row.startswith(start) for row in ROWS):
            parser.error(f"no row begins with {start!r}; the rows are {', '.join(ROWS)}")
    args.results.mkdir(parents=True, exist_ok=True)
    results = {}
    for row in (row for start in args.rows for row in ROWS if row.startswith(start)):
        path = args.results / f"{row}.json"
        if not path.exists():
            print(row, flush=True)
            path.with_suffix(".part").write_text(json.dumps(measure(row, args), indent=1))
            path.with_suffix(".part").replace(path)
        results[row] = json.loads(path.read_text())
    print(table(results))


if __name__ == "__main__":
    main()
