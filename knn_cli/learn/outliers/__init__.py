"""Outlier scores: how far rows lie from their nearest rows, and from the rest of the table."""
