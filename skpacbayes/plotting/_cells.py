"""The texts of a heat map's cells. Importing this needs matplotlib."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist

from ._axes import FILL, FONT, LEAST_FONT, size_of


class CellFitter(Artist):
    """Give some texts the first of their forms that is legible in a cell, or none.

    It acts at each drawing, since only then is it known how much room other panels have left.
    """

    def __init__(self, forms: Mapping[Any, Sequence[str]], shape: tuple[int, ...]) -> None:
        super().__init__()
        self.forms, self.shape = forms, shape
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        """Set the texts, which are drawn next."""
        room = FILL * np.array(size_of(self.axes)) / self.shape[::-1]
        for strings in zip(*self.forms.values(), strict=True):
            for text, string in zip(self.forms, strings, strict=True):
                text.set(text=string, fontsize=FONT)
            needed = np.max([size_of(text, renderer) for text in self.forms], axis=0)
            if (size := FONT * min(1.0, *room / needed)) >= LEAST_FONT:
                for text in self.forms:
                    text.set_fontsize(size)
                return
        for text in self.forms:
            text.set_text("")
