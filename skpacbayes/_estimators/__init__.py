"""The public estimators, one to a file. Stored models name these files, so they never move.

Each holds parameters and their docs, and keeps the contract of `_core._contract`, directly or
through a base in `_kernel_machines`. Formulas belong to the layers below.
"""
