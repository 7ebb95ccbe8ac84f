"""Price flats from a raw table, with intervals and errors that are guaranteed in each district.

The flats are simulated, so the guarantees can be held against the truth.
"""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skpacbayes import HoldoutRegressor, verify_certificate
from skpacbayes.risks import MAE, Within


def flats(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Simulate flats and their prices in thousands. Central ones are dearer, and less alike."""
    area, central = rng.uniform(30, 200, n), rng.random(n) < 0.4
    price = area * np.where(central, 5, 3) * rng.lognormal(0, np.where(central, 0.18, 0.1))
    return pd.DataFrame({"area": area, "district": np.where(central, "centre", "suburb")}), price


rng = np.random.default_rng(0)
X, y = flats(4500, rng)
columns = make_column_transformer((OneHotEncoder(), ["district"]), remainder="passthrough")
regressor = make_pipeline(columns, GradientBoostingRegressor(max_depth=2, random_state=0))
risks = {"mae": MAE(cap=400), "close": Within(0.2, relative=True)}
model = HoldoutRegressor(regressor, risk=risks, random_state=0).fit(X, y, subgroups=X["district"])

print("1. The certificate\n")
print(model.certificate_)
print("\nIt verifies:", verify_certificate(model, X, y, subgroups=X["district"]))

print("\n2. The intervals, on 100,000 further flats\n")
X_new, y_new = flats(100_000, rng)
low, high = model.predict_interval(X_new).T
found = X_new.assign(covered=(low <= y_new) & (y_new <= high), width=high - low)
print(found.groupby("district")[["covered", "width"]].mean().round(3))
