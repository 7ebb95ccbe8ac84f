"""The library's version, which certificates record."""

__version__ = "0.4.0"
