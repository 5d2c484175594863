"""Files to race on: generated from a seed, or cut from the real files in $KNN_DATA."""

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
    """The race needs a real file that is not here."""


def _columns(kind, rng, n_rows, n_columns):
    numbers = rng.normal(size=(n_rows, n_columns))
    if kind == "places":
        return pd.DataFrame(
            {"lat": (numbers[:, 0] * 20).clip(-89, 89), "lon": (numbers[:, 1] * 50).clip(-179, 179)}
        ), numbers
    if kind == "flags":
        return pd.DataFrame((numbers > 0.5).astype(int)).add_prefix("x"), numbers
    frame = pd.DataFrame(numbers).add_prefix("x")
    n_categories = {"mixed": n_columns // 2, "quoted": n_columns // 2, "categories": n_columns}.get(
        kind, 0
    )
    for place, name in enumerate(frame.columns[n_columns - n_categories :]):
        n_values = 3 + 2 * (place % 5)
        form = "kind {}, plain" if kind == "quoted" else "kind-{}"
        words = np.array([form.format(letter) for letter in "abcdefghijk"])
        frame[name] = words[((frame[name] + 2) / 4 * n_values).clip(0, n_values - 1).astype(int)]
    if kind == "gaps":
        frame = frame.mask(rng.random(frame.shape) < 0.05)
    return frame, numbers


@functools.cache
def generated(n_rows, n_columns, kind="numbers", classes=3, part="train", packed=False):
    """Gaussian columns to six decimals, and a label that follows the first two, with noise."""
    name = f"{kind}-{n_rows}x{n_columns}-{classes}-{part}-{SEED}.csv" + ".gz" * packed
    path = WORK / name
    if not path.exists():
        rng = np.random.default_rng([SEED, zlib.crc32(name.encode())])
        frame, numbers = _columns(kind, rng, n_rows, n_columns)
        signal = numbers[:, 0] + np.sin(2 * numbers[:, 1]) + 0.3 * rng.normal(size=n_rows)
        if kind != "gaps":
            places = ((signal + 2) / 4 * classes).clip(0, max(classes - 1, 0)).astype(int)
            frame["label"] = np.char.add("class", places.astype(str)) if classes else signal
        _write(frame.round(6), path)
    return str(path)


def _write(frame, path):
    WORK.mkdir(exist_ok=True)
    draft = path.with_name("draft-" + path.name)
    frame.to_csv(draft, index=False)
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


@functools.cache
def messages(times):
    """The SMS messages, `times` over; each repeat joins halves of two messages of one class."""
    frame, rng = pd.read_csv(real("sms_spam.csv")), np.random.default_rng(SEED)
    parts = [frame]
    for _ in range(times - 1):
        other = frame.groupby("type")["text"].transform(
            lambda texts: rng.permutation(texts.to_numpy())
        )
        halves = zip(frame["text"].str.split(), other.str.split())
        parts.append(
            frame.assign(
                text=[" ".join(a[: len(a) // 2 + 1] + b[len(b) // 2 :]) for a, b in halves]
            )
        )
    whole = pd.concat(parts).sample(frac=1, random_state=SEED)
    paths = [WORK / f"messages-{times}-{part}.csv" for part in ("train", "test")]
    _write(whole.iloc[len(whole) // 4 :], paths[0])
    _write(whole.iloc[: len(whole) // 4], paths[1])
    return tuple(map(str, paths))
