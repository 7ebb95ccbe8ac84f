"""Certify a pipeline of your own on a DataFrame with numbers, categories and missing values."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skpacbayes import PriorSVC
from skpacbayes.pipeline import make_pipeline


def draw_customers(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Simulate customers, who leave if they pay much and call often, above all when monthly."""
    table = pd.DataFrame(
        {
            "bill": rng.normal(60, 15, n),
            "calls": rng.poisson(2, n),
            "plan": rng.choice(["monthly", "yearly", "legacy"], n, p=[0.5, 0.499, 0.001]),
        }
    )
    unrest = (table["bill"] - 60) / 15 + table["calls"] - 3 + 1.5 * (table["plan"] == "monthly")
    outcome = np.where(unrest + rng.normal(0, 0.3, n) > 0, "leaves", "stays")
    table.loc[rng.random(n) < 0.05, "bill"] = np.nan
    return table, outcome


rng = np.random.default_rng(0)
X, y = draw_customers(2000, rng)

columns = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["bill", "calls"]),
    # The encoder sees the prior rows only, and they may lack a rare category.
    (OneHotEncoder(handle_unknown="ignore"), ["plan"]),
)
model = make_pipeline(columns, PriorSVC(random_state=0)).fit(X, y)
print(model.certificate_)

X_new, y_new = draw_customers(20_000, rng)
print(f"\nError on {len(y_new)} new customers: {1 - model.score(X_new, y_new):.4f}")
