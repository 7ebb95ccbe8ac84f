"""Share δ among the candidates, train them, and keep the one of least bound."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf, log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import FitFailedWarning
from tqdm.auto import tqdm

from .._core._method import PathPolicy, TrainedCandidate, as_searchable
from .._core._parameters import set_attributes
from .._core._sample import Sample
from .._core._task import Payment, Task
from .._strategies import EvenWeights, Priors, Shares
from ..risks._names import risks_of
from ._batches import Entry, Goal, Report, Trial, batched, certify_batch, estimate_batch
from ._candidate import Candidate, Winner, grouped
from ._parallel import SampleHandle, broadcast, results_of
from ._steps import Inputs
from ._uncertified import train_on_all_rows


class SearchOptions(NamedTuple):
    """The selector's parameters. The defaults are those of a plain fit."""

    criterion: str = "risk_bound"
    certify_all: bool = False
    n_jobs: int | None = None
    batch_size: int | None = None
    verbose: bool | int = False
    uses_joblib: bool = False  # a plain fit runs where it is called, whatever backend is set


@dataclass(eq=False)
class Search:
    """One search over one split. `trials` says how each candidate ended."""

    candidates: Sequence[Candidate]
    options: SearchOptions
    outer_count: int = 1  # the candidates of other tools' searches, of which this is one
    trials: dict[int, Trial] = field(default_factory=dict)

    def run(self, sample: Sample) -> Winner:
        """Settle every payment before any bound row is seen, and then train."""
        for candidate in self.candidates:
            _check_sample(candidate, sample)
        self.inputs = Inputs(sample)
        # A candidate that nothing below reaches has been pruned.
        self.trials = {candidate.position: Trial("pruned") for candidate in self.candidates}
        payments = self._payments(sample.n_prior)
        entrants = [c for c in self.candidates if c.position in payments]
        policy = PathPolicy(prune=not self.options.certify_all, alone=len(self.candidates) == 1)

        def arguments(batch: list[Candidate]) -> tuple[Any, ...]:
            entries = [
                Entry(payments[c.position], self.trials[c.position].prior_risk) for c in batch
            ]
            return entries, policy, self.options.criterion

        trained = (  # lazily, so that only the best model so far stays in memory
            (candidate, report.trained, own)
            for candidate, report, own in self._map(entrants, certify_batch, arguments)
            if report.trained is not None and own is not None
        )
        best = min(trained, key=lambda found: self._rank(found[0]), default=None)
        if best is None:
            raise self._cause()
        return self._winner(*best, payments[best[0].position])

    def _payments(self, n_prior_rows: int) -> dict[int, Payment]:
        """Give each estimator of a list an equal part of δ, for its strategy to share out.

        Only the candidates that are to be certified get a payment, but all with a weight count.
        """
        families = []
        for family in grouped(self.candidates, lambda c: c.family):
            priors = grouped(family, lambda c: c.prior_key)
            if (shares := self._shares(priors, n_prior_rows)).weights.any():
                families.append((priors, shares))
        n_priors = sum(np.count_nonzero(shares.weights) for _, shares in families)
        payments: dict[int, Payment] = {}
        for priors, (weights, to_certify) in families:
            for k in np.flatnonzero(to_certify):
                cost = log(len(families) / weights[k])
                payment = Payment(int(n_priors), cost).times(self.outer_count)
                payments |= {candidate.position: payment for candidate in priors[k]}
        return payments

    def _shares(self, priors: list[list[Candidate]], n_prior_rows: int) -> Shares:
        """Ask the strategy of a family's methods, if they agree on one and it has rows to go by."""
        strategy, *others = {c.searchable.strategy for same in priors for c in same}
        if others or self.options.certify_all or len(priors) == 1 or not n_prior_rows:
            strategy = EvenWeights()
        shares = strategy.share(Priors(len(priors), n_prior_rows, partial(self._estimate, priors)))
        if (shares.weights < 0).any() or not shares.weights.sum() <= 1 + 1e-12:
            raise AssertionError(f"{strategy} gave weights that are no shares of delta.")
        return shares._replace(to_certify=shares.to_certify & (shares.weights > 0))

    def _estimate(
        self,
        priors: list[list[Candidate]],
        among: NDArray | None = None,
        most_rows: int | None = None,
    ) -> NDArray:
        """Serve as a strategy's `Estimates`. The trials keep them, for `results_` and training."""
        chosen = range(len(priors)) if among is None else np.flatnonzero(among)
        firsts = {priors[k][0].position: k for k in chosen}
        risks = np.full(len(priors), inf)
        entrants = [priors[k][0] for k in chosen]
        for first, report, _ in self._map(
            entrants, estimate_batch, lambda _: (most_rows,), prior_only=True
        ):
            k = firsts[first.position]
            if report.trial.status == "screened":
                risks[k] = report.trial.prior_risk
            self.trials |= {other.position: self.trials[first.position] for other in priors[k]}
        return risks

    def _map(
        self,
        candidates: list[Candidate],
        work: Callable,
        arguments: Callable[[list[Candidate]], Sequence[Any]],
        *,
        prior_only: bool = False,
    ) -> Iterator[tuple[Candidate, Report, Sample | None]]:
        """Run `work` on batches, and note and yield each candidate's report with its sample."""
        options, first = self.options, self.candidates[0].estimator
        goal = Goal(risks_of(first), first.delta)
        with tqdm(total=len(candidates), unit="candidate", disable=not options.verbose) as progress:
            for group in grouped(candidates, lambda c: c.input_key):
                try:
                    sample = self.inputs.sample_for(group[0], prior_only=prior_only)
                except Exception as error:
                    for candidate in group:
                        self._note(candidate, Trial.failed(error))
                        yield candidate, Report(Trial.failed(error)), None
                    progress.update(len(group))
                    continue
                batches = batched(group, options.batch_size)
                calls = [([c.method for c in own], goal, *arguments(own)) for own in batches]
                for batch, reports in zip(batches, self._results(work, calls, sample), strict=True):
                    for candidate, report in zip(batch, reports, strict=True):
                        self._note(candidate, report.trial)
                        yield candidate, report, sample
                    progress.update(len(batch))

    def _results(self, work: Callable, calls: list[tuple], sample: Sample) -> Iterator[Any]:
        if not self.options.uses_joblib:
            yield from (work(methods, SampleHandle(sample), *rest) for methods, *rest in calls)
            return
        threads = all(as_searchable(m).releases_gil for methods, *_ in calls for m in methods)
        with broadcast(sample) as handle:
            sent = ((methods, handle, *rest) for methods, *rest in calls)
            yield from results_of(work, sent, self.options.n_jobs, threads=threads)

    def _note(self, candidate: Candidate, trial: Trial) -> None:
        """Record a trial, with the time of the earlier ones and the latest estimate."""
        if (earlier := self.trials[candidate.position]).status == "screened":
            trial = replace(trial, seconds=earlier.seconds + trial.seconds)
            if trial.status != "screened":
                trial = replace(trial, prior_risk=earlier.prior_risk)
        self.trials[candidate.position] = trial

    def _rank(self, candidate: Candidate) -> tuple[Any, ...]:
        return self.trials[candidate.position].merit(self.options.criterion), candidate.position

    def _winner(
        self, candidate: Candidate, result: TrainedCandidate, sample: Sample, payment: Payment
    ) -> Winner:
        model = self.inputs.fitted_model(candidate, result.fitted, sample)
        prior = sample.prior if sample.n_resampled else None
        for_verification = {
            "_resampled_": None if prior is None else {"X": prior.X, "y": prior.y},
            "_search_": {"n_priors": payment.n_priors, "cost": payment.cost},
        }
        set_attributes(candidate.estimator, for_verification)
        task = Task.of(candidate.estimator, sample, payment)
        return Winner(candidate, model, result.fitted, result.proof, sample, task, self.outer_count)

    def refit(self, winner: Winner) -> tuple[Any, Sequence[Warning]]:
        """Train the winner's settings on all the rows, starting from the certified model."""
        return train_on_all_rows(winner.candidate, self.inputs.sample, winner.fitted)

    def failure_warnings(self) -> list[Warning]:
        """Warn if some candidates have failed."""
        if not (failed := self._failed()):
            return []
        count = f"{len(failed)} of {len(self.candidates)} candidates failed."
        return [FitFailedWarning(f"{count} {self._error_of(failed[0])}")]

    def _failed(self) -> list[Candidate]:
        return [c for c in self.candidates if self.trials[c.position].error is not None]

    def _cause(self) -> Exception:
        if not self._failed():
            return AssertionError("The search's strategy chose no candidate to certify.")
        failed = self._failed()[0]
        error = self.trials[failed.position].error
        if len(self.candidates) == 1 and error is not None:
            return error
        kind = TypeError if isinstance(error, TypeError) else ValueError
        summary = kind(f"No candidate could be certified. {self._error_of(failed)}")
        summary.__cause__ = error
        return summary

    def _error_of(self, candidate: Candidate) -> str:
        error = self.trials[candidate.position].error
        return f"With {candidate.params}: {type(error).__name__}: {error}"


def _check_sample(candidate: Candidate, sample: Sample) -> None:
    """Refuse, before any training, a sample that the risks or the method cannot take."""
    estimator = candidate.estimator
    task = Task.on(sample.outcomes(sample.rows), risks_of(estimator), estimator.delta)
    task.check_groups()
    task.check_labels()
    candidate.method.check(sample)
