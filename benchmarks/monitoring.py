"""Measure RiskMonitor's false alarms and delays beside MAPIE's, and the bound for a period."""

import argparse
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from protocol import print_machine, print_table, short
from scipy.special import gammainc, gammaln
from sklearn.ensemble import HistGradientBoostingClassifier

from skpacbayes import RiskMonitor, certify_predictions
from skpacbayes.bounds import binomial_tail_bound, chernoff_bound
from skpacbayes.bounds._alarm import Wealth, log_gains, stakes_against
from skpacbayes.bounds._period import period_bound

DELTA, BATCH = 0.05, 50
HORIZON = 30_000  # rows after the change


class Streams:
    """The monitor's own bets, on many streams at once."""

    def __init__(self, limit: float, count: int) -> None:
        self.limit, self.stakes = limit, stakes_against(limit)
        self.wealth = Wealth.start(len(self.stakes))
        self.alarm_at = np.full(count, np.inf)

    def take(self, losses: list[float], counts: list[Any], counted: int, row: int) -> None:
        gains = log_gains(np.array(losses), np.stack(counts, axis=1), self.limit, self.stakes)
        self.wealth = self.wealth.after(gains, counted)
        rings = self.wealth.log_total() >= -np.log(DELTA)
        self.alarm_at[rings] = np.minimum(self.alarm_at[rings], row)


def false_alarms(args: argparse.Namespace) -> None:
    count, rows, limit = 2000, 50_000, 0.1
    random = np.random.default_rng(0)
    plain, calming, swinging, bursts, planted = (Streams(limit, count) for _ in range(5))
    was_high, was_wild = np.ones(count, bool), np.ones(count, bool)
    for row in range(BATCH, rows + 1, BATCH):
        errors = random.binomial(BATCH, limit, count)
        plain.take([0, 1], [BATCH - errors, errors], row, row)
        planted.take([1], [errors], row, row)
        planted.take([0], [BATCH - errors], row, row)

        errors = random.binomial(BATCH, np.where(was_high, limit, limit / 2))
        calming.take([0, 1], [BATCH - errors, errors], row, row)
        was_high = errors >= 2

        whole = random.binomial(BATCH, np.where(was_wild, limit, 0))
        fifths = random.binomial(BATCH, np.where(was_wild, 0, 5 * limit))
        swinging.take([0, 0.2, 1], [BATCH - whole - fifths, fifths, whole], row, row)
        was_wild = whole + 0.2 * fifths >= 0.9 * BATCH * limit

        errors = random.binomial(BATCH, 0.15 if row // 1000 % 2 else 0.05, count)
        bursts.take([0, 1], [BATCH - errors, errors], row, row)

    def rings_when_sorted() -> bool:
        monitor, size = RiskMonitor(limit, delta=DELTA), 2500
        for errors in random.binomial(size, limit, rows // size):
            monitor.update(np.zeros(size, bool), np.arange(size) < errors)
        return monitor.alarm_at is not None

    rung = {
        "independent": np.isfinite(plain.alarm_at),
        "dependent: the error halves after a good batch": np.isfinite(calming.alarm_at),
        "dependent: the losses swing more after a bad batch": np.isfinite(swinging.alarm_at),
        "batches of 2,500, each with its errors first": [rings_when_sorted() for _ in range(count)],
        "planted fault: it also decides inside sorted batches": np.isfinite(planted.alarm_at),
        "claim broken: .05 and .15 by turns, 1,000 rows each": np.isfinite(bursts.alarm_at),
    }
    table = [(name, f"{np.mean(own):.1%}") for name, own in rung.items()]
    print_table(f"Alarms in {count:,} streams of {rows:,} rows", ["stream", "rang"], table)


class Case(NamedTuple):
    limit: float  # on the share of errors, or of misses
    good_rows: int
    before: float
    after: float
    positives: float = 1.0  # below 1, the risk is a recall


CASES = [
    Case(0.1, 0, 0.1, 0.15),
    Case(0.1, 5000, 0.1, 0.15),
    Case(0.1, 5000, 0.1, 0.2),
    Case(0.1, 50_000, 0.1, 0.2),
    Case(0.1, 5000, 0.08, 0.15),
    Case(0.005, 0, 0.005, 0.01),
    Case(0.005, 5000, 0.005, 0.01),
    Case(0.4, 0, 0.4, 0.5),
    Case(0.4, 5000, 0.4, 0.5),
    Case(0.1, 0, 0.1, 0.2, 0.2),
    Case(0.1, 5000, 0.1, 0.2, 0.2),
]


def mapie_rings_at(losses: np.ndarray, limit: float, boundary: Any) -> float:
    """Find the first loss at which MAPIE's lower bound passes the limit, with no root search."""
    t, sums = np.arange(1, len(losses) + 1), np.cumsum(losses)
    variance = np.cumsum((losses - np.append(0.5, (sums / t)[:-1])) ** 2)
    excess = sums - limit * t
    near = np.flatnonzero(excess > np.sqrt(variance))
    for rows in np.array_split(near, len(near) // 1000 + 1):
        shape = variance[rows] + boundary.rho
        x = shape + excess[rows]
        logs = gammaln(shape) + np.log(gammainc(shape, x)) - shape * np.log(x) + x - boundary.rho
        for row in rows[logs + boundary.leading_constant > np.log(4 / DELTA)]:
            return row
    return np.inf


def delays(args: argparse.Namespace) -> None:
    from mapie.exchangeability_testing import RiskMonitoring
    from mapie.exchangeability_testing.bounds import GammaExponentialMixtureBound

    boundary, table = GammaExponentialMixtureBound(1, 1, DELTA / 4), []
    for seed, case in enumerate(CASES):
        random, n = np.random.default_rng(seed), case.good_rows + HORIZON
        y = random.random(n) < case.positives
        chances = np.where(np.arange(n) < case.good_rows, case.before, case.after) * y
        wrong = np.array([random.random(n) < chances for _ in range(args.streams)])

        ours, counted = Streams(case.limit, args.streams), np.cumsum(y)
        for row in range(BATCH, n + 1, BATCH):
            errors, size = wrong[:, row - BATCH : row].sum(axis=1), y[row - BATCH : row].sum()
            ours.take([0, 1], [size - errors, errors], counted[row - 1], row)
            if np.isfinite(ours.alarm_at).all():
                break
        found = np.array([mapie_rings_at(own[y], case.limit, boundary) for own in wrong])
        at_row = np.append(np.flatnonzero(y), np.inf)[np.minimum(found, y.sum()).astype(int)]
        theirs = (np.floor(at_row / BATCH) + 1) * BATCH

        # Both libraries themselves must agree with those quicker copies.
        is_recall = case.positives < 1
        for k in np.flatnonzero(np.isfinite(theirs))[: args.checked]:
            labels, answers = y.astype(int), (y ^ wrong[k]).astype(int)
            monitor = RiskMonitor(1 - case.limit, risk="recall") if is_recall else None
            monitor = monitor or RiskMonitor(case.limit)
            for row in range(0, int(ours.alarm_at[k]), BATCH):
                monitor.update(labels[row : row + BATCH], answers[row : row + BATCH])
            assert monitor.alarm_at == ours.alarm_at[k]
            risk = "recall" if is_recall else "accuracy"
            rival = RiskMonitoring(risk, test_level=DELTA, threshold=case.limit, warn=False)
            rival.update(labels[: int(theirs[k])], answers[: int(theirs[k])])
            passed = rival.online_risk_lower_bound_sequence_history > case.limit
            assert passed.any()
            assert passed.argmax() == found[k]

        # A false alarm before the change is no quick detection.
        medians = [
            np.median(own[own > case.good_rows]) - case.good_rows for own in (ours.alarm_at, theirs)
        ]
        figures = (case.limit, case.before, case.after)
        limit, before, after = (f"{1 - own if is_recall else own:g}" for own in figures)
        table.append(
            (
                f"recall ≥ {limit}" if is_recall else f"error ≤ {limit}",
                f"{case.good_rows:,} at {before}" if case.good_rows else "none",
                after,
                *(f"{own:,.0f}" for own in medians),
                f"{medians[0] / medians[1]:.2f}",
            )
        )
    header = ["claim", "good rows", "then", "RiskMonitor", "MAPIE", "ratio"]
    print_table("Median rows from the change to the alarm", header, table)


def worst_failure(bounds: np.ndarray, steps: int = 10) -> float:
    """Give the failures of `bounds[k]`, for k errors, on the worst stream that there is.

    Each row's chance of an error is a multiple of 1/steps, and may depend on the whole past.
    """
    n = len(bounds) - 1
    fails = (np.arange(n * steps + 1) / (n * steps) > bounds[:, None]).astype(float)
    for _ in range(n):
        width = fails.shape[1] - steps
        shifted = [(i / steps, fails[:, i : i + width]) for i in range(steps + 1)]
        fails = np.max([m * after[1:] + (1 - m) * after[:-1] for m, after in shifted], axis=0)
    return fails.item()


def periods(args: argparse.Namespace) -> None:
    rates, table = (0, 0.01, 0.1, 0.5), []
    for n in (100, 1000, 10_000, 1_000_000):
        ours = np.array([period_bound(np.arange(n) < q * n, DELTA, n) for q in rates])
        tails = binomial_tail_bound(np.multiply(rates, n), n, DELTA)
        table.append((f"{n:,}", *(f"{own:.2f}" for own in (ours - rates) / (tails - rates))))
    print_table("A period's margin over the binomial tail's", ["rows", *rates], table)

    n = 200
    errors = np.arange(n + 1)
    bounds = {
        "binomial tail": binomial_tail_bound(errors, n, DELTA),
        "betting bound": chernoff_bound(errors / n, n, DELTA),
        "period": np.array([period_bound(np.arange(n) < k, DELTA, n) for k in errors]),
    }
    table = [(name, f"{worst_failure(own):.1%}") for name, own in bounds.items()]
    print_table(f"Failures on the worst stream of {n} rows", ["bound", "fails"], table)


def watched(certificate: Any, y: np.ndarray, answers: np.ndarray, size: int) -> RiskMonitor:
    monitor = RiskMonitor.from_certificate(certificate, delta=DELTA)
    for row in range(0, len(y), size):
        monitor.update(y[row : row + size], answers[row : row + size])
    return monitor


def series(args: argparse.Namespace) -> None:
    table = []
    for name, batch in (("flights", 50), ("trains", 7)):
        frame = pd.read_csv(args.data / "series" / f"{name}.csv.gz")
        dates, y = pd.to_datetime(frame.iloc[:, 0]), frame["target"].to_numpy()
        X = frame.iloc[:, 1:-1].assign(weekday=dates.dt.day_of_week)
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        for share in (0.2, 0.4, 0.6):
            start, stop = int(share * len(y)), int((share + 0.15) * len(y))
            model = HistGradientBoostingClassifier(random_state=0).fit(X[:start], y[:start])
            answers = model.predict(X)
            wrong, period = answers != y, slice(start, stop)
            certificate = certify_predictions(
                y[period], answers[period], time=dates[period].to_numpy(), delta=DELTA
            )
            monitor, slow = (
                watched(certificate, y[stop:], answers[stop:], size) for size in (batch, 30 * batch)
            )
            late = "–" if slow.alarm_at is None else dates[stop + slow.alarm_at - 1].date()
            began = rang = during = "–"
            if monitor.alarm_at is not None:
                first, last = stop + monitor._watches[0].onset.row, stop + monitor.alarm_at
                began, rang = (dates[row].date() for row in (first, last - 1))
                during = short(wrong[first:last].mean())
            figures = wrong[period].mean(), certificate.risk_bound, wrong[stop:].mean()
            alarms = began, rang, during, late
            table.append((name, dates[stop].date(), *map(short, figures), *alarms))
    header = ["series", "watched from", "period's error", "bound", "later error"]
    header += ["trouble began", "alarm", "error between", "alarm in large batches"]
    print_table("Real series", header, table)


def timing(args: argparse.Namespace) -> None:
    print_machine()
    random, table = np.random.default_rng(0), []
    for n in (100, 1_000_000):
        monitor = RiskMonitor(0.1)
        for errors in random.random((n // 100, 100)) < 0.05:
            monitor.update(np.zeros(100, int), errors.astype(int))
        seconds = []
        for error in random.random(200) < 0.05:
            start = time.perf_counter()
            monitor.update([0], [int(error)])
            seconds.append(time.perf_counter() - start)
        table.append((f"{n:,}", f"{1000 * np.median(seconds):.2f}"))
    print_table("An update of one row", ["rows before", "ms"], table)


PARTS = {part.__name__: part for part in (false_alarms, delays, periods, series, timing)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(PARTS))
    parser.add_argument("--data", type=Path, help="a folder with series/")
    parser.add_argument("--streams", type=int, default=500, help="for each delay")
    parser.add_argument("--checked", type=int, default=3, help="of those, run by both libraries")
    arguments = parser.parse_args()
    if "series" in arguments.parts and arguments.data is None:
        parser.error("series needs --data")
    for chosen in arguments.parts:
        PARTS[chosen](arguments)
