"""Find the fitted steps of a skrub DataOps plan, which is a graph and no pipeline."""

from types import FrameType
from typing import Any

from sklearn.base import BaseEstimator

_NO_INPUTS = ("results", "value")  # they hold data, which may be a long list


def steps_before(frame: FrameType) -> list[Any] | None:
    """List the estimators that have shaped X, if this frame evaluates a node that applies one."""
    if frame.f_code.co_name != "eval" or not _is_node(node := frame.f_locals.get("self")):
        return None
    steps, visited = [], set()
    waiting: list[Any] = [vars(node).get("X")]
    while waiting:
        if id(item := waiting.pop()) in visited:
            continue
        visited.add(id(item))
        if _is_node(item):  # its own attributes only: asking a node for any other makes a new node
            state = vars(item)
            steps += [state["estimator_"]] if "estimator_" in state else []
            waiting += [value for name, value in state.items() if name not in _NO_INPUTS]
        elif type(item) in (list, tuple, dict):
            waiting += item.values() if isinstance(item, dict) else item
    return steps


def _is_node(item: Any) -> bool:
    kind = type(item)
    is_skrubs = kind.__module__.startswith("skrub") and hasattr(item, "__dict__")
    return is_skrubs and not issubclass(kind, BaseEstimator)
