"""Matching by distance: for places, numbers and categories, or whenever the user gives a radius."""
