"""The installed command, as a process: pipes, signals, terminals and full disks."""

import contextlib
import gzip
import json
import os
import pty
import re
import resource
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from knn_cli import __version__
from tests.conftest import COMMAND, write, write_table

PREDICT = [COMMAND, "predict", "-", "--train", "iris.csv", "-t", "species", "-q"]
HEADER, ROW = b"sepal_length,sepal_width,petal_length,petal_width\n", b"5.1,3.5,1.4,0.2\n"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
# Not a measure of speed: only so that a broken build fails and does not hang.
TIMEOUT = 60

pytestmark = pytest.mark.usefixtures("folder")


def shell(script):
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-c", f"set -o pipefail; {script}"],
        capture_output=True,
        text=True,
        env=os.environ | {"PATH": path},
        timeout=TIMEOUT,
    )


def on_terminal(*arguments, columns=80, **variables):
    ours, theirs = pty.openpty()
    environment = (
        os.environ | {"COLUMNS": str(columns), "TERM": "xterm", "NO_COLOR": ""} | variables
    )
    process = subprocess.Popen([COMMAND, *arguments], stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 65536):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0, shown
    return shown.decode()


def test_version():
    assert shell("knn --version").stdout == f"knn {__version__}\n"


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (
            "from knn_cli.cli.app import run; run(['predict', '--help']); run(['-h'])",
            ["numpy", "pandas"],
        ),
        (
            "from knn_cli.cli.app import run; run('predict iris.csv --train iris.csv -t 5'.split())",
            ["rich", "pydantic", "scipy", "sklearn"],
        ),
        (
            "from knn_cli import *; KNNRegressor(1).fit([[0]], [1]).predict([[0]])",
            ["typer", "rich", "pandas", "sklearn"],
        ),
    ],
)
def test_nothing_is_imported_that_is_not_needed(code, unwanted):
    check = (
        f"{code}\nimport sys; sys.exit([name for name in {unwanted} if name in sys.modules] or 0)"
    )
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_rows_come_out_before_the_input_ends():
    with subprocess.Popen(PREDICT, bufsize=0, **PIPES) as process:
        process.stdin.write(HEADER + ROW * 200)
        assert select.select([process.stdout], [], [], TIMEOUT)[0]
        assert [process.stdout.readline() for _ in range(201)][-1] == ROW[:-1] + b",setosa,1\n"
        assert process.communicate(ROW)[0] == ROW[:-1] + b",setosa,1\n"


def test_pipes_of_every_kind_give_the_same_bytes():
    write("iris.gz", gzip.compress(Path("iris.csv").read_bytes()))
    scripts = [
        "knn predict iris.csv --train iris.csv -t species",
        "knn predict - --train <(cat iris.csv) -t species < iris.gz",
        "cat iris.gz | knn fit - -t species -o - | knn predict iris.csv -m -",
        "echo -n > out; knn predict iris.csv --train iris.csv -t species -o /dev/stdout >> out; cat out",
    ]
    outputs = {shell(script).stdout for script in scripts}
    assert len(outputs) == 1 and outputs.pop().count("\n") == 151


@pytest.mark.parametrize(
    "command", ["predict big.csv --train iris.csv -t species -q", "inspect iris.csv", "--help"]
)
def test_a_closed_pipe_ends_quietly(command):
    write("big.csv", HEADER + ROW * 50_000)
    read, written = os.pipe()
    os.close(read)
    done = subprocess.run([COMMAND, *command.split()], stdout=written, stderr=subprocess.PIPE)
    os.close(written)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("sent", ["SIGINT", "SIGTERM"])
def test_a_signal_between_two_files_comes_too_late(sent):
    program = f"""import os, signal
from knn_cli.__main__ import main
signal.signal(signal.SIGINT, signal.SIG_DFL)
replace = os.replace
os.replace = lambda *paths: (replace(*paths), signal.raise_signal(signal.{sent}))
main()"""
    words = ["split", "iris.csv", "--train", "a.csv", "--test", "b.csv"]
    assert subprocess.run([sys.executable, "-c", program, *words], **PIPES).returncode == 0
    assert Path("a.csv").exists() and Path("b.csv").exists()


@pytest.mark.parametrize(
    ("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_an_interrupted_search_leaves_the_old_output(sent, code):
    write_table("t.csv", np.random.default_rng(0).normal(size=(30_000, 4)), y=np.arange(30_000))
    write("out.csv", "old")
    before = set(os.listdir())
    slow = [COMMAND, *"predict t.csv --train t.csv -t y -k 29000 -o out.csv".split()]  # noqa: SIM905
    with subprocess.Popen(
        slow, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **PIPES
    ) as process:
        time.sleep(1.5)
        process.send_signal(sent)
        assert process.communicate(timeout=TIMEOUT)[1] == b"" and process.returncode == code
    assert Path("out.csv").read_text() == "old"
    assert sent == signal.SIGKILL or set(os.listdir()) == before


def test_a_full_disk_leaves_the_old_output():
    write("out.csv", "old")
    before = set(os.listdir())
    done = subprocess.run(
        [*PREDICT, "-o", "out.csv"],
        input=HEADER + ROW * 9000,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert done.returncode == 1 and done.stderr.startswith(b"Error: Cannot write out.csv")
    assert (Path("out.csv").read_text(), set(os.listdir())) == ("old", before)


def test_a_terminal_gets_a_table_that_fits():
    shown = on_terminal(
        "predict", "titanic.csv", "--train", "titanic.csv", "-t", "survived", "-q", NO_COLOR="1"
    )
    assert "confidence" in shown and "first 20 of 1,309 rows" in shown and "-o FILE" in shown
    assert "\x1b" not in shown and max(map(len, shown.splitlines())) <= 80


def test_match_puts_partners_together_on_a_terminal():
    Path("a").write_text("n,name,city\n1,Bo Ray,Rome\n2,Ann Lee,Oslo\n3,ann lee,Oslo\n")
    joined = on_terminal("match", "a", "a", "--on", "name,city", "-q", columns=120)
    assert re.findall(r"(?:match_)?(?:name|city)", joined) == [
        "name",
        "match_name",
        "city",
        "match_city",
    ]
    grouped = on_terminal("match", "a", "--on", "name", "-q")
    assert re.findall("Lee|lee|Ray", grouped) == ["Lee", "lee", "Ray"]


def test_users_text_stays_text_on_a_terminal():
    write(
        "t.csv",
        "weight[kg],y\n1,[/x]\n2,[/x]\n8,:smile:\x1b[2J\n9,:smile:\x1b[2J\n" + "5,other\n" * 30,
    )
    for command in "inspect t.csv", "evaluate t.csv -k 1", "predict t.csv --train t.csv -k 1":
        shown = on_terminal(*command.split(), "-t", "y", columns=120)
        assert "[/x]" in shown and ":smile:\\x1b[2J" in shown and "\x1b[2J" not in shown
        assert "weight[kg]" in shown or command.startswith("evaluate")


def test_long_work_gets_a_progress_bar_on_a_terminal_only():
    os.mkfifo("slow")
    arguments = "predict slow --train iris.csv -t species -o out.csv"
    feed = "(for n in 1 2 3; do tail -n +2 iris.csv; sleep 0.8; done) > slow"
    with subprocess.Popen(["bash", "-c", feed]):
        assert "Predicting" in on_terminal(*arguments.split())
    assert "Predicting" not in shell(f"{feed} & knn {arguments}").stderr


def test_shell_completion():
    def offered(words):
        script = (
            f"COMP_WORDS='{words}' COMP_CWORD={words.count(' ')} _KNN_COMPLETE=complete_bash knn"
        )
        return shell(script).stdout.split()

    assert offered("knn tu") == ["tune-k"]
    assert offered("knn fit --met") == ["--metric"]
    assert offered("knn fit --metric ma") == ["mahalanobis", "manhattan"]


def test_adds_at_once_all_count():
    rng = np.random.default_rng(0)
    for name, n_rows in ("t.csv", 20_000), ("a.csv", 100), ("b.csv", 7):
        write_table(name, rng.normal(size=(n_rows, 3)), y=rng.normal(size=n_rows))
    shell("knn fit t.csv -t y -o m.knn; ln -s m.knn link.knn")
    before = set(os.listdir())
    shell("knn add m.knn a.csv & knn add link.knn b.csv & knn add m.knn b.csv & wait")
    assert json.loads(shell("knn inspect m.knn --json").stdout)["rows"] == 20_114
    assert set(os.listdir()) == before


@pytest.mark.parametrize("redirect", ["> /dev/full", ">&-"])
def test_a_model_changes_only_if_the_exit_is_0(redirect):
    shell("knn fit iris.csv -t species -o m.knn")
    before = Path("m.knn").read_bytes()
    done = shell(f"knn add m.knn iris.csv {redirect}")
    assert done.returncode == 1 and "Cannot write standard output" in done.stderr
    assert Path("m.knn").read_bytes() == before


def test_a_closed_pipe_costs_no_other_output():
    write("big.csv", HEADER + ROW * 50_000)
    assert shell("knn split big.csv --train - --test b.csv | head -n 1").returncode == 0
    assert Path("b.csv").read_bytes() == HEADER + ROW * 12_500


@pytest.mark.parametrize("command", ["tune-k iris.csv -t species", "evaluate diabetes.csv -t last"])
def test_a_terminal_without_unicode_gets_ascii(command):
    shown = on_terminal(*command.split(), PYTHONIOENCODING="ascii", NO_COLOR="1")
    shown = re.sub(r"\x1b\[\?25[lh]", "", shown)  # A progress bar hides the cursor.
    assert "?" not in shown and "\\" not in shown and "+---" in shown
    assert len({len(line) for line in shown.splitlines() if line.startswith(("+", "|"))}) == 1


def peak_megabytes(command):
    measure = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            measure,
            COMMAND,
            *command.split(),
            "-j",
            "2",
            "--json",
            "-o",
            "out",
        ],
        capture_output=True,
    )
    assert json.loads(Path("out").read_text())["scores"]["accuracy"] >= 0
    return int(done.stdout) / 1024


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is in other units")
def test_memory_follows_the_file():
    rng = np.random.default_rng(0)
    write_table("t.csv", rng.integers(0, 2, (30_000, 3)), y=rng.integers(0, 1500, 30_000))
    assert peak_megabytes("evaluate t.csv -t y --task classify") < 500
    chances, words = 1 / np.arange(1, 50_001), np.char.add("w", np.arange(50_000).astype(str))
    texts = [
        " ".join(row) for row in rng.choice(words, (2000, 2000), p=chances / chances.sum()).tolist()
    ]
    write("t.csv", [("text", "y"), *zip(texts, "ab" * 1000)])
    assert peak_megabytes("evaluate t.csv -t y --text text") < 500


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
@pytest.mark.parametrize("megabytes", [140, 200, 260])
def test_a_sound_file_that_does_not_fit_is_out_of_memory(megabytes):
    write("t.gz", gzip.compress(HEADER + ROW * 8_000_000, 1))
    done = shell(f"ulimit -v {megabytes}000; knn inspect t.gz")
    assert done.returncode == 1 and done.stderr.startswith("Error: Out of memory")
