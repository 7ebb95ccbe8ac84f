"""Run a planned search: fit each pipeline's steps once, and deal the batches out."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf, log, nan
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._core._sample import Sample
from .._core._task import Payment
from ._batches import certify_batch, screen_batch
from ._plan import Candidate, leading_steps
from ._shipping import shipped
from ._steps import fit_steps, transform
from ._trials import Trial, tabulate


@dataclass
class Search:
    """The state of one search over one split."""

    plan: list[Candidate]
    sample: Sample
    criterion: str
    n_jobs: int | None
    verbose: bool
    trials: dict[int, Trial] = field(default_factory=dict)
    prior_risks: dict[int, float] = field(default_factory=dict)
    fitted_steps: dict[Hashable, Pipeline] = field(default_factory=dict)

    def run(self) -> tuple[int, Any]:
        """Fill `trials`, and give the position and the fitted model of the winner."""
        for candidate in self.plan:
            candidate.final._check_sample(self.sample)
        entrants = self.plan
        if len(entrants) > 1 and len(self.sample.prior) and all(c.traits.screens for c in entrants):
            entrants = self._screen()
        # Counted before any of them runs, so failed and pruned candidates are paid for too.
        n_priors = len({candidate.prior_key for candidate in entrants})
        best: tuple[tuple, Candidate, Any] | None = None
        for candidate, result in self._map(
            entrants,
            self.sample,
            certify_batch,
            Payment(n_priors, log(n_priors or 1)),
            self.criterion,
        ):
            trial, fitted = (
                (Trial.failed(result), None) if isinstance(result, Exception) else result
            )
            self.trials[candidate.position] = trial
            key = trial.merit(self.criterion), candidate.position
            if fitted is not None and (best is None or key < best[0]):
                best = key, candidate, fitted
        if best is None:
            raise self._cause(entrants or self.plan)
        _, candidate, fitted = best
        if not isinstance(candidate.model, Pipeline):
            return candidate.position, fitted
        steps = self.fitted_steps.get(candidate.steps_key)
        leading = candidate.model.steps[:-1] if steps is None else steps.steps
        candidate.model.steps = [*leading, (candidate.model.steps[-1][0], fitted)]
        return candidate.position, candidate.model

    def _screen(self) -> list[Candidate]:
        """Choose one candidate from the prior rows. Not even a failure may rest on a bound row."""
        for candidate, risk in self._map(self.plan, self.sample.prior_only(), screen_batch):
            if isinstance(risk, Exception):
                self.trials[candidate.position] = Trial.failed(risk)
                continue
            self.trials[candidate.position] = Trial("pruned" if risk == inf else "screened")
            if risk != inf:
                self.prior_risks[candidate.position] = risk
        if not self.prior_risks:
            return []
        return [self.plan[min(sorted(self.prior_risks), key=self.prior_risks.__getitem__)]]

    def _map(
        self, candidates: list[Candidate], sample: Sample, task: Callable, *arguments: Any
    ) -> Iterator[tuple[Candidate, Any]]:
        """Yield each candidate with its result, or with the error of its leading steps."""
        threads = all(candidate.traits.releases_gil for candidate in candidates)
        with tqdm(total=len(candidates), unit="candidate", disable=not self.verbose) as progress:
            for group in _grouped(candidates, lambda c: c.steps_key):
                try:
                    prepared = self._prepare(group[0], sample)
                except Exception as error:
                    yield from ((candidate, error) for candidate in group)
                    progress.update(len(group))
                    continue
                batches = _grouped(group, lambda c: c.batch_key)
                parallel = Parallel(
                    self.n_jobs, prefer="threads" if threads else None, return_as="generator"
                )
                with shipped(prepared) as handle:
                    results = parallel(
                        delayed(task)([c.final for c in batch], handle, *arguments)
                        for batch in batches
                    )
                    for batch, outcomes in zip(batches, results, strict=True):
                        yield from zip(batch, outcomes, strict=True)
                        progress.update(len(batch))

    def _prepare(self, candidate: Candidate, sample: Sample) -> Sample:
        steps = leading_steps(candidate.model)
        if steps is None:
            return sample
        if candidate.steps_key not in self.fitted_steps:
            self.fitted_steps[candidate.steps_key] = fit_steps(steps, self.sample)
        return sample.with_features(
            transform(self.fitted_steps[candidate.steps_key], sample.rows.X)
        )

    def _cause(self, failed: list[Candidate]) -> Exception:
        first = failed[0]
        error = self.trials[first.position].error
        kind = TypeError if isinstance(error, TypeError) else ValueError
        summary = kind(
            f"No candidate could be certified. With {first.params}: {type(error).__name__}: {error}"
        )
        summary.__cause__ = error
        return summary

    def results(self) -> dict[str, Any]:
        """Tabulate the candidates."""
        trials = [
            replace(self.trials[i], prior_risk=self.prior_risks.get(i, nan))
            for i in range(len(self.plan))
        ]
        return tabulate([candidate.params for candidate in self.plan], trials, self.criterion)


def _grouped(
    candidates: Sequence[Candidate], key: Callable[[Candidate], Hashable]
) -> list[list[Candidate]]:
    groups: dict[Hashable, list[Candidate]] = {}
    for candidate in candidates:
        groups.setdefault(key(candidate), []).append(candidate)
    return list(groups.values())
