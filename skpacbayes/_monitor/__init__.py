"""An alarm for a deployed model.

A monitor holds `Watch`es. Each follows one claim, on all rows or within one subgroup, and has its
own share of δ. `_batch` reads a batch into losses, `_text` puts the watches into words, and the
bets that decide are in `bounds._alarm`.
"""
