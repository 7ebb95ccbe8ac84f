"""Estimators: validate, split, solve, certify."""
