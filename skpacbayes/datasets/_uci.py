"""Load a benchmark set from a folder, from OpenML, or from its generator."""

import csv
import gzip
import io
import os
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import fetch_openml

from ._synthetic import Sample, Seed, binary_waveform_labels, make_ringnorm, make_waveform


@dataclass(frozen=True)
class _Benchmark:
    n_rows: int
    n_features: int
    # As OpenML spells them. A label's position is its class, and is what a file holds.
    labels: tuple[str, ...]
    # An OpenML id, or the generator of a set that has no faithful copy there.
    source: int | Callable[..., Sample]
    to_binary: Callable[[NDArray[np.int64]], NDArray[np.int64]] = lambda y: y


_BENCHMARKS = {
    "digits": _Benchmark(5620, 64, tuple("0123456789"), 28, lambda y: y % 2),
    "waveform": _Benchmark(5000, 21, ("0", "1", "2"), make_waveform, binary_waveform_labels),
    "pima": _Benchmark(768, 8, ("tested_negative", "tested_positive"), 37),
    "ringnorm": _Benchmark(7400, 20, ("0", "1"), make_ringnorm),
    "spam": _Benchmark(4601, 57, ("0", "1"), 44),
}


def load_uci(
    name: str,
    folder: str | os.PathLike[str] | None = None,
    *,
    binary: bool = True,
    random_state: Seed = 0,
) -> Sample:
    """Load one of the five benchmark sets, unscaled.

    Parameters
    ----------
    name : {"digits", "waveform", "pima", "ringnorm", "spam"}
        The set.
    folder : path-like, default=None
        A folder that holds ``NAME.csv.gz`` or ``NAME.csv``: UTF-8 text with a header,
        and the original classes 0, 1, … in a last column named ``target``. Without a folder,
        digits, pima and spam come from OpenML, and waveform and ringnorm are drawn afresh.
    binary : bool, default=True
        Return two classes: odd digits (1) against even, and waveform's class 1 against the rest.
        False keeps the ten digits and the three waves. The other sets have two classes anyway.
    random_state : int, RandomState instance or None, default=0
        Seed of a set that is drawn afresh. It has no other effect.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        Features, as float64.
    y : ndarray of shape (n_samples,)
        Labels, as integers from 0.

    Raises
    ------
    OSError
        If the file is missing, or OpenML cannot be reached.
    ValueError
        If the name is unknown, or the data do not fit the set.

    Warns
    -----
    UserWarning
        If the set was drawn afresh, and so is not the published sample.
    """
    if not isinstance(name, str) or name not in _BENCHMARKS:
        raise ValueError(f"name must be one of {list(_BENCHMARKS)}; got {name!r}.")
    benchmark = _BENCHMARKS[name]
    if folder is not None:
        X, y = _read(_find(name, Path(folder).expanduser()), name)
    elif isinstance(benchmark.source, int):
        X, y = _download(name)
    else:
        warnings.warn(
            f"{name} is drawn afresh from its definition, so these are not the published rows. "
            f"To use those, {_folder_advice(name)}",
            UserWarning,
            stacklevel=2,
        )
        X, y = benchmark.source(benchmark.n_rows, random_state=random_state)
    return X, benchmark.to_binary(y) if binary else y


def _layout(name: str) -> str:
    benchmark = _BENCHMARKS[name]
    return (
        f"UTF-8 text with a header on its first line, {benchmark.n_features} numeric features, and "
        f"a last column named 'target' that holds the classes 0 to {len(benchmark.labels) - 1}"
    )


def _folder_advice(name: str) -> str:
    return f"pass folder=, a folder that holds {name}.csv.gz or {name}.csv: {_layout(name)}."


def _find(name: str, folder: Path) -> Path:
    found = [path for end in ("csv.gz", "csv") if (path := folder / f"{name}.{end}").is_file()]
    if not found:
        cause = f"{folder} has no file for {name}" if folder.is_dir() else f"{folder} is no folder"
        raise FileNotFoundError(f"{cause}. Instead, {_folder_advice(name)}")
    if len(found) > 1:
        raise ValueError(f"{folder} holds both {name}.csv.gz and {name}.csv. Keep only one.")
    return found[0]


def _read(path: Path, name: str) -> Sample:
    import pandas as pd  # slow to import

    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = io.StringIO(file.read().lstrip())  # the first line shows pandas the separator
        # With the header as a row, pandas cannot take a surplus column for an index.
        cells = pd.read_csv(
            text, sep=None, engine="python", header=None, dtype=str, skipinitialspace=True
        )
        return _checked(cells.dropna(how="all").to_numpy(object), _BENCHMARKS[name])
    except (ValueError, csv.Error, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"Cannot read {path}: {error}. It must be {_layout(name)}.") from error


def _checked(cells: NDArray, benchmark: _Benchmark) -> Sample:
    if len(cells) < 2:
        raise ValueError("it has no rows under a header")
    if cells.shape[1] != benchmark.n_features + 1:
        raise ValueError(f"it has {cells.shape[1]} column(s), not {benchmark.n_features + 1}")
    # The name is the only evidence that the first line is a header and the last column the label.
    if str(cells[0, -1]).strip().lower() != "target":
        raise ValueError(f"its header ends in {cells[0, -1]!r}, not 'target'")
    table = cells[1:].astype(np.float64)
    X, y = np.ascontiguousarray(table[:, :-1]), table[:, -1]
    if len(gaps := np.argwhere(~np.isfinite(table))):
        raise ValueError("row {} has no finite number in column {}".format(*gaps[0] + 1))
    if len(odd := np.flatnonzero(~np.isin(y, range(len(benchmark.labels))))):
        raise ValueError(f"row {odd[0] + 1} has the unknown class {y[odd[0]]:g}")
    return X, y.astype(np.int64)


def _download(name: str) -> Sample:
    benchmark = _BENCHMARKS[name]
    try:
        X, labels = fetch_openml(
            data_id=benchmark.source, return_X_y=True, as_frame=False, parser="liac-arff"
        )
    except (OSError, HTTPException, ValueError) as error:
        raise OSError(
            f"Could not fetch {name} (id {benchmark.source}) from OpenML: {error}. "
            f"Connect to the network and try again, or {_folder_advice(name)}"
        ) from error
    X = np.asarray(X, dtype=np.float64)
    shape, seen = (benchmark.n_rows, benchmark.n_features), {str(label) for label in labels}
    if X.shape != shape or seen != set(benchmark.labels) or not np.isfinite(X).all():
        raise ValueError(
            f"OpenML's set {benchmark.source} is not {name}: expected finite features of shape "
            f"{shape} and the labels {list(benchmark.labels)}; got shape {X.shape} and "
            f"{sorted(seen)[:12]}. Instead, {_folder_advice(name)}"
        )
    return X, np.array([benchmark.labels.index(str(label)) for label in labels], dtype=np.int64)
