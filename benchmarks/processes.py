"""Race whole processes on the same files, check that the answers agree, and write the docs' table.

python -m benchmarks.processes [--only TEXT] [--write]
"""

import argparse
import json
import statistics
import subprocess
import sys

from benchmarks.data import WORK, UnavailableError
from benchmarks.lineup import LINEUP
from benchmarks.races import GOAL
from benchmarks.report import line, publish, published, seconds

HEADINGS = ["Job", "knn", "Fastest peer", "Times as fast", "Against scikit-learn", "Peak MB"]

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


def wants_another(runs, patience):
    """Up to seven runs, and at least three unless they are long."""
    return len(runs) < 7 and sum(run[0] for run in runs) < patience * (4 if len(runs) < 3 else 1)


def median_of(runs):
    return statistics.median_low(run[0] for run in runs), max(run[1] for run in runs), runs[-1][2]


def median_run(command, patience):
    runs = [timed(command)]
    while wants_another(runs, patience):
        runs.append(timed(command))
    return median_of(runs)


def run_race(name, race, patience):
    """(knn's run, each peer's run). It stops if their answers differ."""
    commands = {"knn": race.ours, **race.peers}
    runs, agreement = {}, 1.0
    for tool, command in commands.items():
        runs[tool] = [timed(command)]
        if tool != "knn":
            agreement = min(agreement, race.agreement(runs["knn"][0][2], runs[tool][0][2]))
    if not agreement >= race.least_agreement:
        sys.exit(f"{name}: only {agreement:.1%} of the answers agree")
    # The tools take turns, so that a slow spell of the machine falls on all of them.
    while due := [tool for tool in commands if wants_another(runs[tool], patience)]:
        for tool in due:
            runs[tool].append(timed(commands[tool]))
    medians = {tool: median_of(own) for tool, own in runs.items()}
    return medians.pop("knn"), medians


def ratio(ours, theirs, target):
    """In bold if it is under the target. Rounding never lifts it to the target."""
    times = theirs / ours
    digits = 2 if times < target <= round(times, 1) else 1
    text = f"{min(times, target - 0.01) if digits == 2 else times:.{digits}f}×"
    return f"**{text}**" if times < target else text


def measure(name, race, patience):
    """The race's row in the table."""
    ours, theirs = run_race(name, race, patience)
    fastest, against_sklearn = min(theirs, key=theirs.get), ""
    if times := [run[0] for peer, run in theirs.items() if peer.startswith("sklearn")]:
        against_sklearn = ratio(ours[0], min(times), race.goals.get("sklearn", GOAL))
    return [
        name,
        seconds(ours[0]),
        f"{fastest.split()[0].replace('sklearn', 'scikit-learn')} {seconds(theirs[fastest][0])}",
        ratio(ours[0], theirs[fastest][0], race.goals.get("fastest", GOAL)),
        against_sklearn,
        f"{ours[1]:,.0f} / {theirs[fastest][1]:,.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="part of a race's name")
    parser.add_argument("--patience", type=float, default=3, help="seconds to spend on repeats")
    parser.add_argument("--write", action="store_true", help="write each row to the docs")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    for name, prepare in LINEUP.items():
        if options.only and not any(text in name for text in options.only):
            continue
        try:
            print(line(row := measure(name, prepare(), options.patience)), flush=True)
        except UnavailableError as missing:
            print(f"Skipped {name}: it needs {missing}. KNN_DATA names the real files.")
            continue
        if options.write:
            rows = published("processes") | {name: row}
            publish("processes", HEADINGS, [rows[name] for name in LINEUP if name in rows])


if __name__ == "__main__":
    main()
