import csv
import errno
import io
import json
import mmap
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import knn_cli
from knn_cli.errors import KnnError
from knn_cli.model import model as models
from knn_cli.model import scan
from knn_cli.model.file.storage import FORMAT_VERSION, read_model, write_model
from knn_cli.options import Search
from knn_cli.search.index import Index
from tests.conftest import write

SAVED = Path(__file__).parent / "saved"


def opened(data):
    return read_model("model", io.BufferedReader(io.BytesIO(bytes(data))), Search())


def model_bytes(model):
    write_model(model, file := io.BytesIO())
    return file.getvalue()


def rewritten(data, change):
    """The model with good checksums, after `change` has had its way with the members."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def redescribed(data, change):
    def on_members(members):
        description = json.loads(np.load(io.BytesIO(members["knn_model.npy"])).tobytes())
        change(description)
        np.save(file := io.BytesIO(), np.frombuffer(json.dumps(description).encode(), "u1"))
        members["knn_model.npy"] = file.getvalue()

    return rewritten(data, on_members)


@pytest.fixture
def small(knn):
    write("t.csv", "x,c,y\n1,p,a\n,q,b\n8,,b\n")
    knn("fit t.csv -t y -k 1 -o m.knn")
    return Path("m.knn").read_bytes()


@pytest.mark.parametrize("path", sorted(SAVED.rglob("*.knn")), ids=lambda path: path.stem)
def test_every_released_format_still_predicts(knn, path):
    expected = csv.DictReader(path.with_suffix(".csv").read_text().splitlines())
    rows = knn("predict --as answer -m", path, path.with_name("queries.csv"), "--keep", "id").rows()
    for row, saved in zip(rows, expected, strict=True):
        assert row == saved or float(row["answer"]) == pytest.approx(
            float(saved["answer"]), rel=1e-9
        )


def test_a_saved_example_of_a_frame_keeps_its_type_of_label():
    model = knn_cli.load_model(SAVED / "v3-frame.knn")
    predicted = model.predict(SAVED / "queries.csv").prediction
    assert predicted.dtype == "int8"
    assert predicted.tolist()[:3] == [1, 1, 0]


def test_the_current_format_has_saved_examples():
    assert list(SAVED.glob(f"v{FORMAT_VERSION}-*.knn"))


@pytest.mark.parametrize(
    "flags",
    [
        "-t survived",
        "-t fare --metric minkowski -p inf --weights distance --scale robust",
        "-t survived --metric mahalanobis --id name --class-weight balanced",
        "-t age --feature-weights learn --learn-map --local-linear --scale rank -k 20 --weights kernel",
        "-t survived --text name -k sqrt",
        "-t pclass --metric jaccard --features survived,sex,embarked",
    ],
)
def test_a_model_predicts_as_its_training_file_does(knn, flags):
    knn(f"fit titanic.csv -o m.knn {flags}")
    assert (
        knn("predict titanic.csv -m m.knn").data
        == knn(f"predict titanic.csv --train titanic.csv {flags}").data
    )
    knn(f"fit titanic.csv -o again.knn {flags} --algorithm brute -j 1")
    saved = Path("m.knn").read_bytes()
    assert saved == Path("again.knn").read_bytes() == model_bytes(opened(saved))


@pytest.mark.parametrize(
    "fitting",
    ["-t survived -k 4", "-t pclass --class-weight balanced --features sex,parch", "-t fare --metric hamming", "-t age --local-linear", "-t sex --features name,fare --metric cosine"],
)  # fmt: skip
@pytest.mark.parametrize(
    "command", ["predict", "predict --explain", "predict --interval 0.8", "neighbors -k 3"]
)
def test_a_few_queries_of_a_large_model_change_no_byte(knn, monkeypatch, fitting, command):
    knn(f"fit titanic.csv -o m.knn {fitting}")
    write("q.csv", "".join(Path("titanic.csv").read_text().splitlines(True)[:1310:40]))
    expected = knn(f"{command} q.csv -m m.knn").data
    monkeypatch.setattr(models, "MIN_SCANNED_ROWS", 1)
    monkeypatch.setattr(scan, "CELLS_PER_STRIP", 1)
    monkeypatch.setattr(scan, "MIN_STRIP_ROWS", 100)
    if "interval" not in command:  # The whole model must then never be searched.
        monkeypatch.setattr(Index, "expect", None)
    assert knn(f"{command} q.csv -m m.knn").data == expected


def test_a_mapped_file_is_checked_too(knn):
    knn("fit titanic.csv -t survived -o m.knn")
    whole = bytearray(Path("m.knn").read_bytes())
    whole[len(whole) // 2] ^= 1
    assert "damaged" in knn.fails(1, "predict titanic.csv -m", write("m.knn", bytes(whole)))


def test_a_model_holds_plain_arrays_and_nothing_that_was_left_out(knn):
    write("t.csv", "x,c,secret,y\n1,p,hunter2,a\n2,q,hunter3,b\n3,unlabelled,hunter4,\n")
    knn("fit t.csv -t y -k 1 --ignore secret -o m.knn")
    assert (
        b"hunter" not in Path("m.knn").read_bytes()
        and b"unlabelled" not in Path("m.knn").read_bytes()
    )
    assert b"secret" not in Path("m.knn").read_bytes()
    with np.load("m.knn", allow_pickle=False) as arrays:
        assert arrays["numbers"].tolist() == [[1, 2]]


def test_no_flipped_bit_or_truncation_changes_a_model(small):
    flips = (small[:n] + bytes([small[n] ^ 1 << n % 8]) + small[n + 1 :] for n in range(len(small)))
    for damaged in [*flips, *(small[:n] for n in range(0, len(small), 7))]:
        try:
            model = opened(damaged)
        except KnnError as error:
            assert "damaged" in str(error) or "not a knn model" in str(error)
        else:
            assert model_bytes(model) == small


def test_three_faults_get_three_messages(knn, small):
    class Trap:
        def __reduce__(self):
            return Path("ran").touch, ()

    command = "predict t.csv -m"
    assert "not a knn model" in knn.fails(1, command, write("p.knn", pickle.dumps(Trap())))
    np.savez("other.npz", a=[1])
    assert "not a knn model" in knn.fails(1, command, "other.npz")
    assert "damaged" in knn.fails(1, command, write("cut.knn", small[:-9]))
    newer = redescribed(small, lambda description: description.update(version=FORMAT_VERSION + 1))
    assert "newer knn" in knn.fails(1, command, write("new.knn", newer))


def test_a_map_too_large_to_use_is_refused():
    def enlarge(members):
        np.save(file := io.BytesIO(), np.load(io.BytesIO(members["mixing.npy"])) * 1e300)
        members["mixing.npy"] = file.getvalue()

    with pytest.raises(KnnError, match="the map"):
        opened(rewritten((SAVED / "v1-mahalanobis.knn").read_bytes(), enlarge))


def test_an_array_that_claims_to_be_huge_is_refused(small):
    def inflate(members):
        members["numbers.npy"] = members["numbers.npy"].replace(
            b"(1, 3), }" + b" " * 12, b"(1, 3000000000000), }"
        )

    with pytest.raises(KnnError, match="size is not as declared"):
        opened(rewritten(small, inflate))


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d["settings"].update(k=9),
        lambda d: d["settings"].update(metric="os"),
        lambda d: d["settings"].update(target="gone"),
        lambda d: d["settings"].update(task="regress"),
        lambda d: d["features"][0].update(spread="wide"),
        lambda d: d["features"][0].update(length=10**9),
        lambda d: d["features"][1].update(values=["other"]),
        lambda d: d["features"][0].update(encoding=["number"]),
        lambda d: d["features"][0].update(weight=-1.0),
        lambda d: d["features"][1].update(encoding="words"),
        lambda d: d.update(k_rule="often"),
        lambda d: d.update(rows=2),
        lambda d: d.update(features=[]),
        lambda d: d["origin"].update(positions={}),
    ],
)
def test_a_description_that_does_not_fit_is_refused(small, change):
    with pytest.raises(KnnError, match="damaged"):
        opened(redescribed(small, change))


def test_a_key_that_a_file_lacks_takes_its_default(small):
    def forget(description):
        del description["never_negative"], description["settings"]["has_group_keys"]

    assert model_bytes(opened(redescribed(small, forget))) == small


def test_a_disk_that_cannot_be_mapped(knn, small, monkeypatch):
    expected = knn("predict t.csv -m m.knn").data

    class Unmappable(mmap.mmap):
        def __new__(cls, *_, **__):
            raise OSError(errno.ENODEV, "No such device")

    monkeypatch.setattr(mmap, "mmap", Unmappable)
    assert knn("predict t.csv -m m.knn").data == expected
