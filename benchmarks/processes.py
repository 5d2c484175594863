"""Race whole processes on the same files, check that the answers agree, and write the docs' table.

python -m benchmarks.processes [--only TEXT] [--once] [--write]
"""

import argparse
import json
import statistics
import subprocess
import sys

from benchmarks.data import WORK, UnavailableError
from benchmarks.lineup import GROWING, LINEUP
from benchmarks.races import GOAL
from benchmarks.report import line, publish, published, seconds

HEADINGS = ["Work", "knn", "Fastest peer", "Ratio", "MB", "scikit-learn", "Agree"]
# At ten times the size, a peer that took this many times as long as the fastest is left out.
_HOPELESS = 1.3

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
    """(knn's run, each peer's run, the lowest share of equal answers)."""
    commands = {"knn": race.ours, **race.peers}
    runs, agreement = {}, 1.0
    for tool, command in commands.items():
        runs[tool] = [timed(command)]
        if tool != "knn" and "copy" not in command:  # Copying a file gives no answer to compare.
            agreement = min(agreement, race.agreement(runs["knn"][0][2], runs[tool][0][2]))
    if not agreement >= race.least_agreement:
        sys.exit(f"{name}: only {agreement:.1%} of the answers agree")
    # The tools take turns, so that a slow spell of the machine falls on all of them.
    while due := [tool for tool in commands if wants_another(runs[tool], patience)]:
        for tool in due:
            runs[tool].append(timed(commands[tool]))
    medians = {tool: median_of(own) for tool, own in runs.items()}
    return medians.pop("knn"), medians, agreement


def ratio(ours, theirs, target):
    """In bold if it is under the target. Rounding never lifts it to the target."""
    times = theirs / ours
    digits = 2 if times < target <= round(times, 1) else 1
    text = f"{min(times, target - 0.01) if digits == 2 else times:.{digits}f}×"
    return f"**{text}**" if times < target else text


def against_fastest(race, ours, theirs):
    """The cells for knn's time, the fastest peer, their ratio and their memory."""
    fastest = min(theirs, key=theirs.get)
    taken, megabytes, _ = theirs[fastest]
    goal = GOAL if fastest.startswith("sklearn") else race.targets.get(fastest.split()[0], GOAL)
    memory = f"{ours[1]:,.0f} / {megabytes:,.0f}"
    return [seconds(ours[0]), f"{fastest} {seconds(taken)}", ratio(ours[0], taken, goal), memory]


def measure(entry, patience, once):
    """The entry's row, and one for ten times the size if it has that."""
    race = entry.prepare(1)
    ours, theirs, agreement = run_race(entry.name, race, patience)
    sklearn = ""
    if times := [run[0] for peer, run in theirs.items() if peer.startswith("sklearn")]:
        target = race.targets.get("sklearn", GOAL)
        sklearn = ratio(ours[0], min(times), target) + f" of {target}" * (target != GOAL)
    yield [entry.name, *against_fastest(race, ours, theirs), sklearn, f"{agreement:.1%}"]
    if once or entry.name not in GROWING:
        return
    race, best, name = entry.prepare(10), min(theirs.values())[0], f"{entry.name}, × 10"
    race.peers = {p: c for p, c in race.peers.items() if theirs[p][0] < _HOPELESS * best}
    ours, theirs, agreement = run_race(name, race, patience)
    yield [name, *against_fastest(race, ours, theirs), "", f"{agreement:.1%}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="a section, or part of a race's name")
    parser.add_argument("--once", action="store_true", help="leave out ten times the size")
    parser.add_argument("--patience", type=float, default=1.5, help="seconds to spend on repeats")
    parser.add_argument("--write", action="store_true", help="write each row to the docs")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    rows, order = published("processes"), []
    for section, entries in LINEUP.items():
        title = f"***{section}***"
        rows[title] = [title] + [""] * (len(HEADINGS) - 1)
        order += [title, *(entry.name + size for entry in entries for size in ("", ", × 10"))]
    for section, entries in LINEUP.items():
        for entry in entries:
            if options.only and not any(t == section or t in entry.name for t in options.only):
                continue
            try:
                for row in measure(entry, options.patience, options.once):
                    rows[row[0]] = row
                    print(line(row), flush=True)
            except UnavailableError as missing:
                print(f"Skipped {entry.name}: it needs {missing}. KNN_DATA names real files.")
            if options.write:
                publish("processes", HEADINGS, [rows[name] for name in order if name in rows])


if __name__ == "__main__":
    main()
