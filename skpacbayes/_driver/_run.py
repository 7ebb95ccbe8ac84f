"""The four steps that a fit, a search, a streamed fit and a verification all take."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from .._callers import Callers
from .._callers._scaler import scaler_in_front
from .._callers._searches import Searches
from .._callers._stack import enclosing_calls
from .._certificate import Certificate, withdraw_if_breached
from .._core._parameters import set_attributes
from .._core._sample import Sample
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
    certificate = split.certify(winner)  # shares the winner's δ among its risks, and bounds them
    case = Case(winner.model, split.sample, winner.estimator, winner.sample, callers)
    return CertifiedFit(withdraw_if_breached(certificate, run_checks(case)), winner, split)


def fit(
    holder: Any, candidates: Sequence[Candidate], data: Data, options: SearchOptions
) -> tuple[CertifiedFit, Search]:
    """Run a search for `holder`'s ``fit``, and leave the winner's estimator fitted and certified.

    `holder` is a selector, a pipeline, or the one candidate's estimator itself.
    """
    calls = enclosing_calls(holder)
    searches = Searches.around(holder, [c.estimator for c in candidates], data.X, calls)
    covered = not data.fit_params and all(c.can_rescale for c in candidates)
    if (scaler := scaler_in_front(calls) if covered else None) is not None:
        candidates = [replace(candidate, scaler=scaler) for candidate in candidates]
    search = Search(candidates, options, outer_count=searches.count or 1)
    certified = run(search, data, Callers(calls, searches, scaler))
    estimator, kept = certified.winner.estimator, certified.split.attributes()
    set_attributes(estimator, {**kept, "certificate_": certified.certificate})
    searches.remember(holder, estimator, len(candidates), kept["_rows_"])
    return certified, search


def warn_of(notes: Sequence[Warning], stacklevel: int) -> None:
    """Give each distinct warning once. `stacklevel` counts from the caller."""
    for note in {str(note): note for note in notes}.values():
        warnings.warn(note, stacklevel=stacklevel + 1)
