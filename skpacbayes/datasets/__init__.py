"""The five benchmark sets of the PAC-Bayes SVM literature, and generators for two of them."""

from ._synthetic import make_ringnorm, make_waveform
from ._uci import load_uci

__all__ = ["load_uci", "make_ringnorm", "make_waveform"]
