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
    tables = [("Claims, all at once", list(_claims(c)))]
    if definitions := list(_definitions(c)):
        tables.append(("Losses", definitions))
    tables.append(("Summary", _summary(c)))
    if c["class_bounds"] is not None:
        bounds = zip(c["classes"], c["class_bounds"], strict=True)
        classes: Table = [(str(k) or "''", f"at most {percent(v, 'upper')}") for k, v in bounds]
        tables.append(("Error within each class, all at once", classes))
    tables.append(("Record", _record(c)))
    return Report(
        printable(_headline(c)),
        [(title, _printable_table(table)) for title, table in tables],
        [printable(VOIDED_BY.get(code, code)) for code in c["assumptions"]],
        _printable_table(_terms(c)),
    )


def printable(text: str) -> str:
    """Spell out line breaks and control codes, with which a label could forge or reorder a line."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _printable_table(table: Table) -> Table:
    return [tuple(map(printable, row)) for row in table]


def title_of(claim: Record) -> str:
    """Describe a claim, after its name if the user gave it one."""
    named = claim["name"] not in (claim["risk"]["kind"], claim["description"])
    return f"{claim['name']}: {claim['description']}" if named else claim["description"]


def figure(claim: Record, value: float | None, side: str | None = None) -> str:
    """Write a value in a claim's units. `side` is that of a bound, and None for an estimate."""
    if value is None:
        return "–"
    return (rounded if claim["risk"]["kind"] in _IN_OWN_UNITS else percent)(value, side)


def _limit(claim: Record, bound: float) -> str:
    return f"{_LIMIT[claim['side']]} {figure(claim, bound, claim['side'])}"


def _headline(c: Record) -> str:
    first, *others = c["claims"]
    limit = _limit(first, c["risk_bound"] if first["side"] == "upper" else first["bound"])
    if c["breaches"]:
        return breach_notice(c["breaches"], c["checks"])
    where = "within a new group, on average," if c["unit"] == "groups" else "on new data"
    sentence = (
        f"With probability at least {confidence(c['delta'])}, this "
        f"{'classifier' if c['classes'] else 'model'}'s {first['description']} {where} is {limit}"
    )
    sentence += ", and every claim below holds." if others or first["subgroups"] else "."
    if c["risk_bound"] < c["majority_error"]:
        return sentence
    if first["constant"] is None:
        return f"{sentence} This is uninformative: it holds for any model."
    constant = figure(first, first["constant"])
    return f"{sentence} This is uninformative: the best constant answer reaches {constant}."


def _claims(c: Record) -> Iterator[tuple[str, ...]]:
    def line(name: str, claim: Record, own: Record) -> tuple[str, ...]:
        estimate, constant = (figure(claim, own[key]) for key in ("estimate", "constant"))
        return name, _limit(claim, own["bound"]), estimate, constant, str(own["n"])

    bound = "trivial bound" if c["breaches"] else "guarantee"
    yield "", bound, "estimate", "best constant", c["unit"]
    for claim in c["claims"]:
        yield line(title_of(claim), claim, claim)
        yield from (line(f"– in {own['name']}", claim, own) for own in claim["subgroups"])


def _definitions(c: Record) -> Iterator[tuple[str, ...]]:
    """Say what a cost or a loss is, since its bound means nothing without that."""
    for claim in c["claims"]:
        risk, title = claim["risk"], title_of(claim)
        if risk["kind"] == "cost":
            entries = (f"{a!r} taken for {b!r} costs {cost:.15g}" for a, b, cost in risk["costs"])
            yield title, "; ".join(entries)
        elif risk["kind"] == "loss":
            yield title, f"the function {risk['function']}, from 0 to {risk['high']:.15g}"


def _summary(c: Record) -> Table:
    turned = "; one minus the first guarantee" if c["claims"][0]["side"] == "lower" else ""
    summary: Table = [("risk_bound", f"{round_up(c['risk_bound'])}  (predict{turned})")]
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
