"""The docs' examples run, and print what the docs show."""

import doctest
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import COMMAND, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(sh|console|python|pycon|make)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def shell(script):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        env=inherited | {"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}"
    return done.stdout


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if BLOCK.search(p.read_text())],
    ids=lambda p: str(p.relative_to(ROOT)),
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in "sample_data", "configs":
        shutil.copytree(ROOT / folder, folder)
    names = {}  # The blocks of a page share their Python variables.
    for kind, block in BLOCK.findall(page.read_text()):
        if kind == "make":
            Path("Makefile").write_text(block)
        elif kind == "python":
            subprocess.run([sys.executable, "-c", block], check=True)
        elif kind == "pycon":
            examples = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert not doctest.DocTestRunner().run(examples, clear_globs=False).failed
            names = examples.globs
        elif kind == "sh":
            shell(block)
        else:
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
                assert shell(command) == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_command_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/command_reference.py"))["reference"]
    assert (ROOT / "docs/reference/commands.md").read_text() == reference(), "run `make docs`"
