"""Read a method's compiled code, to see that it does nothing with the rows but pass them on.

Its variables cannot show that: after ``X = X[:, best]`` or ``X -= X.mean()``, the X that it was
given is gone. The source would be easier to read, but a class that was typed in has none. Whatever
is not recognised here counts as work on the rows.
"""

import dis
import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

# The methods of a step.

_IDLE = ("RESUME", "NOP", "DELETE_FAST", "COPY_FREE_VARS", "EXTENDED_ARG")
_CALLING = ("LOAD_", "PUSH_NULL", "KW_NAMES", "BUILD_", "DICT_MERGE", "PRECALL", "CALL", "RETURN")


def returns_self(code: CodeType) -> bool:
    """Say whether a method's whole body is ``return self``."""
    body = _body(code)
    is_one_load = len(body) == 2 and body[0].opname.startswith("LOAD_FAST")
    return is_one_load and _names(body) == [*code.co_varnames[:1]]


def returns_transform(code: CodeType) -> bool:
    """Say whether it is ``return self.transform(X)``, or ``return self.fit(…).transform(X)``."""
    body = _body(code)
    if not all(op.opname.startswith(_CALLING) for op in body):
        return False
    ends_so = _names(body)[-2:] == ["transform", *code.co_varnames[1:2]]
    return ends_so and set(code.co_names) <= {"fit", "transform"} and not code.co_freevars


def keeps_state(code: CodeType) -> bool:
    """Say whether a method sets a global, or an attribute of anything but its own variables."""
    for before, op in pairwise(_body(code)):
        is_own = "LOAD_FAST" in before.opname and _names([before])[-1] != code.co_varnames[0]
        if op.opname == "STORE_GLOBAL" or (op.opname == "STORE_ATTR" and not is_own):
            return True
    return False


def _body(code: CodeType) -> list[dis.Instruction]:
    return [op for op in dis.get_instructions(code) if not op.opname.startswith(_IDLE)]


def _names(body: list[dis.Instruction]) -> list[str]:
    """List the variables and attributes that some instructions name. One may name two."""
    names: list[str] = []
    for op in body:
        if op.opcode in (*dis.haslocal, *dis.hasfree, *dis.hasname):
            names += op.argval if isinstance(op.argval, tuple) else [op.argval]
    return names


# A caller's method. The rows are followed along every path through it.

# Functions and attributes that give the same values again.
_CONVERSIONS = {
    *("validate_data", "_validate_data", "check_X_y", "check_array", "column_or_1d", "indexable"),
    *("_check_sample_weight", "asarray", "asanyarray", "ascontiguousarray", "array", "ravel"),
    *("astype", "copy", "deepcopy", "values", "to_numpy", "toarray", "tocsr", "tolist", "list"),
    *("DataFrame", "Series", "dict"),
}
# Those that tell only of the rows' number and form, or of which classes there are.
_GLANCES = {
    *("len", "shape", "ndim", "size", "columns", "dtype", "dtypes", "type", "isinstance"),
    *("hasattr", "issparse", "check_consistent_length", "check_classification_targets"),
    *("type_of_target", "unique_labels", "unique", "set"),
}
# Instructions that only move a value or pack it, and those that only test or drop it.
_MOVES = (*_IDLE, "BUILD_", "LIST_", "DICT_", "UNPACK_SEQUENCE", "COPY", "SWAP", "JUMP", "KW_NAMES")
_PACKS_ARGUMENTS = ("PRECALL", "CALL_INTRINSIC_1")
_TESTS = ("POP_", "IS_OP", "TO_BOOL", "NOT_TAKEN")
_GIVES_NOTHING = ("POP_", "STORE_", "DELETE_", "RETURN_", "RAISE_")
_DOES_NOT_GO_ON = ("JUMP_FORWARD", "JUMP_BACKWARD", "RETURN_", "RAISE_", "RERAISE")


class Conduct(IntEnum):
    """What a method does with the rows that it is given, from the best to the worst."""

    HANDS_ON = 0  # to one call, and it has done nothing else with them before
    REPEATS = 1  # likewise, but it may fit on them again, as a search does
    UNKNOWN = 2


class _Value(NamedTuple):
    name: str = "?"  # of the variable or attribute that it was read from
    is_rows: bool = False


_NULL = _Value("")  # what stands beside a function that is no method


class _State(NamedTuple):
    """A point on one path through the code."""

    position: int
    stack: tuple[_Value, ...]
    variables: frozenset[str]  # those that hold rows
    has_worked: bool = False  # on the rows, before it handed them on
    handed_to: str | None = None


@lru_cache(maxsize=256)
def conduct_of(code: CodeType, rows: frozenset[str], offset: int) -> Conduct:
    """Judge a method whose arguments `rows` hold rows, and which is in the call at `offset`."""
    ops = list(dis.get_instructions(code))
    positions = {op.offset: i for i, op in enumerate(ops)}
    current = max(i for i, op in enumerate(ops) if op.offset <= offset)
    waiting = [_State(0, (), rows)]
    visited = set()
    found = set()
    while waiting:
        if (state := waiting.pop()) in visited:
            continue
        visited.add(state)
        op = ops[state.position]
        for position, jumps in _ways_on(op, state.position, positions):
            after, user = _run(op, jumps, state._replace(position=position))
            if state.handed_to is not None:
                if state.position == current or user == state.handed_to or "fit" in (user or ""):
                    found.add(Conduct.REPEATS)
            elif state.position == current:
                found.add(Conduct.HANDS_ON if user and not state.has_worked else Conduct.UNKNOWN)
                after = after._replace(handed_to=user or "?")
            elif user:
                after = after._replace(has_worked=True)
            waiting.append(after)
    return max(found, default=Conduct.UNKNOWN)


def _ways_on(
    op: dis.Instruction, position: int, positions: dict[int, int]
) -> Iterator[tuple[int, bool]]:
    """Yield the positions that may come next, each with whether it takes a jump to get there."""
    if op.opcode in dis.hasjrel:
        yield positions[op.argval], True
    if not op.opname.startswith(_DOES_NOT_GO_ON):
        yield position + 1, False


def _run(op: dis.Instruction, jumps: bool, state: _State) -> tuple[_State, str | None]:
    """Give the state after an instruction, and the name of what works on the rows in it, if any."""
    if op.opcode in (*dis.haslocal, *dis.hasfree):
        return _run_on_variables(op, state)
    effect = dis.stack_effect(op.opcode, op.arg, jump=jumps)
    if op.opname.startswith(_GIVES_NOTHING):
        n_taken = -effect
    elif op.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
        n_taken = 3 if op.opname == "LOAD_SUPER_ATTR" else 1
    elif op.opname.startswith(("LOAD_", "PUSH_NULL")):
        n_taken = 0
    else:
        n_taken = max(1 - effect, 1)
    n_kept = max(len(state.stack) - n_taken, 0)
    taken = state.stack[n_kept:]
    result, user = _result(op, taken)
    given = (result,) * (len(taken) + effect)
    if op.opname == "LOAD_GLOBAL" and effect == 2:
        given = (_NULL, result)
    return state._replace(stack=state.stack[:n_kept] + given), user


def _run_on_variables(op: dis.Instruction, state: _State) -> tuple[_State, str | None]:
    stack = list(state.stack)
    variables = set(state.variables)
    user = None
    for verb, name in zip(re.findall("LOAD|STORE", op.opname), _names([op]), strict=False):
        if verb == "LOAD":
            stack.append(_Value(name, name in variables))
        elif stack and stack.pop().is_rows:
            variables.add(name)
        elif name in variables:  # something else takes the rows' place
            user = "="
    return state._replace(stack=tuple(stack), variables=frozenset(variables)), user


def _result(op: dis.Instruction, taken: tuple[_Value, ...]) -> tuple[_Value, str | None]:
    """Give the value that an instruction makes of others, and the name of any work on the rows."""
    has_rows = any(value.is_rows for value in taken)
    first = next((value.name for value in taken if value.name), "")  # in a call, the function
    if op.opname == "PUSH_NULL":
        return _NULL, None
    if op.opname.startswith((*_MOVES, *_PACKS_ARGUMENTS)):
        return _Value(first, has_rows), None
    is_named = op.opname.startswith("LOAD_") and op.opcode in dis.hasname
    name = op.argval if is_named else "?"
    if not has_rows or op.opname.startswith(_TESTS):
        return _Value(name), None
    if op.opname == "STORE_SUBSCR" and not any(value.is_rows for value in taken[1:]):
        return _Value(), None  # as in params["sample_weight"] = sample_weight
    user = first if op.opname.startswith("CALL") else name
    counts_classes = user == "unique" and (op.arg or 0) > 1  # it is asked for more than a list
    if user in _CONVERSIONS or (user in _GLANCES and not counts_classes):
        return _Value(name, user in _CONVERSIONS), None
    return _Value(name), user or "?"
