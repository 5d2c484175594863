"""A table to the rows that the search takes. Each kind of column is a class in `encodings/`."""
