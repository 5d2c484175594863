"""Files to race on: generated from a seed, or cut from the real files in $KNN_DATA."""

import csv
import functools
import gzip
import os
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

WORK = Path(__file__).parent / "work"
REAL = Path(os.environ["KNN_DATA"]) if os.environ.get("KNN_DATA") else None
SEED = int(os.environ.get("KNN_BENCH_SEED", "0"))


class UnavailableError(Exception):
    """The race needs a real file or a package that is not here."""


def _category(numbers, n_values, form="kind-{}"):
    words = np.array([form.format(value) for value in range(n_values)])
    return words[((numbers + 2) / 4 * n_values).clip(0, n_values - 1).astype(int)]


def _columns(kind, rng, numbers):
    frame, n_columns = pd.DataFrame(numbers).add_prefix("x"), numbers.shape[1]
    match kind:
        case "mixed":
            for place, name in enumerate(frame.columns[n_columns // 2 :]):
                frame[name] = _category(frame[name], 3 + 2 * (place % 5))
        case "skewed":
            frame = np.exp(2 * frame)
        case "gaps":  # The first column has none, so that every row has something to go by.
            frame = frame.mask((rng.random(frame.shape) < 0.05) & (np.arange(n_columns) > 0))
    return frame


# Each way of saving a file: its ending, and what pandas needs to write it.
FORMS = {
    "plain": (".csv", {}),
    "parquet": (".parquet", {}),
    "xlsx": (".xlsx", {}),
    "excel": (
        ".csv",
        {"encoding": "utf-8-sig", "lineterminator": "\r\n", "quoting": csv.QUOTE_ALL},
    ),
}


@functools.cache
def generated(n_rows, n_columns, kind="numbers", classes=3, part="train", form="plain"):
    """Gaussian columns to six decimals, and a label that follows the first two, with noise.

    With no classes, the label is a number.
    """
    name = f"{kind}-{n_rows}x{n_columns}-{classes}-{part}-{SEED}".replace(" ", "-")
    ending, saving = FORMS[form]
    path = WORK / (f"{form}-".removeprefix("plain-") + name + ending)
    if not path.exists():
        rng = np.random.default_rng([SEED, zlib.crc32(path.name.encode())])
        numbers = rng.normal(size=(n_rows, n_columns))
        signal = numbers[:, 0] + np.sin(2 * numbers[:, 1]) + 0.3 * rng.normal(size=n_rows)
        frame = _columns(kind, rng, numbers)
        frame["label"] = _category(signal, classes, "class{}") if classes else signal
        _write(frame.round(dict.fromkeys(frame.select_dtypes(float), 6)), path, **saving)
    return str(path)


def _write(frame, path, **saving):
    WORK.mkdir(exist_ok=True)
    draft = path.with_name("draft-" + path.name)
    writers = {".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
    writers.get(path.suffix, frame.to_csv)(draft, index=False, **saving)
    draft.rename(path)


def real(name):
    if REAL is None or not (REAL / name).exists():
        raise UnavailableError(name)
    return REAL / name


@functools.cache
def real_pair(name, header=True):
    """Every fourth row of a real file to test, and the rest to train on, as typed."""
    data = real(name).read_bytes()
    lines = [
        line
        for line in (gzip.decompress(data) if name.endswith(".gz") else data).splitlines(True)
        if line.strip()
    ]
    top, rows = lines[: int(header)], lines[int(header) :]
    WORK.mkdir(exist_ok=True)
    paths = [WORK / f"{name}.{part}.csv" for part in ("train", "test")]
    paths[0].write_bytes(b"".join(top + [row for place, row in enumerate(rows) if place % 4]))
    paths[1].write_bytes(b"".join(top + rows[::4]))
    return tuple(map(str, paths))


def cached_pair(name, sizes, make):
    """Training and test files of the frames that `make` gives for a generator and a row count."""
    paths = [WORK / f"{name}-{n_rows}-{part}-{SEED}.csv" for part, n_rows in enumerate(sizes)]
    for part, (path, n_rows) in enumerate(zip(paths, sizes)):
        if not path.exists():
            _write(make(np.random.default_rng([SEED, part]), n_rows), path)
    return tuple(map(str, paths))


def tickets(n_rows, n_queries):
    """Three numbers, and about a dozen words of 30,000 whose frequencies follow Zipf's law."""
    words = np.array([f"w{place}" for place in range(30_000)], object)
    shares = 1 / np.arange(2, len(words) + 2)

    def make(rng, count):
        label, lengths = rng.integers(3, size=count), rng.integers(4, 21, count)
        drawn = rng.choice(len(words), lengths.sum(), p=shares / shares.sum())
        is_topical = drawn > 50  # The rarer words depend on the class.
        drawn = np.where(is_topical, drawn // 3 * 3 + label.repeat(lengths), drawn)
        texts = [" ".join(each) for each in np.split(words[drawn], lengths.cumsum()[:-1])]
        frame = pd.DataFrame(rng.normal(label[:, None] / 2, size=(count, 3))).add_prefix("x")
        return frame.assign(text=texts, label=np.array(["a", "b", "c"])[label])

    return cached_pair("tickets", (n_rows, n_queries), make)
