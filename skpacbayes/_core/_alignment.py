"""Keep each row with its label, its group and its subgroup."""

from typing import Any

from ._containers import is_lazy, partitions

# Dask's tasks that collect a partition's rows in the order in which they happen to arrive.
_SHUFFLES = ("diskshuffle", "p2pshuffle", "shuffle_p2p", "hashjoinp2p", "hash-join")


def refuse_misaligned(X: Any, y: Any, **by_row: Any) -> None:
    """Refuse values that would be dealt to other rows than their own, since position counts."""
    for name, values in {"y": y, **by_row}.items():
        if values is not None and (is_lazy(X) or is_lazy(values)):
            _refuse_other_shuffles(X, values, name)
    # A pipeline's step may have made an array of X, and left y its index.
    owner, rows = ("X", X) if hasattr(X, "iloc") else ("y", y)
    for name, values in by_row.items():
        if hasattr(rows, "iloc") and hasattr(values, "iloc") and not is_lazy(values):
            own, index = values.index, rows.index.compute() if is_lazy(rows) else rows.index
            same_size = len(own) == len(index) and own.nlevels == index.nlevels
            if same_size and not own.equals(index) and own.isin(index).all():
                raise ValueError(
                    f"The index of {name} holds the labels of {owner}'s in another order. Pass "
                    f"{name}.loc[{owner}.index] to match them by label, or {name}.to_numpy() to "
                    "match them by position."
                )


def _refuse_other_shuffles(X: Any, values: Any, name: str) -> None:
    is_sorted = all(is_lazy(own) and getattr(own, "known_divisions", False) for own in (X, values))
    if not is_sorted and _shuffles(X) != _shuffles(values):
        raise ValueError(
            f"X and {name} do not come from one evaluation of a merged or shuffled Dask frame, "
            "whose rows have another order each time. Pass columns of that one frame, not arrays; "
            "or call persist() on it before you take them."
        )


def _shuffles(values: Any) -> set[str]:
    keys = values.__dask_graph__() if is_lazy(values) else ()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return {name for name in names if any(kind in name for kind in _SHUFFLES)}


def computed_together(*items: Any) -> list[Any]:
    """Load any Dask collections among these in one evaluation."""
    if not any(map(is_lazy, items)):
        return list(items)
    import dask

    def task(item: Any) -> Any:
        if hasattr(item, "rechunk"):
            return item
        join, arguments = item.__dask_postcompute__()
        return dask.delayed(join)(partitions(item), *arguments)

    loaded = iter(dask.compute(*(task(item) for item in items if is_lazy(item))))
    return [next(loaded) if is_lazy(item) else item for item in items]
