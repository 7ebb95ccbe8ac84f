"""Train on a blind draw of the rows, and certify on all the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from .._certificate import Certificate, amended
from .._core._containers import count_rows, stack, take
from .._core._fingerprint import row_hashes
from .._core._method import Method, Streamable
from .._core._sample import draw_seed, shuffler
from .._wrapping._answers import targets_of, values_of
from ..risks._names import named_risks
from ..risks._targets import distinct
from ._blocks import Blocks
from ._certify import certify_summary
from ._summary import drawn_digest, summarise


@dataclass(frozen=True, eq=False)
class Draw:
    """The rows that a model may train on, in memory, and the data that they are from."""

    blocks: Blocks
    mask: NDArray
    rows: tuple[Any, Any, Any]  # X, y and the sample weights
    digests: Sequence[str]  # of each block's drawn rows, to show that it reads the same again

    @classmethod
    def for_fit(
        cls,
        methods: Sequence[Method],
        random_state: Any,
        X: Any,
        y: Any,
        subgroups: Any,
        sample_weight: Any,
    ) -> "Draw | None":
        """Draw as many rows as all these methods allow, unless that is over half of X."""
        n_features = prod(X.shape[1:])
        limits = [m.most_rows(n_features) if isinstance(m, Streamable) else None for m in methods]
        if None in limits:
            return None
        blocks, size = Blocks(X, y, subgroups), min(filter(None, limits))
        if (n := sum(blocks.sizes)) < 2 * size:
            return None
        # Only the seed, the shape of X and a sum over the targets enter.
        checksum = Blocks(y, y, None).reduce(_target_sum, sum) % 2**64
        mask = np.zeros(n, bool)
        mask[_distinct_positions(shuffler(draw_seed(random_state), checksum, "draw"), n, size)] = (
            True
        )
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

    def certificate(
        self,
        model: Any,
        final: Any,
        inner: Certificate,
        outer_count: int,
        recorded: Certificate | None,
    ) -> tuple[Certificate, dict[str, Any]]:
        """Bound the risks on the other rows, and sketch those. The Gibbs bound stays `inner`'s.

        Our own search has seen the drawn rows alone, and is free. Another tool's has seen them all.
        """
        blocks, risks = self.blocks, named_risks(final.risk)
        given, positions = getattr(final, "prior_model", None), _positions(blocks, self.mask)
        if given is not None and model is not final:
            given = Pipeline([*model.steps[:-1], (model.steps[-1][0], given)])
        summary = summarise(blocks, model, risks, given, positions, self.digests)
        by_subgroup = blocks.parts[0][2] is not None
        fresh = certify_summary(
            model,
            summary,
            risks,
            final.delta,
            by_subgroup=by_subgroup,
            count=outer_count,
            recorded=recorded,
        )
        old = vars(inner)
        # A Gibbs bound assumes that its rows have shown every class.
        keeps_gibbs = fresh.classes == inner.classes
        gibbs = {k: row for k, row in old["terms"].items() if keeps_gibbs and k.startswith("gibbs")}
        certificate = amended(
            fresh,
            gibbs_bound=old["gibbs_bound"] if keeps_gibbs else None,
            terms={**vars(fresh)["terms"], **gibbs},
            n_prior_rows=int(self.mask.sum()),
            **{name: old[name] for name in ("assumptions", "model", "model_digest", "seed")},
        )
        return certificate, summary.sketch()


def _target_sum(y: Any, *others: Any) -> int:
    """Add up a hash of each target, so that neither their order nor their blocks matter."""
    if not count_rows(y):
        return 0
    first, codes = distinct(y := values_of(y))
    return int(row_hashes(y[first]) @ np.bincount(codes).astype(np.uint64))


def _distinct_positions(random: np.random.RandomState, n: int, size: int) -> NDArray:
    """Draw without replacement. ``random.choice`` would shuffle all n positions in memory."""
    drawn = np.zeros(0, np.int64)
    while len(drawn) < size:
        drawn = np.union1d(drawn, random.randint(n, size=size - len(drawn), dtype=np.int64))
    return drawn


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
