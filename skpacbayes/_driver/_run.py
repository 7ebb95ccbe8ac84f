"""Split, train, bound and check: the steps of a fit, a search and a verification alike."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from .._callers import Callers, find_callers
from .._certificate import Certificate, withdraw_if_breached
from .._core._nesting import unwrap
from .._core._parameters import set_attributes
from .._core._sample import Sample
from .._core._watch import steps_of, watch_pipelines
from .._leaks import Case, run_checks
from ._candidate import Candidate, Winner
from ._search import Search, SearchOptions
from ._split import Data, Split, split_rows


class Trainer(Protocol):
    """A `Search`, or in a verification the replay of one."""

    @property
    def candidates(self) -> Sequence[Candidate]:
        """Those that share the split."""

    def run(self, sample: Sample) -> Winner:
        """Give the fitted model to certify, with the share of δ that it has."""


class CertifiedFit(NamedTuple):
    """A certificate, and what it was made from."""

    certificate: Certificate
    winner: Winner
    split: Split


def run(trainer: Trainer, data: Data, callers: Callers) -> CertifiedFit:
    """Go from rows to a certificate."""
    split = split_rows(data, trainer.candidates)  # blindly, into prior rows and bound rows
    winner = trainer.run(split.sample)  # shares δ among the candidates, trains, keeps the best
    case = Case(winner.model, split.sample, winner.estimator, winner.sample, callers)
    winner = split.allow_for_copies(winner, case)  # only now is it known what the model reads
    certificate = split.certify(winner, case.period)  # shares δ among the risks, and bounds them
    return CertifiedFit(withdraw_if_breached(certificate, run_checks(case)), winner, split)


def fit(
    holder: Any, candidates: Sequence[Candidate], data: Data, options: SearchOptions
) -> tuple[CertifiedFit, Search]:
    """Run a search for `holder`'s ``fit``, and leave the winner's estimator fitted and certified.

    `holder` is a selector, a pipeline, or the one candidate's estimator itself.
    """
    callers = find_callers()
    estimators = [candidate.estimator for candidate in candidates]
    searches = callers.searches.with_earlier(holder, estimators, data.X, data.y)
    callers = replace(callers, searches=searches)
    if callers.scaler is not None:
        if not data.fit_params and all(candidate.can_rescale for candidate in candidates):
            candidates = [replace(candidate, scaler=callers.scaler) for candidate in candidates]
        else:
            callers = replace(callers, scaler=None)
    search = Search(candidates, options, outer_count=searches.count or 1)
    certified = run(search, data, callers)
    estimator = certified.winner.estimator
    kept = certified.split.attributes()
    set_attributes(estimator, {**kept, "certificate_": certified.certificate})
    nesting = unwrap(certified.winner.model)
    estimator._note_steps([*callers.steps, *steps_of(nesting)])
    estimator._start_watch()
    watch_pipelines(estimator, [*(own.pipeline for own in callers.pipelines), *nesting.layers])
    searches.remember(holder, estimator, len(candidates), kept["_rows_"], data.y)
    return certified, search


def warn_of(notes: Sequence[Warning], stacklevel: int) -> None:
    """Give each distinct warning once. `stacklevel` counts from the caller."""
    for note in {str(note): note for note in notes}.values():
        warnings.warn(note, stacklevel=stacklevel + 1)
