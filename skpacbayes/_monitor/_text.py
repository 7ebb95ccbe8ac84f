"""A monitor in words."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import fill
from typing import Any

from .._reporting._claims import figure, limit, rounded, subject_of, title_of
from .._reporting._layout import in_columns, printable
from ..risks import Risk
from ._watch import Mark, Watch, figure_between

_WIDTH = 100


def claim_of(watch: Watch, risk: Risk) -> dict[str, Any]:
    """Give a watch the form of a stored claim, for which the reports have words."""
    return {
        "name": watch.name,
        "description": risk._wording(),
        "risk": risk._record(),
        "side": risk._scale.side,
        "bound": watch.limit,
    }


def within(watch: Watch) -> str:
    """Name a watch's subgroup, after the name of its risk."""
    return "" if watch.subgroup is None else f" in the subgroup {watch.subgroup!r}"


def as_text(
    watches: Sequence[Watch], risks: Mapping[str, Risk], n_rows: int, delta: float, unwatched: int
) -> str:
    """Say whether the alarm has rung, why, and what each claim has measured."""
    rung = sorted((w for w in watches if w.alarm_at is not None), key=lambda w: w.alarm_at or 0)
    if rung:
        headline = f"ALARM at row {rung[0].alarm_at:,} of {n_rows:,}."
    else:
        headline = f"No alarm in {n_rows:,} {'row' if n_rows == 1 else 'rows'}."
    notes = [
        "While every claim holds for each batch, given all the earlier rows, the chance that the "
        f"alarm ever rings is at most {rounded(100 * delta, 'upper')}%. Silence proves nothing: a "
        "claim may be broken, and the rows still too few to show it."
    ]
    overall = {watch.name for watch in watches if watch.subgroup is None}
    if trivial := [name for name in risks if name not in overall]:
        notes.append(f"The certificate's bounds on {trivial} are trivial, and are not watched.")
    if unwatched:
        notes.append(
            f"Rows of subgroups that have no limit of their own: {unwatched:,}. They count only "
            "among all the rows."
        )
    alarms = (_alarm(watch, risks[watch.name]) for watch in rung)
    paragraphs = ([headline, *map(_wrapped, alarms)], _table(watches, risks), map(_wrapped, notes))
    return "\n\n".join("\n".join(lines) for lines in paragraphs)


def _alarm(watch: Watch, risk: Risk) -> str:
    claim, onset = claim_of(watch, risk), watch.onset
    since = figure(claim, figure_between(onset, watch.now, risk._scale))
    return (
        f"{subject_of(claim)}{within(watch)} should be {limit(claim)}, and that broke by row "
        f"{watch.alarm_at:,}. The trouble began at about row {onset.row + 1:,}. Since then it has "
        f"been {since}, on {watch.now.n - onset.n:,} rows that count."
    )


def _table(watches: Sequence[Watch], risks: Mapping[str, Risk]) -> Iterator[str]:
    rows = [("Claim", "limit", "measured", "rows", "")]
    for watch in (w for name in risks for w in watches if w.name == name):
        risk = risks[watch.name]
        claim = claim_of(watch, risk)
        rows.append(
            (
                printable(title_of(claim) if watch.subgroup is None else f"  {watch.subgroup}"),
                limit(claim),
                figure(claim, figure_between(Mark(), watch.now, risk._scale)),
                f"{watch.now.n:,}",
                "" if watch.alarm_at is None else "broken",
            )
        )
    yield from map(str.rstrip, in_columns(rows))


def _wrapped(text: str) -> str:
    return fill(printable(text), _WIDTH)
