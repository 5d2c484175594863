"""Reading queries, from a file or from --row, with the columns of a dataset."""
