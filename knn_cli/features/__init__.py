"""A Table to a matrix: roles, scaling and encoding, held as plain data."""
