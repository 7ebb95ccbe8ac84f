"""The dual solvers' inner loops, written once for NumPy to run and for numba to compile.

In Python, ``for k in vector_range(n)`` runs once, with k a slice. Compiled, it counts from 0 to
n. So no pass of such a loop may read what another writes, except through `total` and `greatest`.
Both ways round alike, provided that every mix of float32 and float64 is spelt out with NumPy's
types. Each call does bounded work, so Ctrl-C lands soon.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels._threads import loading

WORKING_SET = 256
CONVERGED, NEEDS_ROWS, PAUSED, STALLED = range(4)
# Rows of a working set's `state`: the dual's gradient, the least and the greatest step that the box
# allows, the kernel's diagonal and its reciprocal, and the change in β so far.
_GRADIENT, _MIN_STEP, _MAX_STEP, _DIAGONAL, _INVERSE, _CHANGE = range(6)
_STATE_ROWS = _CHANGE + 1
_POSITIONS = np.arange(WORKING_SET, dtype=np.int32)
# What compiled code runs in each function's place.
_BODIES: dict[Callable, Callable] = {}


def built_in(function: Callable) -> Any:
    """Let compiled code call `function`, which stays plain Python for other callers."""
    _BODIES[function] = function
    return function


def vector_range(n: int) -> Any:
    """Give every position below `n` at once."""
    return (slice(n),)


def where(condition: Any, yes: Any, no: Any) -> Any:
    """Choose at each position."""
    return np.where(condition, yes, no) if condition.ndim else yes if condition else no


def total(values: Any) -> Any:
    """Add the positions up. The order differs between the two ways, and so may the last digits."""
    return values.sum()


def greatest(values: Any) -> Any:
    """Give the greatest value."""
    return values.max()


# An index that may be negative does not vectorise.
_BODIES[vector_range] = lambda n: range(np.uint64(n))
_BODIES[where] = lambda condition, yes, no: yes if condition else no
_BODIES[total] = _BODIES[greatest] = lambda values: values


@built_in
def duality_gap(
    target: NDArray, lower: NDArray, upper: NDArray, beta: NDArray, scores: NDArray
) -> tuple[float, float]:
    """Give the gap and the primal objective.

    A cost that no coefficient comes near does not affect the solution, but would inflate the gap
    beyond what rounding lets us reach. So costs are capped at twice the largest coefficient.
    """
    cap = 0.0
    for i in vector_range(len(beta)):
        cap = max(cap, 2 * greatest(np.abs(beta[i])))
    cap = cap if cap > 0 else 1e300
    slack = norm = hinge = 0.0
    for i in vector_range(len(beta)):
        g = scores[i] - target[i]
        hinge -= total(clip(where(g > 0, lower[i], upper[i]), -cap, cap) * g)
        slack += total(beta[i] * g)
        norm += total(beta[i] * scores[i])
    return slack + hinge, norm / 2 + hinge


@built_in
def _add_violators(
    sign: float,
    target: NDArray,
    limit: NDArray,
    beta: NDArray,
    scores: NDArray,
    taken: NDArray,
    work: NDArray,
    size: int,
    count: int,
) -> int:
    """Append to `work` the `count` rows of greatest KKT violation towards `limit`."""
    # A pass of its own vectorises, and spares the heap's loop a branch that cannot be foreseen.
    violations = np.empty(len(beta))
    for i in vector_range(len(beta)):
        violation = sign * (target[i] - scores[i])
        violations[i] = where((beta[i] == limit[i]) | taken[i], -1e300, violation)
    keys = np.full(count + 2, -1e300)  # a heap from 1 to `count`, with the least on top
    keys[-1], rows = 1e300, np.full(count + 1, -1)
    for i in range(len(beta)):
        key = violations[i]
        if key > keys[1] and count:
            at = 1
            while 2 * at <= count:
                child = 2 * at + (keys[2 * at + 1] < keys[2 * at])
                if keys[child] >= key:
                    break
                keys[at], rows[at] = keys[child], rows[child]
                at = child
            keys[at], rows[at] = key, i
    for i in rows:
        if i >= 0:
            work[size], taken[i] = i, True
            size += 1
    return size


@built_in
def clip(value: Any, low: Any, high: Any) -> Any:
    """Hold a value between two limits."""
    value = where(value > low, value, low)
    return where(value < high, value, high)


@built_in
def _pack(gain: Any, k: Any) -> Any:
    """Pack a position into a gain's low bits: an integer maximum vectorises, an argmax does not."""
    return greatest(np.int32((np.float32(gain).view(np.int32) & -WORKING_SET) | _POSITIONS[k]))


@built_in
def _pair_step(
    a: float, b: float, c: float, gi: float, gj: float, li: float, ui: float, lj: float, uj: float
) -> tuple[float, float]:
    """Minimise ½(a x² + 2b xy + c y²) + gi x + gj y over a box, one coordinate after the other."""
    y = clip(-(gj - b * gi / a) / max(c - b * b / a, 1e-15 * c), lj, uj)
    free = -(gi + b * y) / a
    x = clip(free, li, ui)
    if x != free:
        y = clip(-(gj + b * x) / c, lj, uj)
        x = clip(-(gi + b * y) / a, li, ui)
    return x, y


@built_in
def _gather(row: NDArray, work: NDArray, bias: Any, out: NDArray) -> None:
    for b in vector_range(len(work)):
        out[b] = row[np.uint32(work[b])] + bias


@built_in
def _solve_block(
    gram: NDArray, slot: NDArray, bias: float, work: NDArray, block: NDArray, state: NDArray
) -> int:
    """Take two-coordinate steps on the working set.

    Reading the set's kernel values costs more than the steps, so a row of `block` is filled only
    when it is first needed.
    """
    size, filled = len(work), np.zeros(len(work), np.bool_)
    g, down, up = state[_GRADIENT], state[_MIN_STEP], state[_MAX_STEP]
    diagonal, inverse, moved = state[_DIAGONAL], state[_INVERSE], state[_CHANGE]
    real = block.dtype.type
    half, floor = real(0.5), real(1e-7 if block.itemsize == 4 else 1e-15)
    greatest_gain = np.float64(0)
    for step in range(2 * WORKING_SET):
        best = np.int32(0)
        for k in vector_range(size):
            d = clip(-g[k] * inverse[k], down[k], up[k])
            best = max(best, _pack(-d * (g[k] + half * d * diagonal[k]), k))
        gain = np.int32(best & -WORKING_SET).view(np.float32)
        greatest_gain = max(greatest_gain, np.float64(gain))
        if gain <= 0.003 * greatest_gain:
            return step
        i = best & (WORKING_SET - 1)
        if not filled[i]:
            _gather(gram[slot[work[i]]], work, real(bias), block[i])
            filled[i] = True
        row, newton_step, scale = block[i], g[i] * inverse[i], inverse[i]
        # The partner is the row that gains most once i has adapted to it.
        best = np.int32(0)
        for k in vector_range(size):
            slope = g[k] - row[k] * newton_step
            curvature = diagonal[k] - row[k] * row[k] * scale
            curvature = where(curvature > floor * diagonal[k], curvature, floor * diagonal[k])
            d = clip(-slope / curvature, down[k], up[k])
            gains = where(_POSITIONS[k] != i, -d * (slope + half * d * curvature), real(0))
            best = max(best, _pack(gains, k))
        j = best & (WORKING_SET - 1)
        if not filled[j]:
            _gather(gram[slot[work[j]]], work, real(bias), block[j])
            filled[j] = True
        low, high = (down[j], up[j]) if j != i else (real(0), real(0))
        pair = _pair_step(
            np.float64(diagonal[i]),
            np.float64(row[j]),
            np.float64(diagonal[j]),
            np.float64(g[i]),
            np.float64(g[j]),
            np.float64(down[i]),
            np.float64(up[i]),
            np.float64(low),
            np.float64(high),
        )
        x, y, other = real(pair[0]), real(pair[1]), block[j]
        down[i], up[i], moved[i] = down[i] - x, up[i] - x, moved[i] + x
        down[j], up[j], moved[j] = down[j] - y, up[j] - y, moved[j] + y
        for k in vector_range(size):
            g[k] += x * row[k] + y * other[k]
    return 2 * WORKING_SET


@built_in
def _add_rows(
    scores: NDArray, gram: NDArray, bias: float, slots: NDArray, changes: NDArray, count: int
) -> None:
    """Add multiples of kernel rows, four in a pass, since memory is what limits this."""
    for a in range(count, count + 3):
        slots[a], changes[a] = slots[0], 0.0
    for a in range(0, count, 4):
        p, q, r, s = gram[slots[a]], gram[slots[a + 1]], gram[slots[a + 2]], gram[slots[a + 3]]
        cp, cq, cr, cs = changes[a], changes[a + 1], changes[a + 2], changes[a + 3]
        shift = bias * (cp + cq + cr + cs)
        for k in vector_range(len(scores)):
            scores[k] += cp * p[k] + cq * q[k] + cr * r[k] + cs * s[k] + shift


def descend(
    gram: NDArray,
    slot: NDArray,
    bias: float,
    target: NDArray,
    lower: NDArray,
    upper: NDArray,
    beta: NDArray,
    scores: NDArray,
    work: NDArray,
    size: int,
    tol: float,
    rest: float,
    budget: int,
) -> tuple[int, int, int]:
    """Solve working sets until the gap closes, `budget` steps are spent, or a row is missing.

    Row i of the kernel is ``gram[slot[i]]``. ``work[:size]`` is the current working set, if the
    last call stopped for its rows, and is empty otherwise. `rest` is the part of the primal
    objective that lies outside these rows. Returns the status, the steps taken and `size`.
    """
    n, steps = len(beta), 0
    slots, changes = np.zeros(WORKING_SET + 3, np.int64), np.zeros(WORKING_SET + 3)
    block = np.empty((WORKING_SET, WORKING_SET), gram.dtype)
    state = np.empty((_STATE_ROWS, WORKING_SET), gram.dtype)
    taken = np.zeros(n, np.bool_)
    last = work.copy()
    while True:
        if size:
            for a in vector_range(size):
                i = work[a]
                state[_GRADIENT, a] = scores[i] - target[i]
                state[_MIN_STEP, a] = lower[i] - beta[i]
                state[_MAX_STEP, a] = upper[i] - beta[i]
                square = gram[slot[i], i] + np.float64(bias)
                state[_DIAGONAL, a] = where(square > 1e-25, square, 1e-25)
                state[_INVERSE, a], state[_CHANGE, a] = 1 / state[_DIAGONAL, a], 0
            done = _solve_block(gram, slot, bias, work[:size], block, state)
            steps += max(done, size // 8)
            moved = size - size  # a literal 0 would compile the callee a second time
            for a in range(size):
                i = work[a]
                last[a], taken[i] = i, False
                if state[_CHANGE, a] != 0:
                    new = clip(beta[i] + state[_CHANGE, a], lower[i], upper[i])
                    if state[_MIN_STEP, a] == 0:
                        new = lower[i]
                    elif state[_MAX_STEP, a] == 0:
                        new = upper[i]
                    slots[moved], changes[moved] = slot[i], new - beta[i]
                    beta[i] = new
                    moved += 1
            _add_rows(scores, gram, bias, slots, changes, moved)
        else:
            done = 1
        gap, primal = duality_gap(target, lower, upper, beta, scores)
        if gap <= tol * (primal + rest):
            return CONVERGED, steps, 0
        if not done:
            return STALLED, steps, 0
        if steps >= budget:
            return PAUSED, steps, 0
        # Keeping the newest free rows stops the sets from undoing each other's work.
        kept = size - size
        for a in range(size - 1, -1, -1):
            i = last[a]
            if kept < WORKING_SET // 2 and lower[i] < beta[i] < upper[i]:
                work[kept], taken[i] = i, True
                kept += 1
        quota = (WORKING_SET - kept) // 2
        size = _add_violators(1.0, target, upper, beta, scores, taken, work, kept, quota)
        quota = WORKING_SET - size if n <= WORKING_SET else quota
        size = _add_violators(-1.0, target, lower, beta, scores, taken, work, size, quota)
        for a in range(size):
            if slot[work[a]] < 0:
                return NEEDS_ROWS, steps, size


def sweep_features(
    data: NDArray,
    columns: NDArray,
    starts: NDArray,
    bias: float,
    diagonal: NDArray,
    target: NDArray,
    lower: NDArray,
    upper: NDArray,
    beta: NDArray,
    w: NDArray,
    active: NDArray,
    gap_tol: float,
    budget: int,
    seed: int,
) -> int:
    """Run coordinate descent on explicit features, keeping w = Σ βx; ``w[-1]`` is the intercept.

    The rows are in CSR form, with no `columns` if they are dense. It stops once the gap within
    the `active` rows seems to be under `gap_tol`, and returns the number of steps.
    """
    size, steps, max_violation = len(active), 0, 1e300
    random = np.uint64(seed)
    while size and steps < budget:
        for a in range(size - 1, 0, -1):
            random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            b = np.int64((random >> np.uint64(33)) % np.uint64(a + 1))
            active[a], active[b] = active[b], active[a]
        steps += size
        kept, gap, threshold, max_violation = 0, 0.0, max_violation, 0.0
        for a in range(size):
            i = active[a]
            row, places = data[starts[i] : starts[i + 1]], columns[starts[i] : starts[i + 1]]
            g = w[-1] - target[i]
            if len(columns):
                for k in range(len(row)):
                    g += row[k] * w[np.uint32(places[k])]
            else:
                for k in range(len(row)):
                    g += row[k] * w[k]
            new = clip(beta[i] - g / max(diagonal[i], 1e-300), lower[i], upper[i])
            change = new - beta[i]
            if change != 0:
                gap += max(g * (beta[i] - lower[i]), g * (beta[i] - upper[i]))
                max_violation, beta[i] = max(max_violation, abs(g)), new
                w[-1] += bias * change
                if len(columns):
                    for k in range(len(row)):
                        w[np.uint32(places[k])] += change * row[k]
                else:
                    for k in range(len(row)):
                        w[k] += change * row[k]
            # Shrinking: drop a row at its limit whose gradient exceeds every KKT violation.
            if change != 0 or abs(g) <= threshold:
                active[kept] = i
                kept += 1
        size = kept
        if gap <= gap_tol:
            break
    return steps


def machine_code(loop: Callable) -> Callable:
    """Compile `descend` or `sweep_features`. The first call imports numba, which is slow."""
    with loading:
        return _compile()[loop]


@cache
def _compile() -> dict[Callable, Callable]:
    from .._kernels._jit import build_in, compiled

    for function, body in _BODIES.items():
        # The gap only decides when to stop, so its sums are free to vectorise.
        build_in(function, body, in_order=function is not duality_gap)
    return {descend: compiled(descend, in_order=True), sweep_features: compiled(sweep_features)}
