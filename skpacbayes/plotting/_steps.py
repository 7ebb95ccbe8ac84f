"""Build a Gaussian posterior's ``risk_bound`` up again, one term of its certificate at a time."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._certifiers._gaussian import GaussianCertifier
from .._core._scope import Scope, Terms
from .._core._task import Task
from .._reporting._figures import round_up, rounded
from ..bounds import catoni_bound, kl_bound
from ._text import FONT, small_text

_CHARGES = {
    "+ the search": ("search_cost",),
    "+ sharing δ": ("claim_cost", "class_cost"),
    "+ choice of prior": ("rung_cost", "theta_cost", "width_cost"),
    "+ KL": ("kl",),
}
_NAMES = ["errors seen", "+ small margins", "+ finite sample", *_CHARGES]
BREACH = "+ a broken condition"
_COLOURS = {**dict.fromkeys(_NAMES[:2], "C0"), _NAMES[-1]: "C2", BREACH: "C3"}


def paid_steps(terms: Terms, certifier: GaussianCertifier, task: Task) -> dict[str, float]:
    """Give the bound after each term, in the first risk's units. The last is ``risk_bound``."""
    scopes = replace(task, recorded=terms).scopes("risk_bound", task.first)
    levels = np.mean([_levels(certifier, scope, task.delta) for scope in scopes], axis=0)
    return dict(zip(_NAMES, (task.first._high * levels).tolist(), strict=True))


def breached_steps(steps: Mapping[str, float], trivial: float) -> dict[str, float]:
    """Go from the errors that were seen straight to the trivial bound."""
    return {_NAMES[0]: steps[_NAMES[0]], BREACH: trivial}


def _levels(certifier: GaussianCertifier, scope: Scope, delta: float) -> Any:
    if not scope.n:  # a class without bound rows has the bound 1
        return [0, 0, *[1] * (len(_NAMES) - 2)]
    terms = scope.recorded
    assert terms is not None
    q = terms["empirical_loss"]
    nats = np.cumsum([0, *(sum(terms.get(key, 0) for key in keys) for keys in _CHARGES.values())])
    if "catoni_c" in terms:
        bounds = catoni_bound(q, nats, scope.n, delta, terms["catoni_c"])
    else:
        bounds = kl_bound(q, nats, scope.n, delta)
    shifted = np.minimum(np.append(q, bounds) / ndtr(terms["theta"]), 1)
    return [certifier.bound(scope).estimate, *shifted]


def draw_steps(ax: Any, steps: Mapping[str, float]) -> None:
    """Draw each step as a bar that begins where the last one ended, and then their sum."""
    ends = np.array(list(steps.values()))
    gains, total = np.maximum(np.diff(ends, prepend=0), 0), ends[-1]
    colours = [*(_COLOURS.get(name, "C1") for name in steps), "0.4"]
    bars = ax.barh(
        [*steps, "risk_bound"], [*gains, total], left=[*(ends - gains), 0], color=colours
    )
    figures = [rounded(gain if gain > 1e-4 * total else 0, None, 2) for gain in gains]
    ax.bar_label(bars, [*figures, round_up(total)], padding=2, fontsize=FONT)
    ax.set(xlim=(0, 1.5 * total), xlabel="risk", title="What the certificate pays")
    ax.locator_params(axis="x", nbins=4)
    ax.yaxis.set_inverted(True)
    small_text(ax)
