"""`RiskMonitor`: which claims it watches, how they share δ, and its stored format."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

from .._certificate import Certificate
from .._certify import check_delta
from .._core._arguments import MAX_SUBGROUPS
from .._reporting._codes import breach_notice
from .._storage import FORMAT, Chain, _upgrade
from ..risks import BalancedError, Risk
from ..risks._base import OfClass, from_record, needs_scores
from ..risks._names import named_risks
from ..risks._targets import Unnamed
from ._batch import Batch, lookalike, read_batch
from ._text import as_text
from ._watch import Watch, mean_at

_UPGRADES: Chain = {}  # monitors began with format 4
_HARMONIC = sum(1 / k for k in range(1, MAX_SUBGROUPS + 1))


class RiskMonitor:
    """An alarm that rings when a deployed model's risk has passed a limit.

    Give it each batch of answers once their labels are known. While every row's expected loss,
    given all that came before, is within the limit, the chance that it ever rings is at most
    `delta`: however long it runs, however often you look, and however the rows depend on each
    other. Its silence proves nothing. The labelled rows must be a fair sample of all the rows.

    Parameters
    ----------
    limit : float or dict of str to float
        In the risk's own units: a ceiling on an error, a cost or a loss, and a floor on a recall,
        a precision or an F1 score. Several risks take a dict with their names.
    risk : str, a risk, or a list or dict of them, default="error"
        What to watch: "error", "recall", "precision", "f1", "coverage", or see `skpacbayes.risks`.
        An AUC and a balanced error are no means over rows, and are refused.
    delta : float, default=0.05
        The probability of ever ringing falsely, shared among all the claims.

    Attributes
    ----------
    alarm_at : int or None
        How many rows it had seen when it first rang; None until then. Printing the monitor says
        which claim broke, and about when the trouble began.

    Examples
    --------
    >>> from skpacbayes import RiskMonitor
    >>> monitor = RiskMonitor(0.1)
    >>> monitor.update([1] * 100, [1] * 95 + [0] * 5).alarm_at is None
    True
    >>> monitor.update([1] * 100, [1] * 60 + [0] * 40).alarm_at
    200
    """

    def __init__(self, limit: Any, *, risk: Any = "error", delta: float = 0.05) -> None:
        check_delta(delta)
        risks = named_risks(risk)
        _refuse_accuracy(risk)
        for own in risks.values():
            _refuse_unwatchable(own)
        self._delta = float(delta)
        self._risks = {name: _with_label(own) for name, own in risks.items()}
        self._two_classes = self._risks != risks  # the name "recall" says so, as for `certify`
        self._classes: list[Any] = []
        self._n_rows = 0
        self._n_unwatched = 0  # rows whose subgroup has no limit
        # "listed" by a certificate; "open" to any that turn up; "none"; or "undecided" as yet.
        self._subgroups = "undecided"
        self._watches: list[Watch] = []
        for name, value in _limits_by_name(limit, risks).items():
            mean = _checked_mean(value, self._risks[name])
            share = self._delta / len(risks)
            self._watches.append(Watch.start(name, None, float(value), mean, share))

    @classmethod
    def from_certificate(
        cls, certificate: Certificate, *, risk: Any = None, delta: float = 0.05
    ) -> Self:
        """Watch each claim of a certificate, with its subgroups.

        The certificate's own δ and the monitor's add up to the chance of an alarm although nothing
        has changed. The bound for a period promises nothing about later rows, and serves only as a
        limit. A claim whose bound is trivial cannot break, and is left out.

        Parameters
        ----------
        certificate : Certificate
            It must have no breaches, and be about neither groups nor a baseline.
        risk : optional
            Needed only for a `Loss`, whose function a certificate cannot hold: the same ``risk=``
            as it was made with.
        delta : float, default=0.05
            The probability of ever ringing while the claims hold.

        Returns
        -------
        RiskMonitor
            One that has seen no rows.
        """
        check_delta(delta)
        _refuse_certificate(certificate)
        claims = certificate.claims
        risks = _rebuilt({name: claim.risk for name, claim in claims.items()}, risk)
        watches = []
        for name, claim in claims.items():
            means = {
                subgroup: (own.bound, mean)
                for subgroup, own in {None: claim, **claim.subgroups}.items()
                if (mean := mean_at(own.bound, risks[name]._scale)) < 1
            }
            # Half of a risk's share is for all the rows, and half for its subgroups.
            share = float(delta) / len(risks) / (2 if claim.subgroups else 1)
            for subgroup, (bound, mean) in means.items():
                among = 1 if subgroup is None else len(means.keys() - {None})
                watches.append(Watch.start(name, subgroup, bound, mean, share / among))
        if not watches:
            raise ValueError(
                "Every bound of this certificate is trivial, so none can be broken. Certify on "
                "more rows, or set a limit of your own with RiskMonitor(limit, risk=...)."
            )
        monitor = cls.__new__(cls)
        monitor._delta = float(delta)
        monitor._risks = risks
        monitor._two_classes = False
        monitor._classes = list(certificate.classes)
        monitor._n_rows = 0
        monitor._n_unwatched = 0
        monitor._subgroups = "listed" if any(c.subgroups for c in claims.values()) else "none"
        monitor._watches = watches
        return monitor

    @property
    def alarm_at(self) -> int | None:
        """How many rows it had seen when it first rang; None until then."""
        return min((w.alarm_at for w in self._watches if w.alarm_at is not None), default=None)

    def update(self, y_true: Any, y_pred: Any, *, subgroups: Any = None) -> Self:
        """Take the next batch. One with bad input is refused whole, and changes nothing.

        Batches come in the order of time, and each row once. They may be of any size, and in any
        order within. The alarm is decided at the end of each, so smaller ones ring sooner.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true targets.
        y_pred : array-like
            The model's answers, given before it could learn those targets. For the coverage of a
            `HoldoutRegressor`, they are its intervals, of shape (n_samples, 2); any other risk
            then reads the prediction off the middle of each, so do not clip them.
        subgroups : array-like of shape (n_samples,), optional
            A category for each row, in every batch or in none. A monitor of a certificate takes
            them if the certificate has them. Any other holds each subgroup to the same limits.

        Returns
        -------
        RiskMonitor
            This monitor.
        """
        risks = {watch.name: self._risks[watch.name] for watch in self._watches}
        batch = read_batch(
            y_true, y_pred, subgroups, risks, self._classes, two_classes=self._two_classes
        )
        if batch is None:
            return self
        self._admit_subgroups(batch)  # the last step that may refuse
        last_row = self._n_rows + batch.size
        for watch in self._watches:
            if len(losses := batch.losses_of(watch.name, watch.subgroup)):
                watch.take(losses, self._n_rows, last_row)
        self._n_rows = last_row
        return self

    def _admit_subgroups(self, batch: Batch) -> None:
        """Check a batch's subgroups, and start to watch any new ones."""
        if not batch.subgroups:
            if self._subgroups in ("listed", "open"):
                raise ValueError("This monitor watches subgroups, so every batch needs subgroups=.")
            self._subgroups = "none"
            return
        if self._subgroups == "none":
            raise ValueError(
                "This monitor has no claims about subgroups: its certificate, or its first batch, "
                "had none. Leave subgroups out, or start a new monitor."
            )
        known = {watch.subgroup for watch in self._watches} - {None}
        new = [name for name in batch.subgroups if name not in known]
        if hint := lookalike(new, known, "subgroup"):
            raise ValueError(hint)
        if self._subgroups == "listed":
            self._n_unwatched += sum(int(batch.subgroups[name].sum()) for name in new)
            return
        if (count := len(known) + len(new)) > MAX_SUBGROUPS:
            raise ValueError(
                f"This batch would make {count} subgroups, and the limit is {MAX_SUBGROUPS}. Merge "
                "the rare ones into one."
            )
        overall = [watch for watch in self._watches if watch.subgroup is None]
        if self._subgroups == "undecided":
            self._subgroups = "open"
            for watch in overall:
                watch.delta /= 2
        # The k-th subgroup to turn up is due a share in proportion to 1/k. The order within a batch
        # is not known, so each of its new ones counts as the last.
        self._watches += [
            Watch.start(w.name, name, w.limit, w.mean, w.delta / (count * _HARMONIC), self._n_rows)
            for name in new
            for w in overall
        ]

    def to_dict(self) -> dict[str, Any]:
        """Write the whole state with JSON types only. It holds no row, and its size is bounded.

        Returns
        -------
        dict
            What `from_dict` reads, with a ``schema_version``.
        """
        return {
            "schema_version": FORMAT,
            "delta": self._delta,
            "risks": [{"name": name, "risk": own._record()} for name, own in self._risks.items()],
            "two_classes": self._two_classes,
            "classes": list(self._classes),
            "n_rows": self._n_rows,
            "n_unwatched": self._n_unwatched,
            "subgroups": self._subgroups,
            "watches": [watch.to_record() for watch in self._watches],
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any], *, risk: Any = None) -> Self:
        """Go on from what `to_dict` wrote, in this or any earlier release.

        Parameters
        ----------
        record : mapping
            The stored monitor.
        risk : optional
            Needed only for a `Loss`, whose function JSON cannot hold: the same ``risk=`` as before.

        Returns
        -------
        RiskMonitor
            The monitor as it was.
        """
        if not isinstance(record, Mapping):
            raise ValueError(f"from_dict takes a dict; got {type(record).__name__}.")
        monitor = cls.__new__(cls)
        try:
            state = _upgrade(dict(record), record["schema_version"], _UPGRADES, "a monitor")
            records = {own["name"]: own["risk"] for own in state["risks"]}
            monitor._delta = state["delta"]
            monitor._two_classes = state["two_classes"]
            monitor._classes = list(state["classes"])
            monitor._n_rows = state["n_rows"]
            monitor._n_unwatched = state["n_unwatched"]
            monitor._subgroups = state["subgroups"]
            monitor._watches = [Watch.from_record(own) for own in state["watches"]]
        except (KeyError, TypeError) as error:
            raise ValueError(f"This is no whole record of a monitor: {error!r}.") from error
        names = {watch.name for watch in monitor._watches}
        if not names or names - records.keys():
            raise ValueError("This is no whole record of a monitor: its claims lack their risks.")
        monitor._risks = _rebuilt(records, risk)
        return monitor

    # Pickles go through the dictionary, beside the risks that it cannot hold.
    def __getstate__(self) -> dict[str, Any]:
        kept = {name: own for name, own in self._risks.items() if not _is_plain(own._record())}
        return {"record": self.to_dict(), "risk": kept or None}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(vars(self.from_dict(state["record"], risk=state["risk"])))

    def __str__(self) -> str:
        return as_text(self._watches, self._risks, self._n_rows, self._delta, self._n_unwatched)

    def __repr__(self) -> str:
        return (
            f"<RiskMonitor of {list(self._risks)}: {self._n_rows} rows, alarm_at={self.alarm_at}>"
        )


def _refuse_accuracy(risk: Any) -> None:
    """Stop a floor of 0.9 from being read as a ceiling on the error, which would never ring."""
    given = risk.values() if isinstance(risk, Mapping) else risk
    if "accuracy" in ([given] if isinstance(given, str | Risk) else given):
        raise ValueError(
            'The claim about accuracy is a ceiling on the error. Pass risk="error", with 1 minus '
            "the least accuracy as the limit."
        )


def _refuse_unwatchable(risk: Risk) -> None:
    if needs_scores([risk]):
        instead = "a Recall and a Precision, at the threshold that is in use"
    elif isinstance(risk, BalancedError):
        instead = "a Recall for each class"
    else:
        return
    raise ValueError(
        f"{type(risk).__name__} is no mean over rows, so no monitor can watch it. Watch {instead}. "
        "RiskMonitor(limit, risk=...) takes any limits, such as a certificate's other bounds."
    )


def _refuse_certificate(certificate: Any) -> None:
    if not isinstance(certificate, Certificate):
        raise ValueError(
            f"from_certificate takes a Certificate, such as model.certificate_; got "
            f"{type(certificate).__name__}."
        )
    if certificate.breaches:
        notice = breach_notice(certificate.breaches, certificate.checks)
        raise ValueError(
            f"This certificate has no bound to watch. {notice} Or set a limit of your own, with "
            "RiskMonitor(limit)."
        )
    if certificate.unit == "groups":
        raise ValueError(
            "This certificate is about the mean within a new group, and a monitor watches rows. "
            "Watch a limit for each row with RiskMonitor(limit), or give that monitor one row of "
            "each new group, drawn at random, and this bound as its limit."
        )
    if certificate.baseline is not None:
        raise ValueError(
            "This certificate is about the difference from a baseline, and a monitor watches one "
            "model. Certify the model without baseline=, and watch that certificate."
        )


def _with_label(risk: Risk) -> Risk:
    """Name the label 1 at once, since any one batch may lack it."""
    if isinstance(risk, OfClass) and risk.label is Unnamed.POSITIVE:
        return type(risk)(1)
    return risk


def _limits_by_name(limit: Any, risks: Mapping[str, Risk]) -> dict[str, Any]:
    if isinstance(limit, Mapping) and limit.keys() == risks.keys():
        return {name: limit[name] for name in risks}
    if not isinstance(limit, Mapping) and len(risks) == 1:
        return dict.fromkeys(risks, limit)
    raise ValueError(
        f"limit must be a dict with a number for each name in risk, {list(risks)}; got {limit!r}."
    )


def _checked_mean(limit: Any, risk: Risk) -> float:
    scale = risk._scale
    if isinstance(limit, Certificate):
        raise ValueError("To watch a certificate, call RiskMonitor.from_certificate(certificate).")
    if not (isinstance(limit, Real) and scale.low <= float(limit) <= scale.high):
        raise ValueError(
            f"The limit on the {risk._wording()} must be a number from {scale.low:g} to "
            f"{scale.high:g}; got {limit!r}."
        )
    if (mean := mean_at(float(limit), scale)) == 1:
        kind = "ceiling" if scale.side == "upper" else "floor"
        raise ValueError(
            f"The limit on the {risk._wording()} is a {kind}, and at {limit:g} it can never be "
            "broken."
        )
    return mean


def _is_plain(record: Mapping[str, Any]) -> bool:
    """Say whether a risk can be rebuilt from its record alone."""
    try:
        from_record(record)
    except ValueError:
        return False
    return True


def _rebuilt(records: Mapping[str, Mapping[str, Any]], risk: Any) -> dict[str, Risk]:
    """Rebuild stored risks. Those that hold a function are taken from `risk`."""
    given = {} if risk is None else named_risks(risk)
    risks = {}
    for name, record in records.items():
        if _is_plain(record):
            risks[name] = from_record(record)
            continue
        candidates = [given[name]] if name in given else given.values()
        alike = [own for own in candidates if own._record() == dict(record)]
        if len(alike) != 1:
            raise ValueError(
                f"The claim {name!r} is about {dict(record)}, whose function is not stored. Pass "
                "the same risk= as it was made with."
            )
        risks[name] = alike[0]
    for own in (*risks.values(), *given.values()):
        _refuse_unwatchable(own)
    stored = [dict(record) for record in records.values()]
    if strays := [own for own in given.values() if _with_label(own)._record() not in stored]:
        raise ValueError(
            f"risk= only gives a stored claim's Loss again, and no claim is about {strays}. To "
            "watch another risk, use RiskMonitor(limit, risk=...)."
        )
    return risks
