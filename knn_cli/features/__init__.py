"""Turns a table into the encoded rows that the search takes.

Each kind of column has a subclass of `Encoding` in `encodings/`, which learns what it needs from
the training rows: a number's median and spread, say, or a text's vocabulary. An `Encoder` holds one
fitted encoding for each feature, and applies them to training rows and queries alike.
"""
