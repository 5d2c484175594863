"""Wide, real data: pictures of digits, and a one-hot table."""

import functools

import numpy as np
import pandas as pd

from benchmarks.data import SEED, cached_pair, real

N_ROWS, N_QUERIES = 50_000, 10_000
_SIZES = N_ROWS, N_QUERIES


@functools.cache
def digits():
    """MNIST's digits, each moved by up to two pixels. No query is a moved training row."""

    def make(rng, count):
        sample = pd.read_csv(real("mnist_5k.csv.gz"), header=None).to_numpy()
        is_query = np.arange(len(sample)) % 6 == SEED % 6
        own = sample[is_query if count == N_QUERIES else ~is_query]
        moves = [(down, right) for down in range(-2, 3) for right in range(-2, 3)]
        pictures = own[:, :-1].reshape(-1, 28, 28)
        moved = np.concatenate([np.roll(pictures, move, (1, 2)) for move in moves])
        chosen = rng.permutation(len(moved))[:count]
        frame = pd.DataFrame(moved[chosen].reshape(count, -1)).add_prefix("x")
        return frame.assign(label=own[chosen % len(own), -1])

    return cached_pair("digits", _SIZES, make)


@functools.cache
def one_hot():
    """The census, with each category as columns of 0 and 1."""
    parts = (
        pd.read_csv(real(name), header=None, skipinitialspace=True, comment="|")
        for name in ("adult.data", "adult.test")
    )
    whole = pd.concat(parts).add_prefix("x").sample(frac=1, random_state=SEED)
    label = whole.pop("x14").str.rstrip(".")
    whole = pd.get_dummies(whole, dtype=int).assign(label=label.to_numpy())
    sides = {N_QUERIES: whole[:N_QUERIES], len(whole) - N_QUERIES: whole[N_QUERIES:]}
    return cached_pair("one-hot", sorted(sides, reverse=True), lambda _, count: sides[count])
