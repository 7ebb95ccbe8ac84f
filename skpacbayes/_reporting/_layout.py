"""Set a report as text or as HTML. Every text passes through `printable` on its way."""

from collections.abc import Iterator, Sequence
from html import escape
from textwrap import fill

from ._claims import Record
from ._report import Line, Pairs, Report, Table, compose

_WIDTH = 100
_TITLE = "Model performance certificate"
_ADVICE, _CONDITIONS, _AUDIT = "What would help", "Conditions", "For auditors"
_CLASSES = "Error within each class, all at once and at their own delta"
_TERMS = "Terms (losses are scaled to at most 1, and each _cost is in nats)"
# "&" stands for the fragment's own class, so that no rule reaches the page around it.
_STYLE = """
& {max-width:52em;margin:auto;padding:1em 1.5em;background:#fff;color:#1a1a1a;
  font:14px/1.35 system-ui,sans-serif;overflow-wrap:anywhere}
& h1 {font-size:1.6em;margin:0 0 .4em}
& h2 {font-size:1.15em;margin:.9em 0 .25em;border-bottom:1px solid #999;break-after:avoid}
& h3 {font-size:1em;margin:.45em 0 .1em;break-after:avoid}
& p {margin:.3em 0}
& ul {margin:0;padding-left:1.3em}
& .verdict {font-size:1.15em;font-weight:600;padding:.5em .7em;margin-bottom:.6em;
  border:1px solid;border-left-width:.5em}
& .sound {border-color:#2b6a9b;background:#eef5fa}
& .weak {border-color:#b07800;background:#fdf6e3}
& .breached {border-color:#b3261e;background:#fcefee}
& table {width:100%;margin:0;border-collapse:collapse;table-layout:auto;font:inherit;color:inherit}
& tr {break-inside:avoid;background:none}
& th,& td {padding:.05em 0;text-align:left;vertical-align:baseline}
& .facts th {width:6.5em}
& .claims {margin-top:.9em}
& .claims th {border-bottom:1px solid #999}
& .claims th:first-child {font-size:1.15em}
& .claims tr>*+* {text-align:right;white-space:nowrap;padding-left:1.2em}
& .figures {width:auto}
& .figures th {font-weight:400;color:#4a4a4a}
& .figures tr>*+* {text-align:right;padding-left:1.2em}
& .claim td {padding-top:.3em;border-top:1px solid #ddd}
& .subgroup td:first-child {padding-left:1.5em}
& small,& .note {font-size:.88em;color:#4a4a4a}
& small {display:block}
& .audit {font-size:.8em;color:#4a4a4a}
& .pair {display:inline-block;margin-right:1em}
@media print {
& {max-width:none;padding:0 1.5em;font-size:9.5pt;line-height:1.28}
& details:not([open]) {display:none}
}
"""
_CLASS = "skpacbayes-certificate"


def printable(text: str) -> str:
    """Spell out line breaks and control codes, with which a label could forge or reorder a line."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def as_text(certificate: Record) -> str:
    """Write the report for a terminal. The headline is its first line, however long."""
    return "\n\n".join("\n".join(lines) for lines in _paragraphs(compose(certificate)))


def _paragraphs(report: Report) -> Iterator[list[str]]:
    yield [printable(report.headline)]
    yield [_wrapped(f"{name:11}", text) for name, text in report.facts]
    if report.advice:
        yield [_ADVICE, *(_wrapped("  - ", text) for text in report.advice)]
    yield [*_aligned(report.columns, report.claims), _wrapped("  ", report.legend)]
    for table in report.tables:
        yield [table.heading, *in_columns([[f"  {head}", *cells] for head, *cells in table.rows])]
    for heading, items in report.conditions:
        yield [heading, *(_wrapped("  - ", " ".join(item)) for item in items)]
    audit = _packed(report.record)
    if report.class_bounds:
        audit.append(f"{_CLASSES}: {'; '.join(map(' '.join, report.class_bounds))}")
    audit += [
        f"Terms of {name} (losses scaled to [0, 1]; costs in nats): {terms}"
        for name, terms in report.terms[:1]
    ]
    yield [_AUDIT, *(_wrapped("  ", text) for text in audit)]


def _packed(pairs: Pairs) -> list[str]:
    """Put several pairs on a line, and break lines between them."""
    lines = [" ".join(pairs[0])]
    for text in map(" ".join, pairs[1:]):
        if len(joined := f"{lines[-1]}; {text}") <= _WIDTH - 2:
            lines[-1] = joined
        else:
            lines.append(text)
    return lines


def _wrapped(start: str, text: str) -> str:
    return fill(
        printable(text),
        _WIDTH,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _aligned(columns: Line, claims: list[Line]) -> Iterator[str]:
    lines = [columns, *claims]
    indents = ["", *("    " if line.is_subgroup else "  " for line in claims)]
    rows = [
        [indent + line.statement, *line.figures]
        for indent, line in zip(indents, lines, strict=True)
    ]
    for line, indent, text in zip(lines, indents, in_columns(rows), strict=True):
        yield text
        if line.meaning:
            yield _wrapped("    ", f"({line.meaning})")
        if line.notes:
            yield _wrapped(f"{indent}  ", " ".join(line.notes))


def in_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Set the first column flush left, and the figures flush right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([head.ljust(first), *map(str.rjust, cells, widths)]) for head, *cells in rows]


def as_html(certificate: Record, title: str | None) -> str:
    """Write the report for a notebook or a page."""
    report = compose(certificate)
    parts = [
        f"<style>{' '.join(_STYLE.split()).replace('&', f'.{_CLASS}')}</style>",
        _text("h1", _TITLE if title is None else title),
        _text("p", report.headline, f"verdict {report.verdict}"),
        _table(report.facts, "facts"),
    ]
    if report.advice:
        parts += [_text("h2", _ADVICE), *(_text("p", text) for text in report.advice)]
    header = (_text("th", cell) for cell in (report.columns.statement, *report.columns.figures))
    rows = [_tag("thead", _tag("tr", *header)), *map(_claim_row, report.claims)]
    parts += [_tag("table", *rows, kind="claims"), _text("p", report.legend, "note")]
    parts += map(_figures, report.tables)
    parts.append(_text("h2", _CONDITIONS))
    for heading, items in report.conditions:
        points = (_tag("li", _escaped(text), _text("small", note)) for text, note in items)
        parts += [_text("h3", heading), _tag("ul", *points)]
    audit = [_tag("p", *_run_in(report.record))]
    if report.class_bounds:
        audit.append(_tag("p", f"{_CLASSES}: ", *_run_in(report.class_bounds)))
    if report.terms:
        audit.append(_tag("details", _text("summary", _TERMS), _table(report.terms, "terms")))
    parts += [_text("h2", _AUDIT), _tag("div", *audit, kind="audit")]
    return _tag("div", *parts, kind=_CLASS)


def _claim_row(line: Line) -> str:
    figures = (_text("td", cell) for cell in line.figures)
    notes = [_text("small", " ".join(line.notes))] if line.notes else []
    if line.is_subgroup:
        return _tag("tr", _tag("td", _escaped(line.statement), *notes), *figures, kind="subgroup")
    statement = _tag("td", _text("strong", line.statement), _text("small", line.meaning), *notes)
    return _tag("tr", statement, *figures, kind="claim")


def _figures(table: Table) -> str:
    header, *body = table.rows
    rows = [_tag("tr", *(_text("th", cell) for cell in header))]
    for head, *cells in body:
        rows.append(_tag("tr", _text("th", head), *(_text("td", cell) for cell in cells)))
    return _text("h3", table.heading) + _tag("table", *rows, kind="figures")


def _table(pairs: Pairs, kind: str) -> str:
    rows = (_tag("tr", _text("th", name), _text("td", text)) for name, text in pairs)
    return _tag("table", *rows, kind=kind)


def _run_in(pairs: Pairs) -> list[str]:
    return [
        _tag("span", _text("b", name), _escaped(f" {text}"), kind="pair") for name, text in pairs
    ]


def _text(name: str, text: str, kind: str = "") -> str:
    return _tag(name, _escaped(text), kind=kind)


def _escaped(text: str) -> str:
    # A fragment cannot declare its encoding, so it keeps to ASCII.
    return escape(printable(text)).encode("ascii", "xmlcharrefreplace").decode()


def _tag(name: str, *markup: str, kind: str = "") -> str:
    opening = f'{name} class="{kind}"' if kind else name
    return f"<{opening}>{''.join(markup)}</{name}>"
