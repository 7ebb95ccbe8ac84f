"""Go from a raw table of orders to a report on a model that tells which will be late.

The orders are simulated, so the guarantee can be held against the truth. examples/orders.csv, which
the docs read, is the file that this script writes.
"""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from skpacbayes import TabularClassifier, verify_certificate


def export(n: int, rng: np.random.Generator) -> str:
    """Write a CSV file as a shop might: with ids, dates, text, gaps, and a ? among numbers."""
    placed = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(366, size=n), "D")
    carrier = rng.choice(["air", "rail", "road", ""], n, p=[0.2, 0.3, 0.45, 0.05])
    town, weight = rng.integers(120, size=n), rng.lognormal(1, 0.7, n)
    delay = 2 * np.log(weight) * (carrier != "air") + 3 * (town % 7 == 0) - 4.5
    delay += 2.5 * (placed.day_of_week > 4) + 3 * (placed.month == 12)
    table = {
        "order": [f"A-{i:06}" for i in range(n)],
        "placed": placed.strftime("%d/%m/%Y"),
        "carrier": carrier,
        "town": [f"Town {i}" for i in town],
        "weight": np.where(rng.random(n) < 0.03, "?", weight.round(1).astype(str)),
        "region": np.where(town < 40, "north", "south"),
        "arrived": np.where(rng.random(n) < expit(2 * delay), "late", "on time"),
    }
    return pd.DataFrame(table).to_csv(index=False, lineterminator="\n")


rng = np.random.default_rng(0)
Path("orders.csv").write_text(export(2000, rng), encoding="utf-8")
X = pd.read_csv("orders.csv")
y = X.pop("arrived")

# It warns that it leaves the column of ids out.
model = TabularClassifier(random_state=0).fit(X, y, subgroups=X["region"])
print(model.certificate_)
print("\nThe stack:", ", ".join(f"{name} {share:.0%}" for name, share in model.weights_.items()))
print("It verifies:", verify_certificate(model, X, y, subgroups=X["region"]))

X_new = pd.read_csv(StringIO(export(20_000, rng)))
y_new = X_new.pop("arrived")
print(f"Its error on 20,000 further orders: {1 - model.score(X_new, y_new):.2%}")

Path("report.html").write_text(model.certificate_.to_html(), encoding="utf-8")
print("Wrote orders.csv and report.html")
