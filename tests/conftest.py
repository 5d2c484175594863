import csv
import io
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from knn_cli.cli.app import run

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
# The installed command, for whatever needs a process of its own.
COMMAND = str(Path(sys.executable).parent / "knn")

# These need signals, named pipes, terminals or bash, which Windows lacks.
if sys.platform == "win32":
    collect_ignore = [
        "cli/test_process.py",
        "files/test_output.py",
        "test_cluster.py",
        "test_docs.py",
    ]


@dataclass
class Result:
    code: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} in JSON"))

    def rows(self, delimiter=","):
        text = io.StringIO(self.data.decode("utf-8-sig"), newline="")
        return list(csv.DictReader(text, delimiter=delimiter))

    def column(self, name, kind=str, delimiter=","):
        return [kind(row[name]) for row in self.rows(delimiter)]


class Knn:
    """Runs commands in this process, in a folder of their own."""

    def __init__(self, capture):
        self._capture = capture

    def attempt(self, command, *more):
        code = run([*command.split(), *map(str, more)])
        out, err = self._capture.readouterr()
        return Result(code, out, err.decode())

    def __call__(self, command, *more):
        result = self.attempt(command, *more)
        assert result.code == 0, result.err
        return result

    def fails(self, code, command, *more):
        """The message of a command that must fail cleanly: one line, and nothing written."""
        before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
        result = self.attempt(command, *more)
        assert (result.code, result.data) == (code, b""), result.err
        assert result.err.startswith("Error: ") and result.err.count("\n") == 1, result.err
        assert "unexpectedly" not in result.err
        assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before
        return result.err


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder that holds the sample data."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KNN_DEBUG", raising=False)
    for sample in SAMPLES.glob("*.csv"):
        (tmp_path / sample.name).write_bytes(sample.read_bytes())
    return tmp_path


@pytest.fixture
def knn(folder, capsysbinary):
    return Knn(capsysbinary)


@pytest.fixture
def real():
    """The folder of real files, which are not part of the project."""
    if not os.environ.get("KNN_DATA"):
        pytest.skip("KNN_DATA does not name a folder of real files")
    return Path(os.environ["KNN_DATA"])


def write(name, content):
    """Save text, bytes or rows under a name, and give the name."""
    if not isinstance(content, str | bytes):
        content = "".join(",".join(map(str, row)) + "\n" for row in content)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def write_table(name, numbers, **others):
    """Columns x0, x1, ... and then the others."""
    header = [f"x{place}" for place in range(numbers.shape[1])] + list(others)
    return write(
        name, [header, *([*row, *rest] for row, *rest in zip(numbers.tolist(), *others.values()))]
    )
