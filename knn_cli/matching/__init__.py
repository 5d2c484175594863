"""The parts of `knn match`, which finds the rows that stand for the same thing.

The rows of the *first* file are the queries, and those of the *second* are searched. When `match`
looks for duplicates, one file plays both parts.

1. `pairing.py` decides which columns correspond, from the headers and the first rows.
2. `comparison.py` decides the way in which each pair is compared, by the rules in `ways.py`.
3. `score/` decides which rows match, if some column is compared by spelling. Otherwise, or if the
   user gives a radius, `distance/` finds the nearest rows.
"""
