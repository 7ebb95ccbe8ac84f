"""Set a report as text or as HTML."""

from html import escape
from textwrap import fill

from ._report import Record, Table, compose

_WIDTH = 100
_TERMS = "Terms (losses are scaled to at most 1, and each _cost is in nats)"


def as_text(certificate: Record) -> str:
    """Write the report for a terminal."""
    report = compose(certificate)
    parts = [report.headline]
    parts += ["\n".join([title, *_aligned(table)]) for title, table in report.tables]
    parts.append("\n".join(["Voided by", *(f"  - {text}" for text in report.voided_by)]))
    parts.append("\n".join([_TERMS, *(_wrapped(f"  {k}: ", v, 4) for k, v in report.terms)]))
    return "\n\n".join(parts)


def _wrapped(start: str, text: str, indent: int) -> str:
    return fill(
        text,
        _WIDTH,
        initial_indent=start,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _aligned(table: Table) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    starts = ["".join(map("  {:{}}".format, row[:-1], widths)) + "  " for row in table]
    return [_wrapped(s, row[-1], len(s)) for s, row in zip(starts, table, strict=True)]


def as_html(certificate: Record) -> str:
    """Write the report for a notebook or a page."""
    report = compose(certificate)
    tables = "".join(f"<h4>{title}</h4>{_html_table(table)}" for title, table in report.tables)
    voids = "".join(f"<li>{escape(text)}</li>" for text in report.voided_by)
    return (
        f'<div class="skpacbayes-certificate"><p><strong>{escape(report.headline)}</strong></p>'
        f"{tables}<h4>Voided by</h4><ul>{voids}</ul>"
        f"<details><summary>{_TERMS}</summary>{_html_table(report.terms)}</details></div>"
    )


def _html_table(table: Table) -> str:
    style = "text-align:left;vertical-align:top;padding:2px 12px 2px 0;overflow-wrap:anywhere"

    def line(row: tuple[str, ...]) -> str:
        # A row without a name holds the columns' titles.
        tags = ["th", *["td" if row[0] else "th"] * (len(row) - 1)]
        cells = (f'<{t} style="{style}">{escape(c)}</{t}>' for t, c in zip(tags, row, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    return f"<table>{''.join(map(line, table))}</table>"
