"""Bytes to a Table and back. The only user of pandas."""
