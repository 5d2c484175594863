"""Deciding which rows stand for the same thing, when some column is compared by spelling.

1. `records.py` turns each distinct row, called a *record*, into a vector of trigrams.
2. `candidates.py` finds each record's most similar records, exactly.
3. `evidence.py` describes each such pair by a few numbers, called *signs*.
4. `linking.py` for two files, or `deduplicating.py` for one, weighs the signs into a score from 0
   to 1 by logistic regression. The weights are in `weights.py`.
5. `relatives.py` lowers the score of a pair that looks like two people at one address.
"""
