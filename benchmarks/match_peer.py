"""The scripts that `knn match` is raced against: python -m benchmarks.match_peer JOB OPTIONS."""

import json
import sys

import numpy as np
import pandas as pd


def _write(first, second, rows, out):
    first.join(second.iloc[rows].add_prefix("match_").reset_index(drop=True)).to_csv(
        out, index=False
    )


def texts(peer, first, second, on, out):
    first, second = (pd.read_csv(path, dtype=str).fillna("") for path in (first, second))
    if peer == "skrub":
        from skrub import fuzzy_join

        joined = fuzzy_join(
            first, second.add_prefix("match_"), left_on=on, right_on=[f"match_{n}" for n in on]
        )
        joined.to_csv(out, index=False)
        return
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sparse_dot_topn import sp_matmul_topn

    words = TfidfVectorizer(analyzer="char", ngram_range=(3, 3), dtype=np.float32)
    mine, theirs = (
        sum((each[name] + " " for name in on[1:]), each[on[0]] + " ") for each in (first, second)
    )
    theirs = words.fit_transform(theirs)
    best = sp_matmul_topn(words.transform(mine), theirs.T.tocsr(), 1, n_threads=2)
    _write(first, second, best.indices.take(best.indptr[:-1], mode="clip"), out)


def people(peer, paths, blocks, out):
    """Splink, trained without labels. It accepts a pair at a probability of 0.5."""
    import splink.comparison_library as compare
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    frames = [pd.read_csv(path, dtype=object) for path in paths]
    database, rules = DuckDBAPI(), [block_on(*block.split(",")) for block in blocks]
    names = frames[0].columns.drop("id")
    comparisons = [
        compare.NameComparison(name)
        if "name" in name
        else compare.DamerauLevenshteinAtThresholds(name, [1, 2]).configure(
            term_frequency_adjustments=True
        )
        for name in names
    ]
    settings = SettingsCreator(
        "link_only" if len(paths) == 2 else "dedupe_only", comparisons, rules
    )
    tables = [
        database.register(
            frame[names].assign(unique_id=range(len(frame))), dataset_display_name=f"t{n}"
        )
        for n, frame in enumerate(frames)
    ]
    linker = Linker(tables, settings)
    linker.training.estimate_probability_two_random_records_match(
        [block_on(*names[:2])], recall=0.6
    )
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for rule in rules[1:3]:
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    pairs = linker.inference.predict(threshold_match_probability=0.5)
    if len(paths) == 1:
        found = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.5)
        found = found.as_pandas_dataframe().sort_values("unique_id")
        found.rename(columns={"cluster_id": "group"}).to_csv(out, index=False)
        return
    best = pairs.as_pandas_dataframe().sort_values("match_weight").groupby("unique_id_l").last()
    frames[0].assign(match_id=best["unique_id_r"].map(frames[1]["id"])).to_csv(out, index=False)


def places(peer, first, second, out):
    from pykdtree.kdtree import KDTree

    def on_sphere(frame):
        north, east = np.radians(frame[["lat", "lon"]].to_numpy().T)
        return np.column_stack(
            [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        )

    first, second = pd.read_csv(first), pd.read_csv(second)
    chord, rows = KDTree(on_sphere(second)).query(on_sphere(first))
    _write(first.assign(distance=2 * 6371.0088 * np.arcsin(chord / 2)), second, rows, out)


if __name__ == "__main__":
    globals()[sys.argv[1]](**json.loads(sys.argv[2]))
