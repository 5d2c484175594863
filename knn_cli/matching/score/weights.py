"""The weights of the signs. `python -m benchmarks.match_weights` fits them on labelled sets."""

DEFAULT_THRESHOLD = 0.5

# For a pair from two files.
LINK = {
    "constant": -6.77,
    "cosine": 1.62,
    "cosine without gaps": 4.74,
    "columns clashing": -0.59,
    "numbers agreeing": 1.42,
    "lead over other rows": 12.88,
    "lead over other queries": 2.57,
    "row prefers the query": 2.17,
}
# For a pair in one file, in the first round.
DUPLICATE = {
    "constant": -5.27,
    "cosine": -1.95,
    "cosine without gaps": 4.64,
    "columns agreeing": 1.56,
    "numbers agreeing": 0.94,
    "numbers clashing": -1.43,
    "share that both lack": -2.17,
    "either lacks a word": -0.8,
    "both lack a word": -0.71,
    "both lack a real word": -0.73,
    "larger drop after": 2.87,
    "smaller drop after": 2.07,
    "behind either best": 2.58,
    "Fellegi-Sunter": 1.54,
}
# For a pair in one file, in the second round.
DUPLICATE_IN_FILE = {
    "constant": 1.36,
    "first round": 0.78,
    "cosine": 1.32,
    "shorter contained": 1.66,
    "rate of duplicates": 1.31,
    "rate of shared numbers": 5.82,
}
