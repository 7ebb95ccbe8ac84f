"""Export a model to ONNX, and hold the file against it."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import blobs

from skpacbayes import Certificate

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)  # a too new scikit-learn
to_onnx = pytest.importorskip("skpacbayes.onnx").to_onnx

NAMES = np.array(["ash", "bouleau é", "cedar"])
TWO, THREE = (0.5, 0.5), (0.4, 0.3, 0.3)
two_and_three = pytest.mark.parametrize("shares", [TWO, THREE], ids=["two", "three"])


def data(shares=TWO, n=200):
    """Draw training rows, with texts as the labels of three classes, and new rows."""
    X, y = blobs(n, shares=shares)
    return X, NAMES[y] if len(shares) == 3 else 7 * y - 2, blobs(300, 1, shares)[0]


def load(file):
    onnx.checker.check_model(file)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file.SerializeToString(), options)


def export(model, X, **options):
    return load(to_onnx(model, X, **options))


def run(session, X):
    if isinstance(X, pd.DataFrame):
        return session.run(None, {name: X[[name]].to_numpy() for name in X})
    return session.run(None, {"X": X})


def carried(session):
    text = session.get_modelmeta().custom_metadata_map.get("skpacbayes.certificate")
    return text and Certificate.from_dict(json.loads(text))


def assert_serves(model, X, tolerance=1e-11, **options):
    """Compare labels, scores and the certificate, in a batch and one row at a time."""
    session = export(model, X, **options)
    label, scores = run(session, X)
    X_python = X if isinstance(X, pd.DataFrame) or X.dtype == object else X.astype(float)
    expected = model.predict(X_python).tolist()
    assert label.tolist() == expected
    assert [run(session, X[i : i + 1])[0].item() for i in range(40)] == expected[:40]
    assert [output.shape for output in run(session, X[:0])] == [(0,), (0, *scores.shape[1:])]
    name = "probabilities" if hasattr(model, "predict_proba") else "scores"
    assert [output.name for output in session.get_outputs()] == ["label", name]
    theirs = (model.decision_function if name == "scores" else model.predict_proba)(X_python)
    np.testing.assert_allclose(scores, theirs, tolerance, tolerance, strict=True)
    last = model[-1] if hasattr(model, "steps") else model
    assert carried(session) == getattr(last, "certificate_", None)
    return session
