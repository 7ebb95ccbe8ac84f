"""Certifiers: margins, norms and losses in, bounds out."""
