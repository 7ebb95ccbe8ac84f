"""The public estimators, one to a file. Stored models name these files, so they never move.

Each subclasses `skpacbayes.base`, holds parameters and their docs, and composes from them the
`Method` that the driver runs. Formulas belong to the layers below.
"""
