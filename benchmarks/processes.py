"""Race whole processes on the same files, check that the answers agree, and write the docs' tables.

python -m benchmarks.processes [--only TEXT] [--times 10] [--write]
"""

import argparse
import json
import statistics
import subprocess
import sys

from benchmarks.data import WORK, UnavailableError
from benchmarks.races import GOAL, races
from benchmarks.report import line, publish, seconds

HEADINGS = [
    "Work",
    "knn",
    "Fastest peer",
    "Ratio",
    "Memory, knn / peer",
    "scikit-learn",
    "Agree",
    "Under target",
]

# A small process starts each run, since a child's peak memory counts its parent's.
_TIMER = """
import json, os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([time.perf_counter() - start, megabytes]), file=sys.stderr)
sys.exit(status > 0)
"""


def timed(command):
    """(seconds, peak MB, standard output)."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _TIMER, *command], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return *json.loads(done.stderr.splitlines()[-1]), done.stdout


def median_run(command, patience):
    """The median of up to seven runs, stopping once they have taken `patience` seconds."""
    runs = [timed(command)]
    while len(runs) < 7 and sum(run[0] for run in runs) < patience:
        runs.append(timed(command))
    return statistics.median(run[0] for run in runs), max(run[1] for run in runs), runs[-1][2]


def run_race(name, race, patience):
    ours = median_run(race.ours, patience)
    results, agreement = {}, 1.0
    for peer, command in race.peers.items():
        results[peer] = median_run(command, patience)
        if "copy" not in command:  # Copying a file gives no answer to compare.
            agreement = min(agreement, race.agreement(ours[2], results[peer][2]))
    if not agreement >= race.least_agreement:
        sys.exit(f"{name}: only {agreement:.1%} of the answers agree")
    ratios = {peer: result[0] / ours[0] for peer, result in results.items()}
    fastest = min(ratios, key=ratios.get)
    sklearn = [ratio for peer, ratio in ratios.items() if peer.startswith("sklearn")]
    targets = {peer.split()[0]: race.targets.get(peer.split()[0], GOAL) for peer in ratios}
    short = [
        f"{family} {target:.2g}×"
        for family, target in targets.items()
        if any(ratio < target for peer, ratio in ratios.items() if peer.startswith(family))
    ]
    return [
        name,
        seconds(ours[0]),
        f"{fastest} {seconds(results[fastest][0])}",
        f"{ratios[fastest]:.1f}×",
        f"{ours[1]:,.0f} / {results[fastest][1]:,.0f} MB",
        f"{min(sklearn):.1f}×" if sklearn else "",
        f"{agreement:.1%}",
        ", ".join(short),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", action="append", help="run the races whose section or name holds this"
    )
    parser.add_argument("--times", type=int, default=1, help="multiply the rows")
    parser.add_argument("--patience", type=float, default=2, help="seconds to spend on repeats")
    parser.add_argument("--alone", action="store_true", help="time knn without its peers")
    parser.add_argument("--write", action="store_true", help="write whole sections to the docs")
    options = parser.parse_args()
    if options.write and options.alone:
        parser.error("the docs need the peers")
    WORK.mkdir(exist_ok=True)
    every = []
    for section, entries in races(options.times).items():
        rows = []
        for name, prepare in entries:
            if options.only and not any(text == section or text in name for text in options.only):
                continue
            try:
                race = prepare()
            except UnavailableError as missing:
                print(f"Skipped {name}: set KNN_DATA to a folder with {missing}.")
                continue
            if options.times > 1:  # scikit-learn would take hours, so it races only if it is alone.
                others = {p: c for p, c in race.peers.items() if not p.startswith("sklearn")}
                race.peers = others or race.peers
            if options.alone:
                taken, megabytes, _ = median_run(race.ours, options.patience)
                rows.append([name, seconds(taken), f"{megabytes:,.0f} MB"])
            else:
                rows.append(run_race(name, race, options.patience))
            print(line(rows[-1]), flush=True)
        every += rows
        if options.write and options.times == 1 and len(rows) == len(entries):
            publish(section, HEADINGS, rows)
    if options.write and options.times == 10:
        publish("ten times", HEADINGS, every)


if __name__ == "__main__":
    main()
