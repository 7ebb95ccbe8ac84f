"""The printed and HTML forms of a certificate."""

from decimal import ROUND_CEILING, Context, Decimal
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._certificate import Certificate

VOIDED_BY = {
    "iid_rows": "rows that are not independent draws from the population that the model will meet",
    "iid_groups": "groups that are not independent draws from the population that it will meet",
    "no_earlier_fit": "an earlier step (scaling, feature selection) fitted on these rows",
    "no_outer_search": "an outer search, or any setting chosen by looking at these rows",
    "single_seed": "trying several seeds and keeping the best",
    "row_by_row": "a weight, step or model that treats a row differently given the other rows",
    "blind_module": "a module whose starting weights were fitted on these rows",
    "known_classes": "a class that exists but is not in the list",
    "blind_mask": "a prior_mask chosen by looking at the data",
    "no_derived_rows": "prior rows derived from bound rows (copies, SMOTE)",
    "valid_kernel": "a kernel that is not positive semidefinite, or was tuned on these rows",
}

Table = list[tuple[str, str]]


def round_up(value: float) -> str:
    """Write four significant digits, never less than the value."""
    rounded = Context(prec=4, rounding=ROUND_CEILING).create_decimal(repr(float(value)))
    return f"{rounded.normalize():f}" if 1e-6 < abs(value) < 1e9 else f"{rounded.normalize():g}"


def as_text(certificate: "Certificate") -> str:
    """Write the report for a terminal."""
    parts = [_headline(certificate)]
    for title, table in _tables(certificate):
        width = max(len(name) for name, _ in table)
        parts.append("\n".join([title, *(f"  {name:<{width}}  {text}" for name, text in table)]))
    terms = (
        fill(f"{name}: {text}", 96, initial_indent="  ", subsequent_indent="    ")
        for name, text in _terms(certificate)
    )
    parts.append("\n".join(["Terms (costs in nats)", *terms]))
    parts.append("\n".join(["Voided by", *(f"  - {text}" for text in _voids(certificate))]))
    return "\n\n".join(parts)


def as_html(certificate: "Certificate") -> str:
    """Write the report for a notebook or a page."""
    cell = 'style="text-align:left;vertical-align:top;padding:2px 12px 2px 0"'

    def rows(table: Table) -> str:
        body = (
            f"<tr><th {cell}>{escape(k)}</th><td {cell}>{escape(v)}</td></tr>" for k, v in table
        )
        return f"<table>{''.join(body)}</table>"

    tables = "".join(f"<h4>{title}</h4>{rows(table)}" for title, table in _tables(certificate))
    voids = "".join(f"<li>{escape(text)}</li>" for text in _voids(certificate))
    return (
        f'<div class="skpacbayes-certificate"><p><strong>{escape(_headline(certificate))}'
        f"</strong></p>{tables}<h4>Voided by</h4><ul>{voids}</ul><details><summary>"
        f"Terms (costs in nats)</summary>{rows(_terms(certificate))}</details></div>"
    )


def _percent(value: float) -> str:
    return f"{(Decimal(repr(float(value))) * 100).quantize(Decimal('0.01'), ROUND_CEILING)}%"


def _headline(c: "Certificate") -> str:
    confidence = ((1 - Decimal(repr(float(c.delta)))) * 100).normalize()
    if confidence == 100:  # δ is below the precision of the subtraction
        confidence = Decimal("99.9999999999")
    what = "balanced error" if c.risk == "balanced" else "error rate"
    where = "within a new group, on average," if c.unit == "groups" else "on new data"
    sentence = (
        f"With probability at least {confidence:f}%, this classifier's {what} {where} "
        f"is at most {_percent(c.risk_bound)}."
    )
    if c.informative:
        return sentence
    return f"{sentence} This is uninformative: no better than predicting the majority class."


def _tables(c: "Certificate") -> list[tuple[str, Table]]:
    summary = [("risk_bound", f"{round_up(c.risk_bound)}  (predict)")]
    if c.gibbs_bound is not None:
        summary.append(("gibbs_bound", f"{round_up(c.gibbs_bound)}  (predict_gibbs)"))
    summary += [
        ("majority-class error", round_up(c.majority_error)),
        ("delta", f"{c.delta!r}  (for each bound separately)"),
        ("method", c.method),
        (c.unit, f"{c.n_bound_rows} for the bound, {c.n_prior_rows} for the prior"),
        ("candidates paid for", str(c.n_priors)),
    ]
    tables = [("Summary", summary)]
    if c.class_bounds is not None:
        classes = [(str(k), f"at most {_percent(v)}") for k, v in c.class_bounds.items()]
        tables.append(("Error within each class, all at once", classes))
    return tables


def _terms(c: "Certificate") -> Table:
    def show(name: str, value: float) -> str:
        return f"{name}={int(value) if float(value).is_integer() else round_up(value)}"

    return [
        (section, ", ".join(show(name, value) for name, value in row.items()))
        for section, row in c.terms.items()
        if not section.startswith("class_bounds")
    ]


def _voids(c: "Certificate") -> list[str]:
    return [VOIDED_BY.get(code, code) for code in c.assumptions]
