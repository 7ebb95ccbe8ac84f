"""Read MNIST and CIFAR-10, from a folder of .npz files or from OpenML."""

from pathlib import Path

import numpy as np
from sklearn.datasets import fetch_openml

TEST_ROWS = 10_000  # the last ones


def read_images(name: str, folder: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """Give all the pictures as (channels, height, width), with values up to 255, and the labels."""
    if folder is None:
        data_id, shape = {"mnist": (554, (1, 28, 28)), "cifar10": (40927, (3, 32, 32))}[name]
        X, y = fetch_openml(data_id=data_id, return_X_y=True, as_frame=False)
        X = X.reshape(-1, *shape)
    else:
        with np.load(folder / f"{name}.npz") as arrays:
            X = np.concatenate([arrays["x_train"], arrays["x_test"]])
            y = np.concatenate([arrays["y_train"], arrays["y_test"]])
        X = X.reshape(-1, 1, 28, 28) if name == "mnist" else X.transpose(0, 3, 1, 2)
    return X, y.astype(np.int64).ravel()
