"""Measuring how good the answers are. This package works on arrays only."""
