"""Every race of whole processes, by its name in the docs."""

from functools import partial

from benchmarks import data, races, wide
from benchmarks.data import generated
from benchmarks.races import EITHER, FLAT, TREES, pair, predicting

FAST_TREES = TREES[1:]
# The goals that are above twice the speed of the fastest peer.
FOUR_TIMES_SKLEARN, FEW_COLUMNS = {"sklearn": 4}, {"fastest": 2.5}
SMALL_FILE = {"sklearn": 4, "fastest": 1}


def predict(shape, peers, kind="numbers", form="plain", **options):
    """A race on generated files of (training rows, queries, columns)."""
    return lambda: predicting(pair(*shape, kind=kind, form=form), peers, **options)


LINEUP = {
    "A small file, 400 × 150 × 6": predict((400, 150, 6), TREES, goals=SMALL_FILE),
    "Census income, 24,000 × 8,000 × 14": partial(races.real, "adult.data", "15", header=False),
    "3 columns, 800,000 × 800,000": predict((800_000, 800_000, 3), TREES, goals=FEW_COLUMNS),
    "9 columns, 90,000 × 30,000": predict((90_000, 30_000, 9), EITHER, goals=FEW_COLUMNS),
    "28 columns, 90,000 × 40,000": predict((90_000, 40_000, 28), FLAT, goals=FOUR_TIMES_SKLEARN),
    "Pictures of digits, 50,000 × 10,000 × 784": lambda: predicting(
        wide.digits(), FLAT, "--scale none", scale="none", goals=FEW_COLUMNS
    ),
    "Embeddings, cosine, 50,000 × 10,000 × 384": predict(
        (50_000, 10_000, 384), FLAT, metric="cosine"
    ),
    "One-hot columns, 39,000 × 10,000 × 108": lambda: predicting(wide.one_hot(), FLAT),
    "Numbers and categories, 60,000 × 20,000 × 12": predict((60_000, 20_000, 12), FLAT, "mixed"),
    "Skewed numbers, 200,000 × 100,000 × 6": predict((200_000, 100_000, 6), FAST_TREES, "skewed"),
    "Manhattan distance, 60,000 × 10,000 × 24": predict(
        (60_000, 10_000, 24), FLAT, metric="manhattan", goals=FOUR_TIMES_SKLEARN
    ),
    "Text and 3 numbers, 50,000 × 10,000": lambda: races.with_text(data.tickets(50_000, 10_000)),
    "Every cell quoted, 200,000 × 200,000 × 3": predict(
        (200_000, 200_000, 3), FAST_TREES, form="excel"
    ),
    "Parquet, 200,000 × 200,000 × 3": predict((200_000, 200_000, 3), FAST_TREES, form="parquet"),
    "Excel, 30,000 × 30,000 × 3": predict((30_000, 30_000, 3), FAST_TREES, form="xlsx"),
    "One row, from a saved model of 800,000 × 5": lambda: races.from_model(
        pair(800_000, 1, 5, classes=2)
    ),
    "`--thorough`, 12,000 × 12,000 × 16": lambda: races.thorough(pair(12_000, 12_000, 16)),
    "`split`, 1,000,000 × 5": lambda: races.splitting(generated(1_000_000, 5)),
    "`evaluate`, 45,000 × 15,000 × 12": lambda: races.evaluating(
        pair(45_000, 15_000, 12, classes=2)
    ),
    "`tune-k`, 5 folds, 25,000 × 18": lambda: races.tuning(generated(25_000, 18)),
    "`neighbors`, 200,000 × 4": lambda: races.listing(generated(200_000, 4)),
    "`outliers --method lof`, 50,000 × 20": lambda: races.outlying(
        generated(50_000, 20), FOUR_TIMES_SKLEARN
    ),
    "`impute`, 20,000 × 15": lambda: races.imputing(generated(20_000, 15, "gaps")),
}
