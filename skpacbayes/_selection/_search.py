"""Run a planned search: fit each pipeline's steps once, and deal the batches out."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf, nan
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline
from tqdm.auto import tqdm

from .._core._attributes import install, task_of
from .._core._records import PathPolicy
from .._core._sample import Sample
from ._batches import certify_batch, read_by, screen_batch
from ._broadcast import broadcast
from ._parallel import results_of
from ._payment import hopeful, payments
from ._plan import Candidate, batched, final_step, grouped
from ._steps import FittedSteps, fit_steps
from ._trials import Trial, tabulate


@dataclass
class Search:
    """The state of one search over one split."""

    plan: list[Candidate]
    sample: Sample
    criterion: str
    certify_all: bool
    n_jobs: int | None
    verbose: bool
    batch_size: int | None
    trials: dict[int, Trial] = field(default_factory=dict)
    prior_risks: dict[int, float] = field(default_factory=dict)
    fitted_steps: dict[Hashable, FittedSteps] = field(default_factory=dict)
    prepared: dict[Hashable, Any] = field(default_factory=dict)

    def run(self) -> tuple[Candidate, Any]:
        """Fill `trials`, and give the winner with its fitted model."""
        for candidate in self.plan:
            candidate.final._check_sample(self.sample)
        families = [self._entrants(f) for f in grouped(self.plan, lambda c: c.family)]
        paid = payments(families, self.prior_risks, len(self.sample.prior))
        if not self.certify_all:
            families = [hopeful(f, self.prior_risks, len(self.sample.prior)) for f in families]
        entrants = [candidate for family in families for candidate in family]
        policy = PathPolicy(self.criterion, prune=not self.certify_all)

        def arguments(batch: list[Candidate]) -> tuple[Any, ...]:
            return [paid[candidate.position] for candidate in batch], policy

        best: tuple[tuple, Candidate, Any] | None = None
        for candidate, result in self._map(entrants, self.sample, certify_batch, arguments):
            trial, fitted = (
                (Trial.failed(result), None) if isinstance(result, Exception) else result
            )
            self.trials[candidate.position] = trial
            key = trial.merit(self.criterion), candidate.position
            if fitted is not None and (best is None or key < best[0]):
                best = key, candidate, fitted
        if best is None:
            raise self._cause(entrants or self.plan)
        _, winner, fitted = best
        return winner, _joined(winner, self.fitted_steps[winner.steps_key], fitted)

    def refit(self, winner: Candidate, certified: Any) -> tuple[Any, Sequence[Warning]]:
        """Train the winner's settings on all the rows, starting from the certified model."""
        everything = replace(self.sample, prior_mask=np.ones(len(self.sample.rows), bool))
        steps = fit_steps(winner.model, everything)
        final, sample = read_by(winner.final, steps.apply(everything).prior_only())
        if winner.traits.prepare_key is not None:
            sample = replace(sample, prepared=final._prepare(sample))
        task = task_of(final, sample)
        fitted = final._refit(sample, task, final_step(certified)[1]._restore())
        install(final, fitted, None, everything, task)
        return _joined(winner, steps, final), fitted.warnings()

    def results(self) -> dict[str, Any]:
        """Tabulate the candidates."""
        trials = [
            replace(self.trials[i], prior_risk=self.prior_risks.get(i, nan))
            for i in range(len(self.plan))
        ]
        high = task_of(self.plan[0].final, self.sample).first._high
        return tabulate([c.params for c in self.plan], trials, self.criterion, high)

    def failure_warnings(self) -> list[Warning]:
        """Warn if some candidates have failed."""
        failed = [c for c in self.plan if self.trials[c.position].error is not None]
        if not failed:
            return []
        count = f"{len(failed)} of {len(self.plan)} candidates failed."
        return [FitFailedWarning(f"{count} {self._error_of(failed[0])}")]

    def _entrants(self, family: list[Candidate]) -> list[Candidate]:
        """Decide, from the prior rows, which candidates of one estimator will be certified."""
        if len(family) == 1 or not len(self.sample.prior):
            return family
        screens = all(c.traits.screens for c in family) and not self.certify_all
        if not (screens or all(c.traits.weighs for c in family)):
            return family
        # Not even a failure here may rest on a bound row.
        for candidate, risk in self._map(family, self.sample.prior_only(), screen_batch):
            if isinstance(risk, Exception):
                self.trials[candidate.position] = Trial.failed(risk)
                continue
            self.trials[candidate.position] = Trial("pruned" if risk == inf else "screened")
            if risk != inf:
                self.prior_risks[candidate.position] = risk
        if not screens:
            return family
        estimated = [c for c in family if c.position in self.prior_risks]
        return sorted(estimated, key=lambda c: self.prior_risks[c.position])[:1]

    def _map(
        self,
        candidates: list[Candidate],
        sample: Sample,
        work: Callable,
        arguments: Callable[[list[Candidate]], Sequence[Any]] = lambda batch: (),
    ) -> Iterator[tuple[Candidate, Any]]:
        """Yield each candidate with its result, or with the error of its leading steps."""
        with tqdm(total=len(candidates), unit="candidate", disable=not self.verbose) as progress:
            for group in grouped(candidates, lambda c: c.input_key):
                try:
                    given = self._input(group[0], sample)
                except Exception as error:
                    yield from ((candidate, error) for candidate in group)
                    progress.update(len(group))
                    continue
                batches = batched(group, self.batch_size)
                threads = all(c.traits.releases_gil for c in group)
                with broadcast(given) as handle:
                    calls = (([c.final for c in own], handle, *arguments(own)) for own in batches)
                    results = results_of(work, calls, self.n_jobs, threads=threads)
                    for batch, outcomes in zip(batches, results, strict=True):
                        yield from zip(batch, outcomes, strict=True)
                        progress.update(len(batch))

    def _input(self, candidate: Candidate, sample: Sample) -> Sample:
        """Give the sample as a candidate's estimator gets it, learning each thing only once."""
        if candidate.steps_key not in self.fitted_steps:
            self.fitted_steps[candidate.steps_key] = fit_steps(candidate.model, self.sample)
        given = self.fitted_steps[candidate.steps_key].apply(sample)
        if sample.prior_mask.all():
            given = given.prior_only()
        if candidate.traits.prepare_key is None:
            return given
        if candidate.input_key not in self.prepared:
            final, prior = read_by(candidate.final, given.prior_only())
            self.prepared[candidate.input_key] = final._prepare(prior)
        return replace(given, prepared=self.prepared[candidate.input_key])

    def _cause(self, failed: list[Candidate]) -> Exception:
        error = self.trials[failed[0].position].error
        kind = TypeError if isinstance(error, TypeError) else ValueError
        summary = kind(f"No candidate could be certified. {self._error_of(failed[0])}")
        summary.__cause__ = error
        return summary

    def _error_of(self, candidate: Candidate) -> str:
        error = self.trials[candidate.position].error
        return f"With {candidate.params}: {type(error).__name__}: {error}"


def _joined(candidate: Candidate, steps: FittedSteps, final: Any) -> Any:
    model = candidate.model
    return steps.before(model, final) if isinstance(model, Pipeline) else final
