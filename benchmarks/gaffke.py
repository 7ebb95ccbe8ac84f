"""Measure Gaffke's bound beside the betting bound, and beside approximations that are in use."""

import argparse
import time
from typing import Any

import numpy as np
from protocol import print_machine, print_table
from scipy.optimize import brentq
from scipy.stats import multinomial, norm, rankdata
from scipy.stats import t as student

from skpacbayes import certify_predictions
from skpacbayes.bounds import betting_bound, gaffke_bound

DELTA, DRAWS = 0.05, 1000
Z = norm.isf(DELTA)


def compared(estimates: Any, truth: float, *bounds: Any, chances: Any = None) -> list[str]:
    """Give the first bound's mean margin over the others', and how often it and the last fail."""
    ours, *others = (np.average(np.subtract(own, estimates), weights=chances) for own in bounds)
    fails = (np.average(np.less(own, truth), weights=chances) for own in (bounds[0], bounds[-1]))
    return [*(f"{ours / own:.2f}" for own in others), *(f"{own:.1%}" for own in fails)]


def losses() -> None:
    random, table = np.random.default_rng(0), []
    for power, name in ((1, "absolute"), (2, "squared")):
        population = (np.minimum(np.abs(random.standard_t(3, 10**6)), 8) / 8) ** power
        for n in (100, 1000):
            samples = random.choice(population, (DRAWS, n))
            means = samples.mean(axis=1)
            margins = student.isf(DELTA, n - 1) * samples.std(axis=1, ddof=1) / np.sqrt(n)
            bounds = [[own(row, DELTA) for row in samples] for own in (gaffke_bound, betting_bound)]
            table.append((name, n, *compared(means, population.mean(), *bounds, means + margins)))
    header = ["error", "rows", "over betting", "over Student's t", "ours fails", "t fails"]
    print_table("Capped errors", header, table)


def tango(worse: int, better: int, n: int) -> float:
    """Give the upper end of Tango's score interval for a difference of paired rates."""

    def score(difference: float) -> float:
        b = -worse - better + (2 * n - worse + better) * difference
        spread = difference * (1 - difference)
        share = (np.sqrt(b * b + 8 * n * better * spread) - b) / (4 * n)
        deviation = np.sqrt(n * (2 * share + spread))
        return worse - better - n * difference + Z * deviation

    return brentq(score, (worse - better) / n + 1e-9, 1 - 1e-9)


def differences() -> None:
    """Sum over every sample that has a chance to speak of, in place of drawing some."""
    table = []
    for n in (200, 1000):
        a, b = np.triu_indices(n + 1)
        samples = np.column_stack([a, b - a, n - b])
        for worse, better in ((0.01, 0.03), (0.05, 0.05), (0.05, 0.15)):
            chances = multinomial.pmf(samples, n, [better, 1 - better - worse, worse])
            counts, chances = samples[chances > 1e-7], chances[chances > 1e-7]
            ours = [2 * gaffke_bound(np.repeat([0, 0.5, 1], own), DELTA) - 1 for own in counts]
            theirs = [tango(own[2], own[0], n) for own in counts]
            estimates = (counts[:, 2] - counts[:, 0]) / n
            figures = compared(estimates, worse - better, ours, theirs, chances=chances)
            table.append((n, worse, better, *figures))
    header = ["rows", "only the model errs", "only the baseline errs", "over Tango's"]
    print_table("A difference in error", [*header, "ours fails", "Tango's fails"], table)


def aucs() -> None:
    random, table = np.random.default_rng(0), []
    for positives, negatives in ((100, 900), (500, 500)):
        y = np.repeat([1, 0], [positives, negatives])
        for auc in (0.7, 0.8, 0.9):
            estimates, ours, theirs = [], [], []
            for _ in range(DRAWS // 2):
                scores = random.normal(size=len(y)) + np.sqrt(2) * norm.ppf(auc) * y
                ranks = rankdata(scores)
                places = [
                    (ranks[y == k] - rankdata(scores[y == k])) / (y != k).sum() for k in (1, 0)
                ]
                deviation = np.sqrt(sum(own.var(ddof=1) / len(own) for own in places))
                certificate = certify_predictions(y, y_score=scores, risk="roc_auc", delta=DELTA)
                estimates.append(1 - places[0].mean())
                ours.append(certificate.risk_bound)
                theirs.append(estimates[-1] + Z * deviation)
            figures = compared(np.array(estimates), 1 - auc, ours, theirs)
            table.append((f"{positives} + {negatives}", auc, *figures))
    print_table("An AUC", ["rows", "AUC", "over DeLong's", "ours fails", "DeLong's fails"], table)


def timing() -> None:
    print_machine()
    random, table = np.random.default_rng(0), []
    for n in (100, 10_000, 1_000_000):
        row = [f"{n:,}"]
        samples = random.beta(0.5, 2, (5, n))
        for bound in (gaffke_bound, betting_bound):
            seconds = []
            for sample in samples:
                start = time.perf_counter()
                bound(sample, DELTA)
                seconds.append(time.perf_counter() - start)
            row.append(f"{1000 * np.median(seconds):.3g}")
        table.append(row)
    print_table("Milliseconds", ["distinct losses", "Gaffke", "betting"], table)


PARTS = {part.__name__: part for part in (losses, differences, aucs, timing)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(PARTS))
    for chosen in parser.parse_args().parts:
        PARTS[chosen]()
