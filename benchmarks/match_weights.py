"""Fits the weights in knn_cli/matching/score/weights.py, and prints them with their F1 scores.

python -m benchmarks.match_weights

"Held out" scores each set with weights that were fitted without it and without its variants.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.data import SEED, WORK
from benchmarks.match_sets import ONE_FILE, TWO_FILES, group_f1, link_f1, variants
from knn_cli.errors import KnnError
from knn_cli.files.formats import open_source
from knn_cli.matching.comparison import Comparison
from knn_cli.matching.pairing import pair_columns
from knn_cli.matching.score import deduplicating, weights
from knn_cli.matching.score.evidence import Pairs, logistic, weighed
from knn_cli.matching.score.linking import Linker
from knn_cli.matching.score.records import records_of
from knn_cli.matching.score.relatives import without_relatives
from knn_cli.options import Options, Reading, Search


@dataclass
class Example:
    name: str
    ids: np.ndarray  # Of all the rows, end to end.
    n_first: int
    pairs: Pairs
    signs: dict

    @property
    def source(self):
        return self.name.replace(":", "-").split("-")[0].rstrip("34")

    @property
    def are_matches(self):
        ids = pd.factorize(self.ids)[0][self.pairs.records.copies.first]
        return ids[self.pairs.left] == ids[self.pairs.right]

    @property
    def importance(self):
        if "no duplicates" in self.name:
            return 3.5  # A wrong merge loses a record, so it is the worse error.
        return 0.12 if "small" in self.name else 1 if ":" in self.name else 2


def example_of(name, frames):
    """Read the frames as `knn match` would read them from files. None if it would give no score."""
    paths = [str(WORK / f"weights-{number}.csv") for number in range(len(frames))]
    for frame, path in zip(frames, paths):
        frame.to_csv(path, index=False)
    with open_source(paths[0], Reading()) as first, open_source(paths[-1], Reading()) as second:
        try:
            pairing = pair_columns(first, second, (), Options(ignore=("id",)))
            tables = [second.read(pairing.second_requests())[0]]
            comparison = Comparison.of(pairing, tables[0])
            if len(frames) == 2:
                first.settle(comparison.first_requests)
                tables.insert(0, comparison.renamed(first.read(comparison.first_requests)[0]))
        except KnnError as error:
            print(f"{name} is left out: {error}")
            return None
    if not comparison.decides(None):
        return None
    records = records_of(tables, comparison.ways, None)
    if len(frames) == 2:
        linker = Linker(records, len(frames[0]), Search())
        rivals = linker.rivals
        pairs = Pairs(records, rivals.query, rivals.row, 1 - rivals.distance)
        signs = linker.signs(pairs)
    else:
        pairs, signs = deduplicating.candidate_pairs(records, Search())
    return Example(name, pd.concat(frames)["id"].to_numpy(), len(frames[0]), pairs, signs)


def fitted(examples, signs_of, names):
    """Fit a logistic regression in which a set counts by its importance, and not by its size."""
    rng, parts = np.random.default_rng(SEED), []
    for example in examples:
        if example.source == "contacts":  # Its relatives are for `without_relatives` to find.
            continue
        pairs, truth, n_records = example.pairs, example.are_matches, len(example.pairs.records)
        if example.n_first < len(example.ids):
            weight = np.full(len(truth), 1 / example.n_first)
        else:  # A large group has very many pairs, so each of them counts for less.
            degree = np.bincount(np.append(pairs.left[truth], pairs.right[truth]), None, n_records)
            weight = np.maximum((degree[pairs.left] + degree[pairs.right]) / 2, 1) ** -0.5
            weight /= max(weight[truth].sum(), n_records / 20)
        # Most pairs are easy mismatches, and a sample of those is enough.
        chance = np.where(truth | (pairs.cosine > 0.45), 1, 0.15) * min(
            1, 30_000 / (len(truth) + 1)
        )
        drawn, signs = rng.random(len(truth)) < chance, signs_of(example)
        matrix = np.column_stack([signs[name][drawn] for name in names])
        parts.append((matrix, truth[drawn], (example.importance * weight / chance)[drawn]))
    matrix, truth, weight = map(np.concatenate, zip(*parts))
    model = LogisticRegression(alpha=1e-5, solver="newton-cholesky")
    model.fit(matrix, truth, weight / weight.sum())
    numbers = np.append(model.intercept_, model.coef_).round(2).tolist()
    return dict(zip(["constant", *names], numbers))


def fit_link(examples):
    return {"LINK": fitted(examples, lambda example: example.signs, list(weights.LINK)[1:])}


def score_link(example, found):
    pairs = example.pairs
    score = without_relatives(pairs, logistic(weighed(example.signs, found["LINK"])))
    order = np.argsort(score, kind="stable")  # A later, better pair overwrites an earlier one.
    order = order[score[order] >= weights.DEFAULT_THRESHOLD]
    copies, partner = pairs.records.copies, np.full(len(pairs.records), None)
    partner[pairs.left[order]] = example.ids[copies.first[pairs.right[order]]]
    left, right = np.split(example.ids, [example.n_first])
    return link_f1(left, right, partner[copies.of_row[: example.n_first]])


def fit_duplicates(examples):
    first = fitted(examples, lambda example: example.signs, list(weights.DUPLICATE)[1:])

    def signs_of(example):
        return deduplicating.signs_in_file(example.pairs, example.signs, first)

    second = fitted(examples, signs_of, list(weights.DUPLICATE_IN_FILE)[1:])
    return {"DUPLICATE": first, "DUPLICATE_IN_FILE": second}


def score_duplicates(example, found):
    """Return F1 or, for a file with no duplicates, the share of its distinct rows that merged."""
    signs = deduplicating.signs_in_file(example.pairs, example.signs, found["DUPLICATE"])
    scores = deduplicating.scores_of(example.pairs, signs, found["DUPLICATE_IN_FILE"])
    groups = deduplicating.grouped(example.pairs, scores, weights.DEFAULT_THRESHOLD)
    if "no duplicates" in example.name:
        return np.mean(np.bincount(groups)[groups] > 1)
    return group_f1(example.ids, groups[example.pairs.records.copies.of_row])


def report(examples, fit, score, public):
    found = fit(examples)
    for name, numbers in found.items():
        print(f"{name} = {numbers}")
    sources = {example.source for example in examples}
    without = {s: fit([each for each in examples if each.source != s]) for s in sources}
    table = pd.DataFrame(
        [(score(each, found), score(each, without[each.source])) for each in examples],
        [example.name for example in examples],
        ["fitted", "held out"],
    )
    is_small = table.index.str.contains("small")
    table.loc["mean of the small sets"] = table[is_small].mean()
    table.loc["mean of the public sets"] = table.loc[list(public)].mean()
    print(table[~table.index.str.contains(": small")].round(3).to_string())


def main():
    WORK.mkdir(exist_ok=True)
    examples = list(filter(None, (example_of(name, frames) for name, frames in variants())))
    report([e for e in examples if e.n_first < len(e.ids)], fit_link, score_link, TWO_FILES)
    in_one_file = [e for e in examples if e.n_first == len(e.ids)]
    report(in_one_file, fit_duplicates, score_duplicates, ONE_FILE)


if __name__ == "__main__":
    main()
