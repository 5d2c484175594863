"""The weights of the signs. `python -m benchmarks.match_weights` fits them on labelled sets."""

DEFAULT_THRESHOLD = 0.5

# For a pair from two files.
LINK = {
    "constant": -6.96,
    "cosine": 1.45,
    "cosine without gaps": 4.86,
    "columns clashing": -0.58,
    "numbers agreeing": 0.91,
    "long number shared": 1.56,
    "lead over other rows": 12.51,
    "lead over other queries": 2.0,
    "row prefers the query": 2.42,
}
# For a pair in one file, in the first round.
DUPLICATE = {
    "constant": -5.31,
    "cosine": -1.91,
    "cosine without gaps": 4.7,
    "columns agreeing": 1.49,
    "numbers agreeing": 1.0,
    "numbers clashing": -1.41,
    "share that both lack": -2.17,
    "either lacks a word": -0.8,
    "both lack a word": -0.71,
    "both lack a real word": -0.7,
    "larger drop after": 2.77,
    "smaller drop after": 2.07,
    "behind either best": 2.57,
    "Fellegi-Sunter": 1.52,
}
# For a pair in one file, in the second round.
DUPLICATE_IN_FILE = {
    "constant": 2.22,
    "first round": 0.82,
    "cosine": 0.96,
    "shorter contained": 1.6,
    "rate of duplicates": 1.43,
    "rate of shared numbers": 6.04,
}
