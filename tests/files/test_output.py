"""What passes through stays as typed, and users' text stays text."""

import errno
import io
import os
import stat
import sys
import threading
from pathlib import Path

import pytest

from knn_cli.cli.app import run
from knn_cli.files.formats import sink_for
from knn_cli.files.write.output import Output
from tests.conftest import write

TRAIN = "x,y\n1,a\n2,a\n8,b\n9,b\n"
FORMULAS = ["=SUM(A1)", "=1+1", "+cmd|x", "-f(x)", "@SUM(1)", "=$A$1+SUM(B1:B9)", "=.5+SUM(A1)"]
FORMULAS += ["+A1+1", "-A1*2", "@A1:B2", "-1+2", "-1|=A1", "+44 20|cmd"]
PREDICT = "predict query.csv --train train.csv -t y -k 1"


@pytest.fixture(autouse=True)
def files(folder):
    write("train.csv", TRAIN)
    write("query.csv", "x\n1\n")


def test_cells_pass_through_as_typed(knn):
    rows = ["zip,x,note,id", "01234,1.50,NA,1234567890123456789", ' 007 ,9e0,"a, ""b""\r\nc",=1+1']
    write("query.csv", "\r\n".join(rows))
    added = [",prediction,confidence\n", ",a,1\n", ",b,1\n"]
    assert knn(PREDICT).out == "".join(row + more for row, more in zip(rows, added))
    kept = knn(PREDICT, "--keep", "id,note,zip,x").rows()
    assert list(kept[0].values())[:4] == ["1234567890123456789", "NA", "01234", "1.50"]
    assert kept[1]["note"] == 'a, "b"\r\nc'


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("x;z\n5,0;p\n", "x;z;prediction;confidence\n5,0;p;a;0,5\n"),
        ('x,z\n"5,0",p\n', 'x,z,prediction,confidence\n"5,0",p,a,"0,5"\n'),
        ("x\tz\n5\tp\n", "x\tz\tprediction\tconfidence\n5\tp\ta\t0.5\n"),
        ("x   z\n 5  p\nNA q\n", 'x z prediction confidence\n5 p a 0.5\nNA q "" ""\n'),
        ("x,z,\n5,p,\n", "x,z,prediction,confidence\n5,p,a,0.5\n"),
        ("x,z\nr1,5,p\nr2,5,q\n", '"",x,z,prediction,confidence\nr1,5,p,a,0.5\nr2,5,q,a,0.5\n'),
        ("5\n", "1,prediction,confidence\n5,a,0.5\n"),
        ("x\n", "x,prediction,confidence\n"),
        ("x,z\n5,é\n".encode("cp1252"), "\ufeffx,z,prediction,confidence\n5,é,a,0.5\n"),
        ("x\n5\n".encode("utf-8-sig"), "\ufeffx,prediction,confidence\n5,a,0.5\n"),
    ],
)
def test_output_is_in_the_style_of_the_input(knn, query, expected):
    write("query.csv", query)
    assert knn(PREDICT).out == expected


def test_an_added_column_never_repeats_a_name(knn):
    write("query.csv", "x,prediction\n1,old\n")
    assert "--as" in knn.fails(1, PREDICT)
    assert "--keep" in knn.fails(1, PREDICT, "--as", "x")
    assert knn(PREDICT, "--as", "new").out == "x,prediction,new\n1,old,a\n"


@pytest.mark.parametrize(
    ("label", "written"),
    [(label, "'" + label) for label in FORMULAS]
    + [
        (label, label)
        for label in [
            "-1",
            "+",
            "<=50K",
            "=",
            "@",
            "01",
            "-.5",
            "+5%",
            "-$3",
            "-1e5",
            "+ve",
            "-ve",
            "@jon",
            "+44 20 7946 0958",
            "+1 (555) 010-1234",
        ]
    ],
)
def test_formulas_from_another_file_are_defused(knn, label, written):
    write("train.csv", f"x,y\n1,{label}\n9,other\n9,more\n")
    result = knn(PREDICT, "--task", "classify")
    assert result.column("prediction") == [written]
    assert ("apostrophe" in result.err) == (label != written)
    neighbors = knn("neighbors query.csv --train train.csv --features x -k 1 --show y")
    assert neighbors.column("y") == [written]


def test_a_replaced_file_keeps_its_mode_and_its_link(knn):
    Path(write("real.csv", "old")).chmod(0o640)
    os.symlink("real.csv", "link.csv")
    knn(PREDICT, "-o", "link.csv")
    assert Path("link.csv").is_symlink()
    assert Path("real.csv").read_text() == knn(PREDICT).out
    assert stat.S_IMODE(os.stat("real.csv").st_mode) == 0o640


def test_named_pipes_are_read_and_written_through(knn):
    os.mkfifo("in"), os.mkfifo("out")
    received = []
    ends = [
        threading.Thread(target=lambda: Path("in").write_text("x\n1\n")),
        threading.Thread(target=lambda: received.append(Path("out").read_text())),
    ]
    for end in ends:
        end.start()
    knn(PREDICT.replace("query.csv", "in"), "-o", "out")
    for end in ends:
        end.join()
    assert received == [knn(PREDICT).out]
    assert Path("out").is_fifo()


@pytest.mark.parametrize(
    "output", ["query.csv", "./train.csv", "link.csv", "hard.csv", "config.yaml"]
)
def test_an_output_never_replaces_an_input(knn, output):
    os.symlink("train.csv", "link.csv"), os.link("query.csv", "hard.csv")
    assert "inputs" in knn.fails(2, PREDICT, "-c", write("config.yaml", "k: 1"), "-o", output)


@pytest.mark.parametrize("output", ["no/such/folder.csv", ".", "new/", "/dev/full"])
def test_an_unwritable_output(knn, output):
    assert "Cannot write" in knn.fails(1, PREDICT, "-o", output)


def test_two_outputs_appear_together_or_not_at_all(knn):
    write("a.csv", "old")
    assert "Cannot write" in knn.fails(1, "split iris.csv --train a.csv --test /dev/full")
    assert "two outputs" in knn.fails(2, "split iris.csv --train a.csv --test ./a.csv")


def test_a_row_of_totals_gets_no_prediction(knn):
    write("query.csv", "name,x\na,4\nb,2\nTotal,6\n")
    assert "line 4" in knn.fails(1, PREDICT)


def test_a_late_bad_row_leaves_the_old_output(knn):
    write("query.csv", "x\n" + "1.25\n" * 1_200_000 + "oops\n")
    write("out.csv", "old")
    assert "line 1200002, column 'x': 'oops'" in knn.fails(1, PREDICT, "-o", "out.csv")


def test_ids_and_added_names_are_defused_too(knn):
    write("t.csv", "id,=x\n=A1,1\n-2,\nc,3\n")
    assert knn("neighbors --train t.csv -k 1").column("query") == ["'=A1", "c"]
    assert knn("impute t.csv -k 1 --indicator").out.startswith("id,=x,'=x_imputed\n")


def test_a_set_of_numbered_labels_is_no_formula():
    sink = sink_for(Output("-"))
    assert [sink.escape_formula(text) for text in ("-1|1", "\t=A1")] == ["-1|1", "'\t=A1"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file to any group")
def test_a_replaced_file_keeps_its_group_and_owner(knn):
    os.chown(write("out.csv", "old"), 4321, 1234), os.chmod("out.csv", 0o640)
    knn(PREDICT, "-o", "out.csv")
    status = os.stat("out.csv")
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (4321, 1234, 0o640)


def test_a_group_that_cannot_be_kept_opens_the_file_to_no_other(knn, monkeypatch):
    def refuse(*_):
        raise PermissionError

    os.chmod(write("out.csv", "old"), 0o664)
    monkeypatch.setattr(os, "chown", refuse)
    knn(PREDICT, "-o", "out.csv")
    assert stat.S_IMODE(os.stat("out.csv").st_mode) == 0o644


def test_a_failed_draft_is_closed_before_it_is_removed(monkeypatch):
    output, unlink, was_closed = Output("out.csv"), os.unlink, []
    output.open()
    monkeypatch.setattr(os, "unlink", lambda p: was_closed.append(output._file.closed) or unlink(p))
    output.discard()
    assert was_closed == [True]


@pytest.mark.parametrize("command", ["predict iris.csv --train iris.csv -t species", "inspect iris.csv", "predict --help"])  # fmt: skip
def test_a_closed_pipe_as_windows_reports_it(folder, monkeypatch, command):
    class Closed(io.RawIOBase):
        def writable(self):
            return True

        def write(self, data):
            if len(data):
                raise OSError(errno.EINVAL, "Invalid argument")
            return 0

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Closed(), write_through=True))
    assert run(command.split()) == 0
