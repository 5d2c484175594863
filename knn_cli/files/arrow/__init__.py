"""Parquet and Arrow files, by pyarrow. `reader` and `sink` are imported only when needed."""
