"""The frozen record of what a fit has proved."""

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from types import MappingProxyType
from typing import Any

from ._reporting._claims import round_up
from ._reporting._codes import breach_notice
from ._reporting._layout import as_html, as_text
from ._storage import FORMAT, claim_3_to_4, current_certificate

_BOUNDS = frozenset({"risk_bound", "gibbs_bound", "class_bounds", "claims", "terms"})
_SEQUENCES = ("classes", "assumptions", "breaches", "confusion", "columns", "period")
# These describe a certificate's origin. They can be neither recomputed nor compared.
DESCRIPTIVE = ("model", "baseline", "columns", "period", "version", "date", "seed", "checks")


class CertificateWarning(UserWarning):
    """A certificate is not, or may not be, a guarantee. The message says why, and what to do.

    It is raised whenever a bound is read from a certificate that has `Certificate.breaches`,
    since that bound is the trivial one.
    """


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A guarantee on one risk, in that risk's own units.

    Attributes
    ----------
    bound : float
        The risk is at most this, or at least this if `side` is ``"lower"``.
    estimate : float or None
        The figure on the bound rows, so it flatters a model that has trained on them. None where
        there are no rows.
    side : {"upper", "lower"}
        ``"lower"`` for a figure of which more is better, such as a recall.
    n : int
        The rows or groups that count.
    description : str
        The risk in words.
    constant : float or None
        What the best constant answer reaches, if that is a mark to beat; 0 against a baseline.
    risk : mapping
        The risk's ``kind`` and its settings, with JSON types.
    subgroups : mapping
        A `Claim` within each subgroup.
    range : tuple of two floats
        The least and the greatest value that the figure can have. One of them is the trivial bound.
    method : str or None
        A stable code for the inequality behind `bound`; None where an earlier release kept none.
    details : mapping
        Further figures that the report shows, with JSON types, such as how many rows reached a cap.
    """

    bound: float
    estimate: float | None
    side: str
    n: int
    description: str
    constant: float | None
    risk: Mapping[str, Any]
    subgroups: Mapping[Any, "Claim"] = field(default_factory=dict)
    range: tuple[float, float] = (0.0, 1.0)
    method: str | None = field(default=None, compare=False)  # an old pickle of a claim has none
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        own = vars(self)
        own["range"] = tuple(self.range)
        own["subgroups"] = MappingProxyType(dict(self.subgroups))
        for name in ("risk", "details"):
            own[name] = MappingProxyType(deepcopy(dict(own[name])))

    def __reduce__(self) -> tuple[Any, ...]:
        return _claim, (_claim_records({"": self})[0], FORMAT)


def _trivial(claim: Claim) -> Claim:
    subgroups = {name: _trivial(own) for name, own in claim.subgroups.items()}
    low, high = claim.range
    details = {key: value for key, value in claim.details.items() if key != "precision_floor"}
    bound = high if claim.side == "upper" else low
    return replace(claim, bound=bound, subgroups=subgroups, details=details)


def _claim_records(claims: Mapping[Any, Claim]) -> list[dict[str, Any]]:
    """List claims with their names, since JSON would turn labels used as keys into text."""
    return [
        {
            "name": name,
            **vars(claim),
            "risk": deepcopy(dict(claim.risk)),
            "subgroups": _claim_records(claim.subgroups),
            "range": list(claim.range),
            "details": deepcopy(dict(claim.details)),
        }
        for name, claim in claims.items()
    ]


def _claim(record: Mapping[str, Any], version: int = 3) -> Claim:
    """Read a claim. Pickles of single claims name this function, and had no version before 4."""
    values = dict(record) if version >= 4 else claim_3_to_4(dict(record))
    del values["name"]
    values["subgroups"] = {own["name"]: _claim(own, FORMAT) for own in values["subgroups"]}
    return Claim(**values)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Certificate:
    """A guaranteed risk, with the terms and assumptions behind it.

    Every fitted estimator holds one in ``certificate_``. With probability at least
    ``1 - delta``, all of `claims` hold; `risk_bound` restates the first. `gibbs_bound` and the
    set of `class_bounds` each hold separately with that probability. Printing gives a report
    that rounds against the model, and notebooks show it as HTML.

    Attributes
    ----------
    claims : mapping
        A `Claim` for each risk's name.
    risk_bound : float
        Upper bound on the first risk of ``predict``. For a recall or a precision, it is one
        minus the lower bound. With a baseline, it is on this model's risk minus the baseline's.
    breaches : tuple of str
        The codes of assumptions that were seen to be broken; empty as a rule. If there is one,
        every bound is the trivial one, and reading it raises a `CertificateWarning`.
    checks : tuple of mappings
        What the library looked for: the ``code`` of an assumption, the ``subject`` of the check,
        and for a breach its ``cause`` and its ``fix``, which are otherwise None.
    gibbs_bound : float or None
        The same as `risk_bound` for the randomised classifier, ``predict_gibbs``, if there is one.
    class_bounds : mapping or None
        For each label, an upper bound on the error of ``predict`` within that class. They hold
        all at once. None with groups, or where the method has none.
    delta : float
        The probability, over the draw of the sample, that a bound is false.
    risk : str
        The kind of the first risk: ``"error"``, ``"balanced"``, ``"cost"``, ``"recall"``, ...
    majority_error : float
        The first risk, in the sample, of the best constant answer; in the form of `risk_bound`.
    method : str
        A stable code for the inequality behind `risk_bound`.
    classes : tuple
        The labels, if there are any. ``[k]`` in `terms` refers to ``classes[k]``.
    confusion : tuple of (true, answer, count), or None
        How often a model that never saw the bound rows gave each answer to each class of them.
    n_bound_rows : int
        The number of independent units on which the bound was computed.
    n_prior_rows : int
        The number of units that were set aside for the prior.
    unit : {"rows", "groups"}
        What those two count.
    n_priors : int
        The number of candidates that a search has paid for; 1 without a search.
    terms : mapping
        For each bound, a mapping of its terms. Costs are in nats. They keep the figure that was
        computed, which after a breach is no bound.
    assumptions : tuple of str
        Stable codes for what the user must ensure.
    data_digest, model_digest : str
        SHA-256 digests of the data with its split, and of the fitted model.
    model : str or None
        The model, with the settings that differ from its defaults.
    baseline : str or None
        The model that the claims compare this one with, if they do.
    columns : tuple of str, or None
        The names of X's columns, if it had any.
    period : tuple of two values, or None
        The first and the last date or time of the rows, if those are known.
    date : str or None
        The day on which the certificate was made, as in ``"2027-01-31"``; None before 0.4.
    version : str or None
        The version of skpacbayes that made the certificate; None for 0.1.
    seed : int or None
        The ``random_state`` of the split, or the number that was drawn for None.
    """

    claims: Mapping[str, Claim]
    delta: float
    # The first claim, restated.
    risk_bound: float
    risk: str
    majority_error: float
    method: str
    # What the claims rest on.
    n_bound_rows: int
    n_prior_rows: int
    unit: str
    n_priors: int
    terms: Mapping[str, Mapping[str, float]]
    assumptions: tuple[str, ...]
    data_digest: str
    model_digest: str
    breaches: tuple[str, ...] = ()
    checks: tuple[Mapping[str, Any], ...] = ()
    # Only classifiers have these.
    classes: tuple[Any, ...] = ()
    gibbs_bound: float | None = None
    class_bounds: Mapping[Any, float] | None = None
    confusion: tuple[tuple[Any, Any, int], ...] | None = None
    # Its origin.
    model: str | None = None
    baseline: str | None = None
    columns: tuple[str, ...] | None = None
    period: tuple[Any, Any] | None = None
    version: str | None = None
    date: str | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        own = vars(self)
        if own["breaches"]:  # here, so that no way of making or loading one keeps its figures
            own["claims"] = {name: _trivial(claim) for name, claim in own["claims"].items()}
            own["risk_bound"] = trivial_bound(self)
            if own["gibbs_bound"] is not None:
                own["gibbs_bound"] = own["risk_bound"]
            if own["class_bounds"] is not None:
                own["class_bounds"] = dict.fromkeys(own["class_bounds"], 1.0)
        for name in _SEQUENCES:
            own[name] = _nested(tuple, own[name])
        own["checks"] = tuple(MappingProxyType(dict(check)) for check in own["checks"])
        own["terms"] = {name: MappingProxyType(dict(row)) for name, row in own["terms"].items()}
        for name in ("terms", "claims", "class_bounds"):
            if own[name] is not None:
                own[name] = MappingProxyType(dict(own[name]))

    def __getattribute__(self, name: str) -> Any:
        if name in _BOUNDS:
            warn_if_void(self)
        return super().__getattribute__(name)

    @property
    def informative(self) -> bool:
        """Whether `risk_bound` is a guarantee, and beats the baseline or any constant answer."""
        return not self.breaches and self.risk_bound < self.majority_error

    def to_dict(self) -> dict[str, Any]:
        """Write the certificate with JSON types only.

        Returns
        -------
        dict
            Every attribute, and a ``schema_version``. ``class_bounds`` becomes a list in the
            order of ``classes``, and ``claims`` a list of records that hold their ``name``,
            since JSON would turn labels used as keys into text.
        """
        warn_if_void(self)
        return self.__getstate__()

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Certificate":
        """Read what `to_dict` wrote, in this or any earlier release.

        Parameters
        ----------
        record : mapping
            The stored certificate.

        Returns
        -------
        Certificate
            The record as stored. Only `verify_certificate` checks that it is true.
        """
        if not isinstance(record, Mapping):
            raise ValueError(f"from_dict takes a dict; got {type(record).__name__}.")
        values = current_certificate(record)
        if odd := sorted(values.keys() ^ {field.name for field in fields(cls)}):
            raise ValueError(f"The certificate has missing or unknown fields: {odd}.")
        if (bounds := values["class_bounds"]) is not None:
            values["class_bounds"] = dict(zip(values["classes"], bounds, strict=True))
        try:
            values["claims"] = {claim["name"]: _claim(claim, FORMAT) for claim in values["claims"]}
        except (KeyError, TypeError) as error:
            raise ValueError(f"A claim has missing or unknown fields: {error}.") from error
        return cls(**values)

    def to_html(self, title: str | None = None) -> str:
        """Write the report as a page for a reviewer.

        Parameters
        ----------
        title : str, optional
            The page's heading. By default it is "Model performance certificate".

        Returns
        -------
        str
            One ``<div>`` with its own styles, to embed or to save as a file. The title, labels
            and all other text are escaped.
        """
        if not isinstance(title, str | None):
            raise ValueError(f"title must be text or None; got {type(title).__name__}.")
        warn_if_void(self)
        return as_html(self.__getstate__(), title)

    # Pickles go through the dictionary, so one versioned format serves every kind of storage.
    # Nobody reads a bound here, so it does not warn.
    def __getstate__(self) -> dict[str, Any]:
        own = vars(self)
        bounds = own["class_bounds"]
        return {
            "schema_version": FORMAT,
            **{field.name: own[field.name] for field in fields(self)},
            **{name: _nested(list, own[name]) for name in _SEQUENCES},
            "class_bounds": None if bounds is None else [bounds[k] for k in self.classes],
            "terms": {name: dict(row) for name, row in own["terms"].items()},
            "claims": _claim_records(own["claims"]),
            "checks": [dict(check) for check in self.checks],
        }

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(vars(self.from_dict(state)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Certificate):
            return NotImplemented
        skipped = dict.fromkeys(DESCRIPTIVE)
        return vars(self) | skipped == vars(other) | skipped

    def __hash__(self) -> int:
        return hash((self.data_digest, self.model_digest, vars(self)["risk_bound"]))

    def __str__(self) -> str:
        warn_if_void(self)
        return as_text(self.__getstate__())

    def __repr__(self) -> str:
        bound = f"risk_bound={round_up(vars(self)['risk_bound'])}"
        first = f"breaches={self.breaches}" if self.breaches else bound
        return (
            f"Certificate({first}, delta={self.delta}, risk={self.risk!r}, "
            f"method={self.method!r}, n_bound_rows={self.n_bound_rows})"
        )

    def _repr_html_(self) -> str:
        return self.to_html()


def _nested(kind: type, value: Any) -> Any:
    """Turn lists into tuples or back, at any depth."""
    return kind(_nested(kind, own) for own in value) if isinstance(value, list | tuple) else value


def trivial_bound(certificate: Certificate) -> float:
    """Give the ``risk_bound`` that says nothing."""
    return next(iter(vars(certificate)["claims"].values())).range[1]


def warn_if_void(certificate: Certificate) -> None:
    """Tell the caller's caller, who is about to read a trivial bound, the cause and the fix."""
    if certificate.breaches:
        notice = breach_notice(certificate.breaches, certificate.checks)
        warnings.warn(notice, CertificateWarning, stacklevel=3)


def amended(certificate: Certificate, **changes: Any) -> Certificate:
    """Copy a certificate with some changes, without the warning that reading it may give."""
    return Certificate(**vars(certificate) | changes)


def withdraw_if_breached(
    certificate: Certificate, checks: Sequence[Mapping[str, Any]]
) -> Certificate:
    """Record some checks. If one has found a breach, every bound becomes trivial."""
    found = (check["code"] for check in checks if check["cause"] is not None)
    breaches = tuple(dict.fromkeys((*certificate.breaches, *found)))
    # A later check of one subject replaces an earlier one that found nothing.
    records: dict[str, Mapping[str, Any]] = {}
    for check in (*certificate.checks, *checks):
        if records.get(check["subject"], {}).get("cause") is None:
            records[check["subject"]] = check
    return amended(certificate, breaches=breaches, checks=tuple(records.values()))
