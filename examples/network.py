"""Certify a small convolutional network on scikit-learn's digits. It needs the torch extra."""

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

from skpacbayes.nn import PACBayesNetClassifier

digits = load_digits()
# 16 is the pixels' known range. A scale measured on the data would void the certificate.
images = digits.images[:, None] / 16
# The test rows only illustrate the certificate, which does not need them.
X, X_test, y, y_test = train_test_split(images, digits.target, test_size=0.2, random_state=0)

torch.manual_seed(0)  # the module's own weights are where the prior starts
module = nn.Sequential(
    nn.Conv2d(1, 16, 3, padding=1),
    nn.BatchNorm2d(16),
    nn.ReLU(),
    nn.Flatten(),
    nn.Dropout(0.2),
    nn.Linear(16 * 8 * 8, 10),
)


def add_noise(batch: torch.Tensor) -> torch.Tensor:
    return batch + 0.1 * torch.randn_like(batch)


net = PACBayesNetClassifier(module, augment=add_noise, random_state=0).fit(X, y)

print(net.certificate_)
print()
print(f"Layers with Gaussian weights: {net.gaussian_layers_}")
print(f"Test error of predict:        {1 - net.score(X_test, y_test):.4f}")
print(f"Test error of predict_gibbs:  {(net.predict_gibbs(X_test, 0) != y_test).mean():.4f}")
