"""The stored format: its version, and the chain of upgrades from each version to the next.

Certificates and estimators are stored as dicts of plain values. An upgrade is a function of such a
dict and knows no class, so it keeps working however the classes change. To make format N + 1,
raise `FORMAT`, add one function to each chain, and write new fixtures.
"""

from collections.abc import Callable, Mapping
from inspect import signature
from math import log, nan
from typing import Any

FORMAT = 4

Record = dict[str, Any]
Chain = Mapping[int, Callable[[Record], Record]]


def _certificate_1_to_2(record: Record) -> Record:
    """Restate the one bound as a claim. Format 1 kept no estimate, settings or seed."""
    risk = record["risk"]
    claim = {
        "name": risk,
        "bound": record["risk_bound"],
        "estimate": None,
        "side": "upper",
        "n": record["n_bound_rows"],
        "description": "balanced error" if risk == "balanced" else "error rate",
        "constant": record["majority_error"],
        "risk": {"kind": risk},
        "subgroups": [],
    }
    unknown = dict.fromkeys(["model", "version", "seed"])
    return {**record, **unknown, "claims": [claim], "breaches": []}


def _estimator_1_to_2(state: Record) -> Record:
    """Spell out what format 1 left implied."""
    state = dict(state)
    if "_n_priors_" in state:  # all candidates had one weight, and no prior was resampled
        n_priors = state.pop("_n_priors_")
        state |= {"_search_": {"n_priors": n_priors, "cost": log(n_priors)}, "_resampled_": None}
    if "_method_" in state:  # a hold-out
        chernoff = state.pop("_method_") == "chernoff"
        state["_wrapped_"] = {"labels": None, "assumptions": (), "chernoff": chernoff}
    if "_kernel_" in state:
        state["_feature_map_"] = None
    if "picks_" in state:
        state["_picking_"] = {"held_out": False, "expected_risk": None}
    if "best_estimator_" in state:  # a selector, whose certificate and results are now guarded
        state["certified_estimator_"] = state["best_estimator_"]
        state["_certificate_"], state["_results_"] = (
            state.pop("certificate_"),
            state.pop("results_"),
        )
    return state


def _certificate_2_to_3(record: Record) -> Record:
    """Format 2 did not record its checks. `Certificate` makes a breached one's bounds trivial."""
    return {**record, "checks": []}


def _estimator_2_to_3(state: Record) -> Record:
    """List the searches that chose the settings. Format 2 did not count their candidates."""
    state, sketches = dict(state), []
    known = state.pop("_tuned_on", None)
    while known is not None:
        sketches.append({key: value for key, value in known.items() if key != "earlier"})
        known = known.get("earlier")
    if sketches:
        state["_searches"] = [{"count": None, "rows": sketches}]
    if "_results_" in state:
        state["_fit_times_"] = [nan] * len(state["_results_"]["params"])
    return state


def claim_3_to_4(claim: Record, method: str | None = None) -> Record:
    """State a claim's range, which began at 0, and its inequality if that is known."""
    risk = claim["risk"]
    high = max((cost for *_, cost in risk.get("costs", ())), default=risk.get("high", 1.0))
    subgroups = [claim_3_to_4(own, method) for own in claim["subgroups"]]
    added: Record = {"range": [0.0, float(high)], "method": method, "details": {}}
    return {**claim, **added, "subgroups": subgroups}


def _certificate_3_to_4(record: Record) -> Record:
    """Have each claim stand by itself. Format 3 named the inequality of the first alone."""

    def method(claim: Record) -> str | None:
        if record["method"] in ("chernoff", "monotone_betting"):  # these came with one claim
            return record["method"]
        if record["method"] not in ("binomial_tail", "betting"):
            return None
        prices = {cost for *_, cost in claim["risk"].get("costs", ())} - {0}
        graded = claim["risk"]["kind"] in ("loss", "auc") or len(prices) > 1
        return "betting" if graded or record["unit"] == "groups" else "binomial_tail"

    unknown = dict.fromkeys(["date", "columns", "period", "baseline", "confusion"])
    claims = [claim_3_to_4(claim, method(claim)) for claim in record["claims"]]
    return {**record, **unknown, "claims": claims}


def _estimator_3_to_4(state: Record) -> Record:
    """Drop a hold-out's note of its inequality, which the claims now name."""
    state = dict(state)
    if "_wrapped_" in state:
        state["_wrapped_"] = {k: v for k, v in state["_wrapped_"].items() if k != "chernoff"}
    return state


_CERTIFICATE: Chain = {1: _certificate_1_to_2, 2: _certificate_2_to_3, 3: _certificate_3_to_4}
_ESTIMATOR: Chain = {1: _estimator_1_to_2, 2: _estimator_2_to_3, 3: _estimator_3_to_4}


def _upgrade(record: Record, version: Any, chain: Chain, what: str) -> Record:
    if version not in range(1, FORMAT + 1):
        raise ValueError(
            f"Cannot read {what} with schema_version {version!r}: this release reads versions 1 "
            f"to {FORMAT}. A later version needs a newer skpacbayes."
        )
    for step in range(int(version), FORMAT):
        record = chain[step](record)
    return record


def current_certificate(stored: Mapping[str, Any]) -> Record:
    """Bring a stored certificate to today's format, without its version."""
    record = dict(stored)
    try:
        return _upgrade(record, record.pop("schema_version", None), _CERTIFICATE, "a certificate")
    except KeyError as error:
        raise ValueError(f"The certificate lacks the field {error}.") from error


class Versioned:
    """Mark an estimator's stored state with its format, and upgrade it when it is loaded."""

    def __getstate__(self) -> Record:
        return {**super().__getstate__(), "_schema_version": FORMAT}  # type: ignore[dict-item]

    def __setstate__(self, stored: Mapping[str, Any]) -> None:
        state = dict(stored)
        state = _upgrade(state, state.pop("_schema_version", 1), _ESTIMATOR, "a model")
        # A parameter that came later defaults to the behaviour from before it.
        parameters = signature(type(self).__init__).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        super().__setstate__({**defaults, **state})  # type: ignore[misc]
