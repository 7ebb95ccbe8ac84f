"""What the report on a certificate says."""

from collections.abc import Iterator
from typing import NamedTuple

from ._advice import advice, is_seldom_answered, learns_from_bound_rows
from ._claims import (
    Record,
    cap_note,
    comparison,
    confidence,
    figure,
    is_weak,
    limit,
    meaning_of,
    notes_on,
    percent,
    round_up,
    subject_of,
    title_of,
)
from ._codes import ASSUMED, findings

Pairs = list[tuple[str, str]]

_LONGEST_MODEL = 160  # letters at the head of the report; the auditors get them all
_MOST_COLUMNS = 60  # whose names the report lists
_MOST_CLASSES = 15  # of a table of true against answered classes that still fits a page
_SAME_POPULATION = "New cases come from the same population as the data, and it does not change."


class Line(NamedTuple):
    """A line of the table of claims."""

    statement: str
    figures: tuple[str, ...]
    meaning: str = ""
    is_subgroup: bool = False
    notes: tuple[str, ...] = ()


class Table(NamedTuple):
    """Measured figures. The first row heads the columns, and each row's first cell heads it."""

    heading: str
    rows: list[list[str]]


class Conditions(NamedTuple):
    """Some assumptions, each with what the library did about it."""

    heading: str
    items: Pairs


class Report(NamedTuple):
    """The parts of a report, in reading order. Users' text in them is still raw."""

    verdict: str  # "sound", "weak" or "breached"
    headline: str
    facts: Pairs
    advice: list[str]
    columns: Line
    claims: list[Line]
    legend: str
    tables: list[Table]
    conditions: list[Conditions]
    record: Pairs
    class_bounds: Pairs
    terms: Pairs


def compose(certificate: Record) -> Report:
    """Put a stored certificate into words."""
    c = certificate
    is_informative = c["risk_bound"] < c["majority_error"]
    heading = "Nothing is guaranteed" if c["breaches"] else "What is guaranteed"
    measured = "Measured (unreliable)" if c["breaches"] else "Measured"
    return Report(
        verdict="breached" if c["breaches"] else "sound" if is_informative else "weak",
        headline=_headline(c, is_informative),
        facts=list(_facts(c)),
        advice=list(_advice(c)),
        columns=Line(
            heading,
            (measured, "No change" if c["baseline"] else "Guessing", c["unit"].capitalize()),
        ),
        claims=list(_claims(c)),
        legend=_legend(c),
        tables=[*_fifths(c), *_confusion(c)],
        conditions=[part for part in _conditions(c) if part.items],
        record=list(_record(c)),
        # After a breach the first are all trivial, and the second hold a figure that is no bound.
        class_bounds=[] if c["breaches"] else _class_bounds(c),
        terms=[] if c["breaches"] else _terms(c),
    )


def _headline(c: Record, is_informative: bool) -> str:
    if c["breaches"]:
        return f"This is not a guarantee: {findings(c['breaches'], c['checks'])[0]}."
    first, *others = c["claims"]
    stated = {**first, "bound": c["risk_bound"]} if first["side"] == "upper" else first
    where = "within a new group, on average," if c["unit"] == "groups" else "on new data"
    description = first["description"]
    if _is_of_period(c):
        description, where = f"expected {description}", f"in the period {_period(c)}"
    sentence = (
        f"With probability at least {confidence(c['delta'])}, this "
        f"{'classifier' if c['classes'] else 'model'}'s {description} {where} is {limit(stated)}"
    )
    sentence += ", and every claim below holds." if others or first["subgroups"] else "."
    sentences = [sentence]
    if c["baseline"] is not None:
        sentences.append(f"So it is {comparison(first)}.")
    elif not is_informative and first["constant"] is None:
        sentences.append("This is uninformative: it holds for any model.")
    elif not is_informative:
        guessing = figure(first, first["constant"])
        sentences.append(f"This is uninformative: guessing reaches {guessing}.")
    sentences.append(cap_note(first))
    if _is_of_period(c):
        sentences.append("This promises nothing about the future.")
    return " ".join(filter(None, sentences))


def _is_of_period(c: Record) -> bool:
    """Say whether the claims are about the rows' own time, and not about new data."""
    return bool(c["method"] == "period")


def _period(c: Record) -> str:
    return "from {} to {}".format(*c["period"])


def _facts(c: Record) -> Iterator[tuple[str, str]]:
    unit = c["unit"]
    yield "Model", _shortened(c["model"] or "not recorded")
    if c["baseline"] is not None:
        yield "Baseline", _shortened(c["baseline"])
    if c["date"] is not None:
        yield "Made on", c["date"]
    tested, trained = c["n_bound_rows"], c["n_prior_rows"]
    use = "both to train and to test" if learns_from_bound_rows(c) else "to test"
    if trained:
        split = f": {trained:,} to train the model, and {tested:,} {use} it."
    else:
        split = f", used {use} the model."
    data = f"{tested + trained:,} {unit}{split}"
    if c["method"] == "transfer":
        rows = int(c["terms"]["risk_bound"]["n"])
        yield "Data", f"{rows:,} rows without labels, to compare it with a certified model."
        yield "That model", f"Its certificate, and the checks below, rest on {data}"
    else:
        yield "Data", data
    if c["columns"]:
        more = len(c["columns"]) - _MOST_COLUMNS
        names = ", ".join(c["columns"][:_MOST_COLUMNS])
        yield "Columns", f"{names}, and {more:,} more" if more > 0 else names
    if c["period"] is not None:
        yield "Period", f"The rows run {_period(c)}."
    if c["breaches"]:
        return
    if copies := c["claims"][0]["details"].get("copies"):
        both = "one counts every test row, and the other leaves the copies out"
        count = f"Test rows that are copies of other rows: {copies:,}."
        yield "Copies", f"{count} So each bound is the worse of two: {both}."
    if _is_of_period(c):
        meaning = "each row's risk, given all that came before it, averaged over those rows"
        yield "Holds for", f"That period alone: {meaning}. The rows may depend on each other."
        yield "Later", "Nothing is promised about later rows. RiskMonitor can watch them."
        return
    cases = "groups, each counting equally," if unit == "groups" else "cases"
    scope = f"This model, on average over new {cases} from the same population as the data."
    yield "Holds for", f"{scope} It promises nothing about any single case."
    change = "The model is retrained or changed, that population changes"
    yield "Ends if", f"{change}, or a condition below is untrue."


def _shortened(model: str) -> str:
    return model if len(model) <= _LONGEST_MODEL else f"{model[:_LONGEST_MODEL]}…"


def _advice(c: Record) -> Iterator[str]:
    if c["breaches"]:
        yield findings(c["breaches"], c["checks"])[1]
        return
    for claim in (own for own in c["claims"] if is_weak(own) or is_seldom_answered(c, own)):
        start = f"For the claim on {title_of(claim)}. " if len(c["claims"]) > 1 else ""
        yield start + advice(c, claim)


def _claims(c: Record) -> Iterator[Line]:
    def line(subject: str, link: str, claim: Record) -> Line:
        statement, notes = f"{subject}{link}{limit(claim)}", notes_on(claim)
        if c["breaches"]:
            statement = f"{subject}: no guarantee"
        elif c["baseline"] is not None:
            notes.insert(0, f"The model is {comparison(claim)}.")
        elif is_weak(claim) and claim["constant"] is None:
            statement += " (true of any model)"
        elif is_weak(claim):
            statement += " (no better than guessing)"
        figures = figure(claim, claim["estimate"]), figure(claim, claim["constant"])
        return Line(statement, (*figures, f"{claim['n']:,}"), notes=tuple(notes))

    for claim in c["claims"]:
        yield line(subject_of(claim), " is ", claim)._replace(meaning=meaning_of(claim))
        for own in claim["subgroups"]:
            yield line(f"in subgroup {own['name']}", ": ", own)._replace(is_subgroup=True)


def _legend(c: Record) -> str:
    unit = c["unit"]
    mark = "Guessing: the best result with no model, by giving every case the same answer."
    if c["baseline"] is not None:
        mark = "No change: the result of a model that is just as good as the baseline."
    others = f"{mark} {unit.capitalize()}: the test {unit} that count for the claim."
    if c["breaches"]:
        return (
            "A condition is broken. Measured: the result on "
            f"these {unit}; new data may give a far worse one. {others}"
        )
    return (
        f"At least {confidence(c['delta'])} of random samples give a report whose claims are all "
        f"true. Measured: the result on the test {unit}, which is not guaranteed. {others}"
    )


def _fifths(c: Record) -> Iterator[Table]:
    claims = [claim for claim in c["claims"] if "fifths" in claim["details"]]
    if not claims:
        return
    rows = [["", *(claim["name"] for claim in claims)]]
    for k, (first, last, _) in enumerate(claims[0]["details"]["fifths"]):
        figures = (figure(claim, claim["details"]["fifths"][k][2]) for claim in claims)
        rows.append([f"{first} to {last}", *figures])
    yield Table("Measured in each fifth of the rows, in order of time", rows)


def _confusion(c: Record) -> Iterator[Table]:
    if c["confusion"] is None:
        return
    counts = {(true, answer): count for true, answer, count in c["confusion"]}
    answers = list(dict.fromkeys([*c["classes"], *(answer for _, answer in counts)]))
    if len(answers) > _MOST_CLASSES:
        return
    rows = [["true \\ answered", *map(str, answers)]]
    for true in dict.fromkeys(true for true, _ in counts):
        rows.append([str(true), *(f"{counts.get((true, a), 0):,}" for a in answers)])
    yield Table("Test rows by their true class and the model's answer", rows)


def _conditions(c: Record) -> Iterator[Conditions]:
    def checks(code: str) -> list[Record]:
        return [check for check in c["checks"] if check["code"] == code]

    broken, checked, assumed = Pairs(), Pairs(), Pairs()
    if not _is_of_period(c):
        assumed.append((_SAME_POPULATION, ""))
    for code in dict.fromkeys([*c["assumptions"], *c["breaches"]]):
        condition = ASSUMED.get(code, code)
        if code in c["breaches"]:
            causes = "; ".join(check["cause"] for check in checks(code) if check["cause"])
            found = f"Found: {causes}." if causes else "This condition was broken."
            broken.append((found, f"Required: {condition}"))
        elif subjects := "; ".join(check["subject"] for check in checks(code)):
            checked.append((condition, f"The library looked only for: {subjects}."))
        else:
            assumed.append((condition, ""))
    yield Conditions("Failed", broken)
    yield Conditions("Checked in part: no fault was found, which is no proof", checked)
    yield Conditions("Only assumed: not checked, so the model's owner must vouch for it", assumed)


def _record(c: Record) -> Iterator[tuple[str, str]]:
    turned = ""
    if c["claims"][0]["side"] == "lower":
        turned = ", minus the first claim" if c["baseline"] else ", one minus the first claim"
    yield "risk_bound", f"{round_up(c['risk_bound'])} (predict{turned})"
    if c["gibbs_bound"] is not None:
        yield "gibbs_bound", f"{round_up(c['gibbs_bound'])} (predict_gibbs, at its own delta)"
    yield "delta", repr(c["delta"])
    yield "method", c["method"]
    yield c["unit"], f"{c['n_bound_rows']} for the bound, {c['n_prior_rows']} for the prior"
    yield "candidates paid for", str(c["n_priors"])
    if c["version"] is not None:
        yield "seed", "none" if c["seed"] is None else str(c["seed"])
        yield "skpacbayes", c["version"]
    yield "data digest", c["data_digest"]
    yield "model digest", c["model_digest"]
    if len(c["model"] or "") > _LONGEST_MODEL:
        yield "model", c["model"]


def _class_bounds(c: Record) -> Pairs:
    if c["class_bounds"] is None:
        return []
    bounds = zip(c["classes"], c["class_bounds"], strict=True)
    return [(str(k) or "''", f"at most {percent(bound, 'upper')}") for k, bound in bounds]


def _terms(c: Record) -> Pairs:
    def show(name: str, value: float) -> str:
        return f"{name}={int(value) if float(value).is_integer() else round_up(value)}"

    return [
        (section, ", ".join(show(name, value) for name, value in row.items()))
        for section, row in c["terms"].items()
        if not section.startswith("class_bounds")
    ]
