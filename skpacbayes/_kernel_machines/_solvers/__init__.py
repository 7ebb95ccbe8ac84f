"""Solvers: rows and targets in, a result record out."""
