"""The frozen record of what a fit has proved."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import Any

from ._core import _report

SCHEMA_VERSION = 1


@dataclass(frozen=True, repr=False, kw_only=True)
class Certificate:
    """A guaranteed error rate, with the terms and assumptions behind it.

    Every fitted estimator holds one in ``certificate_``. `risk_bound`, `gibbs_bound` and the
    set of `class_bounds` each hold separately with probability at least ``1 - delta``.
    Printing gives a report that rounds up, and notebooks show it as HTML.

    Attributes
    ----------
    risk_bound : float
        Upper bound on the risk of ``predict``.
    gibbs_bound : float or None
        Upper bound on the risk of the randomised classifier, ``predict_gibbs``, if there is one.
    class_bounds : mapping or None
        For each label, an upper bound on the error of ``predict`` within that class. They hold
        all at once. None with groups.
    delta : float
        The probability, over the draw of the sample, that a bound is false.
    risk : {"error", "balanced"}
        What is bounded: the error rate, or the mean of the classes' error rates.
    majority_error : float
        The same risk, in the sample, of always predicting the commonest class.
    method : str
        A stable code for the inequality behind `risk_bound`.
    classes : tuple
        The labels. ``[k]`` in `terms` refers to ``classes[k]``.
    n_bound_rows : int
        The number of independent units on which the bound was computed.
    n_prior_rows : int
        The number of units that were set aside for the prior.
    unit : {"rows", "groups"}
        What those two count.
    n_priors : int
        The number of candidates that a search has paid for; 1 without a search.
    terms : mapping
        For each bound, a mapping of its terms. Costs are in nats.
    assumptions : tuple of str
        Stable codes for what the user must ensure.
    data_digest, model_digest : str
        SHA-256 digests of the data with its split, and of the fitted model.
    """

    risk_bound: float
    gibbs_bound: float | None
    class_bounds: Mapping[Any, float] | None
    delta: float
    risk: str
    majority_error: float
    method: str
    classes: tuple[Any, ...]
    n_bound_rows: int
    n_prior_rows: int
    unit: str
    n_priors: int
    terms: Mapping[str, Mapping[str, float]]
    assumptions: tuple[str, ...]
    data_digest: str
    model_digest: str

    def __post_init__(self) -> None:
        terms = {name: MappingProxyType(dict(row)) for name, row in self.terms.items()}
        object.__setattr__(self, "terms", MappingProxyType(terms))
        if self.class_bounds is not None:
            object.__setattr__(self, "class_bounds", MappingProxyType(dict(self.class_bounds)))

    @property
    def informative(self) -> bool:
        """Whether `risk_bound` is better than always predicting the commonest class."""
        return self.risk_bound < self.majority_error

    def to_dict(self) -> dict[str, Any]:
        """Write the certificate with JSON types only.

        Returns
        -------
        dict
            Every attribute, and a ``schema_version``. ``class_bounds`` becomes a list in the
            order of ``classes``, since JSON would turn labels used as keys into text.
        """
        bounds = self.class_bounds
        return {
            "schema_version": SCHEMA_VERSION,
            **{field.name: getattr(self, field.name) for field in fields(self)},
            "class_bounds": None if bounds is None else [bounds[k] for k in self.classes],
            "classes": list(self.classes),
            "terms": {name: dict(row) for name, row in self.terms.items()},
            "assumptions": list(self.assumptions),
        }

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
        values = dict(record)
        version = values.pop("schema_version", None)
        if version != SCHEMA_VERSION:
            raise ValueError(
                f"Cannot read a certificate with schema_version {version!r}: this release reads "
                f"version {SCHEMA_VERSION}. A later version needs a newer skpacbayes."
            )
        if odd := sorted(values.keys() ^ {field.name for field in fields(cls)}):
            raise ValueError(f"The certificate has missing or unknown fields: {odd}.")
        values["classes"] = tuple(values["classes"])
        values["assumptions"] = tuple(values["assumptions"])
        if (bounds := values["class_bounds"]) is not None:
            values["class_bounds"] = dict(zip(values["classes"], bounds, strict=True))
        return cls(**values)

    def to_html(self) -> str:
        """Write the report as an HTML fragment.

        Returns
        -------
        str
            One ``<div>``, with labels and all other text escaped.
        """
        return _report.as_html(self)

    # Pickles go through the dictionary, so one versioned format serves every kind of storage.
    def __getstate__(self) -> dict[str, Any]:
        return self.to_dict()

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(vars(self.from_dict(state)))

    def __hash__(self) -> int:
        return hash((self.data_digest, self.model_digest, self.risk_bound))

    def __str__(self) -> str:
        return _report.as_text(self)

    def __repr__(self) -> str:
        return (
            f"Certificate(risk_bound={_report.round_up(self.risk_bound)}, delta={self.delta}, "
            f"risk={self.risk!r}, method={self.method!r}, n_bound_rows={self.n_bound_rows})"
        )

    def _repr_html_(self) -> str:
        return self.to_html()
