"""The five benchmark sets of the PAC-Bayes SVM literature, and generators for two of them.

`load_uci` gives a fixed sample, from a folder of CSV files or from OpenML, to compare with
published figures. A generator (``make_*``) draws as many independent rows as you like from a known
distribution, so a model's true risk can be measured and held against its certificate. Nothing is
scaled: a scale measured on all the rows would void a certificate.
"""

from ._synthetic import make_ringnorm, make_waveform
from ._uci import load_uci

__all__ = ["load_uci", "make_ringnorm", "make_waveform"]
