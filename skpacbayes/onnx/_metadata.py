"""Put the certificate into the file's metadata.

skl2onnx gives a converter no way to do that: it builds the file after the converters have run,
and drops any metadata as it tidies up. So this module wraps the function that builds the file.
Nothing else in the package changes skl2onnx, and a model without a certificate passes untouched.
"""

import json
from functools import wraps
from typing import Any

import skl2onnx.convert
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._certificate import Certificate
from ._models import check_exportable

KEY = "skpacbayes.certificate"


def register() -> None:
    """Wrap the last stage of both ``to_onnx`` and ``convert_sklearn``."""
    build = skl2onnx.convert.convert_topology

    @wraps(build)
    def with_certificate(topology: Any, *args: Any, **kwargs: Any) -> Any:
        model = _answering(topology.raw_model.raw_model)
        check_exportable(model)
        file = build(topology, *args, **kwargs)
        # A refitted selector has none. `to_dict` warns of a breach, and writes it down.
        if isinstance(certificate := getattr(model, "certificate_", None), Certificate):
            file.metadata_props.add(key=KEY, value=json.dumps(certificate.to_dict()))
        return file

    skl2onnx.convert.convert_topology = with_certificate


def _answering(model: Any) -> Any:
    """Find the part whose answers are the whole model's. An ensemble's member is not one."""
    if isinstance(model, FrozenEstimator):
        return _answering(model.estimator)
    return _answering(model[-1]) if isinstance(model, Pipeline) else model
