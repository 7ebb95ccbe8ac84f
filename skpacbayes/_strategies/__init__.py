"""Search strategies: how δ is shared among the priors of a grid. One file states each payment.

A strategy is a value, which a `Method` names. It is handed estimates from the prior rows and never
a row, so whatever it decides is fixed before the bound rows are seen. The search certifies prior k
at δ times ``weights[k]``, refuses weights that sum to more than 1, and keeps the least bound.
"""

from ._choose_one import ChooseOne
from ._even_weights import EvenWeights
from ._learnt_weights import LearntWeights
from ._strategy import Priors, Shares, Strategy

__all__ = ["ChooseOne", "EvenWeights", "LearntWeights", "Priors", "Shares", "Strategy"]
