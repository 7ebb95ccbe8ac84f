"""What the report on a certificate says."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ._codes import VOIDED_BY, breach_notice
from ._figures import confidence, percent, round_up, rounded

Record = Mapping[str, Any]
Table = list[tuple[str, ...]]

_IN_OWN_UNITS = ("cost", "loss")  # every other risk is a rate
_LIMIT = {"upper": "at most", "lower": "at least"}


class Report(NamedTuple):
    """The parts of a report, in reading order."""

    headline: str
    tables: list[tuple[str, Table]]
    voided_by: list[str]
    terms: Table


def compose(certificate: Record) -> Report:
    """Put a stored certificate into words."""
    c = certificate
    tables = [("Claims, all at once", list(_claims(c))), ("Summary", _summary(c))]
    if c["class_bounds"] is not None:
        bounds = zip(c["classes"], c["class_bounds"], strict=True)
        classes: Table = [(str(k), f"at most {percent(v, 'upper')}") for k, v in bounds]
        tables.append(("Error within each class, all at once", classes))
    tables.append(("Record", _record(c)))
    voids = [VOIDED_BY.get(code, code) for code in c["assumptions"]]
    return Report(_headline(c), tables, voids, _terms(c))


def _figure(claim: Record, value: float | None, side: str | None = None) -> str:
    if value is None:
        return "–"
    return (rounded if claim["risk"]["kind"] in _IN_OWN_UNITS else percent)(value, side)


def _limit(claim: Record, bound: float) -> str:
    return f"{_LIMIT[claim['side']]} {_figure(claim, bound, claim['side'])}"


def _headline(c: Record) -> str:
    first, *others = c["claims"]
    limit = _limit(first, c["risk_bound"] if first["side"] == "upper" else first["bound"])
    if c["breaches"]:
        return breach_notice(c["breaches"])
    where = "within a new group, on average," if c["unit"] == "groups" else "on new data"
    sentence = (
        f"With probability at least {confidence(c['delta'])}, this "
        f"{'classifier' if c['classes'] else 'model'}'s {first['description']} {where} is {limit}"
    )
    sentence += ", and every claim below holds." if others or first["subgroups"] else "."
    if c["risk_bound"] < c["majority_error"]:
        return sentence
    return f"{sentence} This is uninformative: no better than the best constant answer."


def _claims(c: Record) -> Iterator[tuple[str, ...]]:
    def line(name: str, claim: Record, own: Record) -> tuple[str, ...]:
        estimate, constant = (_figure(claim, own[key]) for key in ("estimate", "constant"))
        return name, _limit(claim, own["bound"]), estimate, constant, str(own["n"])

    bound = "void bound" if c["breaches"] else "guarantee"
    yield "", bound, "estimate", "best constant", c["unit"]
    for claim in c["claims"]:
        named = claim["name"] not in (claim["risk"]["kind"], claim["description"])
        title = f"{claim['name']}: {claim['description']}" if named else claim["description"]
        yield line(title, claim, claim)
        yield from (line(f"– in {own['name']}", claim, own) for own in claim["subgroups"])


def _summary(c: Record) -> Table:
    summary: Table = [("risk_bound", f"{round_up(c['risk_bound'])}  (predict)")]
    if c["gibbs_bound"] is not None:
        summary.append(("gibbs_bound", f"{round_up(c['gibbs_bound'])}  (predict_gibbs)"))
    if c["risk"] in ("error", "balanced"):
        summary.append(("majority-class error", round_up(c["majority_error"])))
    return [
        *summary,
        ("delta", f"{c['delta']!r}  (for the claims; any other bound takes it again)"),
        ("method", c["method"]),
        (c["unit"], f"{c['n_bound_rows']} for the bound, {c['n_prior_rows']} for the prior"),
        ("candidates paid for", str(c["n_priors"])),
    ]


def _record(c: Record) -> Table:
    seed = "none" if c["seed"] is None else str(c["seed"])
    origin = [("model", c["model"]), ("skpacbayes", c["version"]), ("seed", seed)]
    digests: Table = [("data digest", c["data_digest"]), ("model digest", c["model_digest"])]
    return digests if c["version"] is None else [*origin, *digests]


def _terms(c: Record) -> Table:
    def show(name: str, value: float) -> str:
        return f"{name}={int(value) if float(value).is_integer() else round_up(value)}"

    return [
        (section, ", ".join(show(name, value) for name, value in row.items()))
        for section, row in c["terms"].items()
        if not section.startswith("class_bounds")
    ]
