"""The F1 score of `knn match` with no settings, beside Splink's on the sets of people.

python -m benchmarks.match_accuracy [--write]
"""

import argparse
import subprocess

import pandas as pd

from benchmarks import match_sets
from benchmarks.data import WORK
from benchmarks.races import OURS, THEIRS, knn, script
from benchmarks.report import line, publish

HEADINGS = ["Set", "Files", "knn", "Splink"]
# Splink compares only the pairs that agree in one of these columns.
SPLINK_BLOCKS = {
    "febrl": ["given_name", "surname", "date_of_birth", "postcode", "address_1"],
    "historical": ["surname", "dob", "postcode_fake", "first_name,birth_place"],
    "fake": ["first_name", "surname", "dob", "email"],
}


def f1_of(command, output, frames):
    subprocess.run(command, check=True, capture_output=True)
    found = pd.read_csv(output, dtype=str, na_filter=False)
    if len(frames) == 1:
        return match_sets.group_f1(frames[0]["id"], found["group"])
    matched = [each or None for each in found["match_id"]]
    return match_sets.link_f1(frames[0]["id"], frames[1]["id"], matched)


def measured(name, frames):
    paths = [str(WORK / f"accuracy-{number}.csv") for number in range(len(frames))]
    for frame, path in zip(frames, paths):
        frame.to_csv(path, index=False)
    ours = f1_of(knn("match --ignore id", *paths, "-o", OURS), OURS, frames)
    row = [name, len(frames), f"{ours:.3f}", ""]
    if blocks := SPLINK_BLOCKS.get(name.split("-")[0].rstrip("34")):
        peer = script("people", ["splink"], "match_peer", paths=paths, blocks=blocks)["splink"]
        row[-1] = f"{f1_of(peer, THEIRS, frames):.3f}"
    print(line(row), flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="write the table to the docs")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    rows = [measured(name, match_sets.two_files(name)) for name in match_sets.TWO_FILES]
    rows += [measured(name, [match_sets.one_file(name)]) for name in match_sets.ONE_FILE]
    if options.write:
        publish("match-accuracy", HEADINGS, rows)


if __name__ == "__main__":
    main()
