"""The parts of `knn match`: pairing two files' columns, and grouping the rows that match.

The rows of the *first* file are the queries, and those of the *second* are searched. When `match`
looks for duplicates, one file plays both parts.

1. `pairing.py` decides which columns correspond, from the headers and the first rows.
2. `comparison.py` decides how each pair is compared, once the second file has been read.
3. `grouping.py` turns near rows into one-to-one matches, or into groups of duplicates.
"""
