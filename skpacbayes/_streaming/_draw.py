"""Train on a blind draw of the rows, and certify on all the others."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from .._certificate import Certificate, amended
from .._core._arguments import COPIES
from .._core._containers import count_rows, stack, take
from .._core._habits import tunings
from .._core._recognition import overlaps
from .._core._sample import draw_seed, stream
from .._wrapping._answers import targets_of
from ..risks._argument import named_risks
from ..risks._labels import distinct
from ._blocks import Blocks
from ._certify import certify_summary
from ._summary import Summary, drawn_digest, summarise


@dataclass(frozen=True, eq=False)
class Draw:
    """The rows that a model may train on, in memory, and the data that they are from."""

    blocks: Blocks
    mask: NDArray
    rows: tuple[Any, Any, Any]  # X, y and the sample weights
    digests: Sequence[str]  # of each block's drawn rows, to show that it reads the same again

    @classmethod
    def for_fit(
        cls, estimators: Sequence[Any], X: Any, y: Any, subgroups: Any, sample_weight: Any
    ) -> "Draw | None":
        """Draw as many rows as all these estimators allow, unless that is over half of X."""
        limits = [own._most_rows(prod(X.shape[1:])) for own in estimators]
        if None in limits:
            return None
        blocks, size = Blocks(X, y, subgroups), min(limits)
        if (n := sum(blocks.sizes)) < 2 * size:
            return None
        # Only the seed and the shape of X enter.
        random, mask = stream(draw_seed(estimators[0].random_state), "draw"), np.zeros(n, bool)
        mask[random.choice(n, size, replace=False)] = True
        draw = cls.of(blocks, mask, sample_weight)
        if len(distinct(draw.rows[1])[0]) < 2:
            raise ValueError(
                f"The {size} rows that were drawn from X to train on have only one class. If y has "
                "another, raise cache_size to draw more."
            )
        return draw

    @classmethod
    def of(cls, blocks: Blocks, mask: NDArray, weight: Any = None) -> "Draw":
        """Read the rows that `mask` marks."""
        if weight is not None:
            if (weight := np.asarray(weight)).shape != mask.shape:
                raise ValueError(
                    f"sample_weight must have one entry per row, shape {mask.shape}; got "
                    f"{weight.shape}."
                )
            weight = weight[mask]
        found = blocks.reduce(_drawn_rows, _chained, _positions(blocks, mask))
        X, y = zip(*((X, y) for X, y, _ in found if len(y)), strict=True)
        return cls(blocks, mask, (_stacked(X), stack(*y), weight), [own for *_, own in found])

    def certify(self, model: Any, final: Any, tuned: list[Any]) -> None:
        """Replace the certificate of a model that has been fitted on these rows.

        `final` is the model, or the last step of one that is a pipeline. `tuned` is as for
        `seen_breaches`, which has met only the drawn rows, and those may be too few to tell.
        """
        inner = final.certificate_
        certificate, summary = self.certificate(model, final, inner)
        if summary.has_copies:
            warnings.warn(COPIES, stacklevel=3)
        if any(overlaps(known, summary.hashes.columns[0]) for known in tunings(tuned)):
            certificate = amended(certificate, ("no_outer_search",))
        final._drawn_ = {
            "certificate": inner.__getstate__(),
            "prior_mask": final.prior_mask_,
            "with_steps": model is not final,
        }
        final.certificate_, final.prior_mask_ = certificate, self.mask
        final._rows_ = summary.sketch()

    def certificate(
        self, model: Any, final: Any, inner: Certificate
    ) -> tuple[Certificate, Summary]:
        """Bound the risks on the other rows. The Gibbs bound stays that of the drawn ones."""
        blocks, risks = self.blocks, named_risks(final.risk)
        given, positions = getattr(final, "prior_model", None), _positions(blocks, self.mask)
        if given is not None and model is not final:
            given = Pipeline([*model.steps[:-1], (model.steps[-1][0], given)])
        summary = summarise(blocks, model, risks, given, positions, self.digests)
        by_subgroup = blocks.parts[0][2] is not None
        fresh = certify_summary(model, summary, risks, final.delta, by_subgroup=by_subgroup)
        old = vars(inner)
        # A Gibbs bound assumes that its rows have shown every class.
        keeps_gibbs = fresh.classes == inner.classes
        gibbs = {k: row for k, row in old["terms"].items() if keeps_gibbs and k.startswith("gibbs")}
        certificate = amended(
            fresh,
            inner.breaches,
            gibbs_bound=old["gibbs_bound"] if keeps_gibbs else None,
            terms={**vars(fresh)["terms"], **gibbs},
            n_prior_rows=int(self.mask.sum()),
            **{name: old[name] for name in ("assumptions", "model", "model_digest", "seed")},
        )
        return certificate, summary


def _positions(blocks: Blocks, mask: NDArray) -> list[NDArray]:
    return [np.flatnonzero(own) for own in np.split(mask, np.cumsum(blocks.sizes)[:-1])]


def _drawn_rows(X: Any, y: Any, subgroups: Any, drawn: NDArray) -> list[tuple[Any, Any, str]]:
    if not len(drawn):
        return [(None, (), drawn_digest(X, drawn))]
    if drawn[-1] >= count_rows(X):
        raise ValueError("A partition of X has fewer rows than it had before, or than it declares.")
    return [(take(X, drawn), targets_of(y, X)[drawn], drawn_digest(X, drawn))]


def _stacked(parts: Sequence[Any]) -> Any:
    """Join the blocks' rows. pandas drops a column's type where their categories differ."""
    if not hasattr(X := stack(*parts), "select_dtypes"):
        return X
    return X.astype(dict.fromkeys(parts[0].select_dtypes("category"), "category"))


def _chained(lists: Sequence[list[Any]]) -> list[Any]:
    return [item for own in lists for item in own]
