"""A certificate's claims, with their subgroups."""

from typing import Any, Self

from .._certificate import Certificate
from .._reporting._claims import Record, confidence, figure, title_of
from ._axes import FONT, NO_GUARANTEE, PLAIN_TEXT, axes_or_new, label, laid_out, small_text

_SIDES = {
    "upper": ("≤", "C1", "at most: left is better"),
    "lower": ("≥", "C0", "at least: right is better"),
}
_LINE = 0.2  # inches, in a new figure


class ClaimsDisplay:
    """A bar for each claim and subgroup, from zero to its guaranteed figure.

    A ceiling, such as an error rate, is better the shorter it is. A floor, such as a recall, has
    another colour, and is better the longer it is. Each risk has its own scale, from zero to its
    greatest figure, or to 1 for a floor. Against a baseline, zero is in the middle. Create it
    with `from_certificate`.

    Parameters
    ----------
    certificate : Certificate
        What to draw.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the bars.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, *, certificate: Certificate) -> None:
        self.certificate = certificate

    @classmethod
    def from_certificate(cls, certificate: Certificate, *, ax: Any = None) -> Self:
        """Draw a certificate's claims.

        Parameters
        ----------
        certificate : Certificate
            The result of `certify`, or a fitted model's ``certificate_``.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure that is as tall as the claims need.

        Returns
        -------
        ClaimsDisplay
            The display, already drawn.
        """
        if not isinstance(certificate, Certificate):
            raise ValueError(
                "certificate must be the result of certify, or a fitted model's certificate_; got "
                f"{type(certificate).__name__}."
            )
        return cls(certificate=certificate).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored certificate.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure that is as tall as the claims need.

        Returns
        -------
        ClaimsDisplay
            This display.
        """
        record, is_new, ax = self.certificate.to_dict(), ax is None, axes_or_new(ax)
        lines, marks = 0, dict[str, Any]()
        for claim in record["claims"]:
            marks |= _draw(ax, claim, lines, record)
            lines += 2 + len(claim["subgroups"])
        if is_new:
            ax.figure.set_figheight(0.95 + _LINE * lines)
        ax.set(xlim=(0, 1), ylim=(lines - 0.5, -0.5), xticks=[], yticks=[], frame_on=False)
        holds = f"All hold with probability ≥ {confidence(record['delta'])}"
        ax.set_title(NO_GUARANTEE if record["breaches"] else holds)
        spacing = {"handlelength": 1, "handletextpad": 0.4, "columnspacing": 1, "borderpad": 0}
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "frameon": False}
        names = sorted(marks)  # the bars, then the marks
        ax.legend(
            [marks[name] for name in names], names, ncols=2, fontsize=FONT - 1, **below, **spacing
        )
        small_text(ax)
        size = min(FONT, 0.9 * laid_out(ax)[1] / lines)
        for text in ax.texts:
            text.set_fontsize(size)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _draw(ax: Any, claim: Record, top: int, record: Record) -> dict[str, Any]:
    """Draw a heading on line `top`, and the bars below it. Give the marks for the legend."""
    everyone = f"all {record['unit']}"
    parts = [(everyone, claim), *((own["name"], own) for own in claim["subgroups"])]
    side, marks = claim["side"], {}
    is_difference = claim["range"][0] < 0
    end = 1.0 if side == "lower" and not is_difference else _scale_end([own for _, own in parts])
    zero, unit = (0.5, 2 * end) if is_difference else (0.0, end)
    constant = "baseline" if is_difference else "guessing"
    sign, colour, meaning = _SIDES[side]

    def write(text: str, x: float, line: int, **style: Any) -> None:
        ax.text(x, line, text, va="center", fontsize=FONT, **style, **PLAIN_TEXT)

    # A long heading may run over the margin, but must not squeeze the bars.
    write(label(title_of(claim), 40), 0.5, top, ha="center", weight="bold", in_layout=False)
    for line, (name, own) in enumerate(parts, top + 1):
        ax.barh(line, 1, 0.7, color="0.93")
        if not record["breaches"]:
            marks[meaning] = ax.barh(line, own["bound"] / unit, 0.7, zero, color=colour, alpha=0.55)
        for key, mark, style in (("estimate", "measured", "k."), ("constant", constant, "r|")):
            if own[key] is not None:
                (marks[mark],) = ax.plot(zero + own[key] / unit, line, style, clip_on=False)
        write(label(name, 16), -0.03, line, ha="right")
        write(f"{sign} {figure(claim, own['bound'], side)}", 1.03, line)
    return marks


def _scale_end(parts: list[Record]) -> float:
    """Give the greatest size among some bounds, with their estimates and constants."""
    keys = "bound", "estimate", "constant"
    return max(abs(own[key] or 0.0) for own in parts for key in keys) or 1.0
