"""Restate a stack of format 3, so that it reads every cell and answers every row as it did."""

from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from ._cells import COMMA, GAP_MARKS, POINT
from ._target import by_class
from ._trees import of_forests

Record = dict[str, Any]

_ONE_AT_A_TIME = Lock()


def current_stack(record: Record) -> Record:
    """Bring a stack's attributes to today's form."""
    if "parts_" not in record:
        return record
    record = dict(record)
    old = record.pop("parts_")
    words = {part["column"]: list(part["labels"]) for part in old if part["kind"] == "category"}
    parts = [_part(p, words.get(p["column"], [])) for p in old if p["kind"] != "differences"]
    pairs = [pair for part in old if part["kind"] == "differences" for pair in part["kept"]]
    n_features = sum(len(part["kept"]) for part in old)
    record["encoding_"] = {
        "parts": parts,
        "pairs": np.array(pairs, int).reshape(-1, 2),
        "centres": np.zeros(n_features),
        "units": np.ones(n_features),
        "rounds_first": True,
        "gapless": [],
    }
    record["had_names_"] = isinstance(record["columns_"][0], str)
    record["members_"] = dict(_member(*item) for item in record["members_"].items())
    return record


def _part(old: Record, words: list[str]) -> Record:
    part: Record = {key: old[key] for key in ("kind", "column", "kept", "shares") if key in old}
    value = {**part, "kind": "value", "words": words, "in_thousands": False}
    if old["kind"] == "date":
        reading = {"kind": "date", "gaps": GAP_MARKS, "format": old["format"], "as_text": True}
        return {**value, "reading": reading}
    reading = {
        "kind": "number" if old["kind"] == "number" else "text",
        "gaps": GAP_MARKS,
        "style": POINT if old["mark"] == "." else COMMA,
        "units": [("", old["unit"])] if old.get("unit") else [],
        "dots_group": old["mark"] == ",",
        "as_text": True,
    }
    if old["kind"] == "number":
        return {**value, "reading": reading}
    if old["kind"] == "text":
        return {**part, "kind": "spelling", "reading": reading, **_spelling(old["encoder"])}
    return {**part, "reading": reading, "labels": list(old["labels"])}


def _spelling(encoder: Any) -> Record:
    """Take the arrays out of skrub's ``StringEncoder``."""
    grams = encoder.vectorizer_.vocabulary_
    if hasattr(encoder, "tsvd_"):
        directions = encoder.tsvd_.components_.T
    else:  # it had few runs of characters, and kept the first
        directions = np.eye(len(grams), encoder.n_components_)
    return {
        "grams": {gram: int(place) for gram, place in grams.items()},
        "rarity": encoder.vectorizer_.idf_,
        "directions": np.ascontiguousarray(directions, np.float32),
        "spread": float(encoder.scaling_factor_),
    }


def _member(name: str, member: tuple[float, Record]) -> tuple[str, tuple[float, Record]]:
    factor, record = member
    if name == "extra_trees":
        return name, (factor, {"dense": record["dense"], "trees": of_forests(record["forests"])})
    return name, member


def boosted_scores(record: Record, X: NDArray) -> NDArray:
    """Average the logits of scikit-learn's boosted models, which cannot be restated."""
    binned = X.copy()
    for values, edges in zip(binned.T, record["edges"], strict=True):
        if edges is not None:
            values[:] = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))
    # They swap the process's warning filters, and in two threads at once could leave them so.
    with _ONE_AT_A_TIME, _openmp().limit(limits=1):
        return by_class(np.mean([model.decision_function(binned) for model in record["models"]], 0))


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
