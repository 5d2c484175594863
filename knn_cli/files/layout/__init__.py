"""Finding the table among a file's rows: titles, headers, remarks and totals."""
