"""Check the arguments of ``fit``, and split the rows blindly."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_consistent_length, column_or_1d

from ..risks._targets import Classes, TargetKind, folded, plain
from ._containers import count_rows, indexable_rows
from ._fingerprint import as_array, digest, is_numeric, row_hashes, sketch, spelled_out
from ._sample import FitParams, Sample, SampleRows, codes_of, shuffler

MAX_SUBGROUPS = 200


class Targets(NamedTuple):
    """Checked targets, as their `kind` encodes them."""

    y: Any
    kind: TargetKind = TargetKind()


def make_sample(
    X: Any,
    targets: Targets,
    sample_weight: Any = None,
    groups: Any = None,
    prior_mask: Any = None,
    *,
    subgroups: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    prior_fraction: float = 0.0,
    seed: int = 0,
) -> Sample:
    """Check the arguments of ``fit`` and split the rows. `X` is only counted and hashed."""
    y, kind = targets
    check_consistent_length(X, y)
    hint_at_spellings(kind.classes)
    n, hashes = len(y), row_hashes(X)
    weight = np.ones(n) if sample_weight is None else _read_weights(sample_weight, targets)
    units = None if groups is None else read_groups(groups, n)
    names, parts = ((), None) if subgroups is None else read_subgroups(subgroups, n)
    if prior_mask is None:
        mask = _blind_split(np.arange(n) if units is None else units, targets, prior_fraction, seed)
    else:
        mask = _read_mask(prior_mask, n, units)
    return Sample(
        SampleRows(X, y, weight, units, np.arange(n), parts, _read_fit_params(fit_params or {}, n)),
        kind,
        mask,
        seed,
        mask_given=prior_mask is not None,
        digest=data_digest(X, y, mask, units, parts),
        sketch=sketch(hashes),
        hashes=hashes,
        subgroup_names=names,
    )


def data_digest(X: Any, y: Any, mask: NDArray, groups: Any, subgroups: Any) -> str:
    """Digest the data with its split."""
    # Format 1 knew only class labels, and its digests of such data must stay as they were.
    text = str if isinstance(y, np.ndarray) and y.ndim == 1 and is_numeric(y) else spelled_out
    return digest(X, y, mask, groups, *([] if subgroups is None else [subgroups]), text=text)


def _blind_split(units: NDArray, targets: Targets, fraction: float, seed: int) -> NDArray:
    """Mark the prior rows. Only the seed, the number of units and `_checksum` enter."""
    if not fraction:
        return np.zeros(len(units), bool)
    count = int(units.max()) + 1
    size = min(max(round(fraction * count), 1), count - 1)
    return (shuffler(seed, _checksum(targets), "split").permutation(count) < size)[units]


def _checksum(targets: Targets) -> int:
    """Sum the targets up, whatever their order and whatever the classes are called.

    X stays out of it, since a step in front may round it differently on another machine.
    """
    y, kind = targets
    values = np.bincount(y) if len(kind.classes) else row_hashes(y)
    return crc32(np.sort(values).astype("<u8").tobytes())


def read_labels(y: Any) -> Targets:
    """Check class labels, and number them."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y if sparse.issparse(y) else labels_array(y, "y"), warn=True)
    refuse_missing(y, "y")
    classes, codes = np.unique(y, return_inverse=True)
    _refuse_quantities(classes, len(y))
    if y.dtype.kind not in "biu" or len(classes) > 10:  # else it is slow, and has nothing to say
        try:
            check_classification_targets(y)
        except ValueError as error:
            raise ValueError(f"{error} For a quantity, use HoldoutRegressor.") from error
    if len(classes) < 2:
        found = "one class" if len(classes) else "no rows"
        raise ValueError(f"A classifier needs at least two classes, but y has {found}.")
    return Targets(codes, Classes(classes))


def _refuse_quantities(classes: NDArray, n: int) -> None:
    """Stop a regression target of whole numbers or of text, which would get a model a value."""
    k = len(classes)
    if k <= 20 or (classes.dtype.kind == "f" and (classes % 1).any()):
        return  # scikit-learn has its own words for fractions
    fix = "For a quantity, use HoldoutRegressor."
    if classes.dtype.kind not in "iuf":
        if n < 1.5 * k:
            raise ValueError(
                f"y has {k} distinct values in {n} rows, so it is no set of classes. {fix}"
            )
        return
    # As an encoder numbers classes, of which a sample may miss a few.
    numbered = k > 0.9 * (float(classes[-1]) - float(classes[0]))
    if n < 1.5 * k or (not numbered and n < (10 if k > 100 else 3) * k):
        raise ValueError(
            f"y has {k} distinct numbers in {n} rows, so it looks like a regression target. {fix} "
            "If these are classes, pass them as text."
        )


def labels_array(values: Any, name: str) -> NDArray:
    """Make an array of labels. Among texts in a list, NumPy would turn NaN into ``'nan'``."""
    array = np.asarray(values)
    if array.dtype.kind in "SU" and isinstance(values, list | tuple):
        cells = np.array(values, object)
        if (cells != cells).any():
            raise ValueError(f"{name} has missing values (NaN).")
    return array


def hint_at_spellings(classes: NDArray) -> None:
    """Warn of classes that differ only in case or spaces. Single letters may well do so."""
    if classes.dtype.kind not in "OU":
        return
    first: dict[str, str] = {}
    for label in (label for label in classes.tolist() if isinstance(label, str)):
        other = first.setdefault(folded(label) if len(label.strip()) > 1 else label.strip(), label)
        if other != label:
            warnings.warn(
                f"The labels {other!r} and {label!r} differ only in case or spaces, and count as "
                "two classes. If they are one, spell them alike.",
                stacklevel=2,
            )
            return


def refuse_missing(values: NDArray, name: str) -> None:
    """Raise ``ValueError`` for NaN, None, or values that cannot be sorted."""
    if values.dtype != object:
        assert_all_finite(values, input_name=name)
        return
    try:
        assert_all_finite(values, input_name=name)
        np.unique(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} has missing values (NaN, None) or mixed types.") from error


def one_per_row(values: NDArray, n: int, name: str) -> NDArray:
    if not values.ndim:
        raise ValueError(f"{name} must have one entry per row; pass a column, not {values}.")
    if values.shape != (n,):
        raise ValueError(f"{name} must have one entry per row, shape ({n},); got {values.shape}.")
    return values


def _read_weights(sample_weight: Any, targets: Targets) -> NDArray:
    weight = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    one_per_row(weight, len(targets.y), "sample_weight")
    if (weight < 0).any():
        raise ValueError("sample_weight must not be negative.")
    if not weight.any():
        raise ValueError("Every sample weight is zero; at least one must be non-zero.")
    if len(targets.kind.classes) and len(np.unique(targets.y[weight > 0])) < 2:
        raise ValueError("sample_weight leaves only one class with a positive weight.")
    return weight


def read_groups(groups: Any, n: int) -> NDArray:
    values = one_per_row(labels_array(groups, "groups"), n, "groups")
    refuse_missing(values, "groups")
    return codes_of(values)


def read_subgroups(subgroups: Any, n: int) -> tuple[tuple[Any, ...], NDArray]:
    """Check the subgroups, and give their names and each row's position among those."""
    values = one_per_row(labels_array(subgroups, "subgroups"), n, "subgroups")
    refuse_missing(values, "subgroups")
    names, codes = np.unique(values, return_inverse=True)
    if len(names) > MAX_SUBGROUPS:
        raise ValueError(
            f"subgroups has {len(names)} distinct values, and the limit is {MAX_SUBGROUPS}. Bin a "
            "number first; for the ids of dependent rows, use groups."
        )
    return tuple(map(plain, names)), codes


def _read_fit_params(params: Mapping[str, Any], n: int) -> FitParams:
    def by_row(value: Any) -> bool:
        sized = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return sized and count_rows(value) == n

    per_row = {name: indexable_rows(value) for name, value in params.items() if by_row(value)}
    return FitParams({k: v for k, v in params.items() if k not in per_row}, per_row)


def _read_mask(prior_mask: Any, n: int, units: NDArray | None) -> NDArray:
    mask = np.array(prior_mask)
    if mask.dtype != bool:
        raise ValueError(
            f"prior_mask must be boolean, one entry per row, and not positions; got {mask.dtype}."
        )
    one_per_row(mask, n, "prior_mask")
    if mask.all():
        raise ValueError("prior_mask marks every row, which leaves no rows for the bound.")
    if units is not None and len(np.intersect1d(units[mask], units[~mask])):
        raise ValueError("prior_mask cuts a group: all rows of a group must be on one side.")
    return mask


# Find the column that keeps a table from being read as numbers, to name it in a refusal.


def unreadable_column(X: Any) -> str | None:
    """Name the first column with text, dates or missing values, if X is a table that has one."""
    table = as_array(X)
    if table.ndim != 2 or table.dtype.kind == "c":
        return None
    for name, column in zip(getattr(X, "columns", range(table.shape[1])), table.T, strict=True):
        for cell in column[~np.isfinite(column)] if column.dtype.kind in "biuf" else column:
            try:
                if not np.isfinite(number := float(np.nan if cell is None else cell)):
                    kind = "missing values (NaN)" if np.isnan(number) else "infinity"
                    return f"column {name!r} has {kind}"
            except (ValueError, TypeError):
                return f"column {name!r} holds {str(cell)[:40]!r}"
    return None
