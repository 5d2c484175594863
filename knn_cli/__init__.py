"""Exact, fast k-nearest neighbours."""

__version__ = "0.1.0"
