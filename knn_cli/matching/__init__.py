"""The parts of `knn match`: pairing two files' columns, and grouping the rows that match."""
