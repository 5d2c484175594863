"""Screens: cheap estimates of distance that rule most rows out."""
