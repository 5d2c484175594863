"""Flags, configs and the messages for wrong ones."""

import pytest

from knn_cli.commands.catalog import COMMANDS, command_named
from tests.conftest import ROOT, write

FIT = "fit iris.csv -o m.knn --json"


@pytest.mark.parametrize(
    ("code", "command", "message"),
    [
        (1, "fit nowhere.csv -t y -o m", "nowhere.csv: No such file"),
        (1, "fit . -t y -o m", "is a folder"),
        (1, f"{FIT} -t speceis", "Did you mean 'species'"),
        (1, f"{FIT} -t species --features 9", "no column '9'"),
        (1, "predict titanic.csv --train iris.csv -t species", "lacks the columns 'sepal_length'"),
        (1, "predict iris.csv -m iris.csv", "not a knn model"),
        (2, FIT, "'sepal_length', 'sepal_width'"),
        (2, "fit iris.csv -t species", "--output is missing"),
        (2, "fit -t species -o m", "DATA is missing"),
        (2, "fitt", "fit"),
        (2, "predict iris.csv --train a --train b -t y", "--train is given 2 times"),
        (2, f"{FIT} -t species -k 3 --k 5", "-k is given 2 times"),
        (2, f"{FIT} -t species --header --no-header", "--header is given 2 times"),
        (2, f"{FIT} -t species --feature-weights 1=2,sepal_length=3", "two weights"),
        (2, f"{FIT} --targte x", "--target"),
        *(
            (2, f"{FIT} -t species -k {k}", "-k must be")
            for k in ("0", "-3", "2.5", "many", "9" * 30)
        ),
        (2, f"{FIT} -t species --metric euclidian", "Did you mean 'euclidean'"),
        (2, f"{FIT} -t species --metric minkowski -p 0.5", "-p must be"),
        (2, f"{FIT} -t species --metric cosine -p 3", "-p can have no effect"),
        (2, f"{FIT} -t species -p 3", "-p can have no effect"),
        (2, f"{FIT} -t species --metric gower --scale none", "--scale can have no effect"),
        (2, f"{FIT} -t species --metric manhattan --learn-map", "--learn-map can have no effect"),
        (2, f"{FIT} -t 1 --class-weight balanced", "the target is a number"),
        (2, f"{FIT} -t species --features species", "cannot be a feature"),
        (2, f"{FIT} -t species --feature-weights 1=-2", "--feature-weights must be"),
        (2, f"{FIT} -t species --encoding rot13", "--encoding must be"),
        (2, f"{FIT} -t species -d ab", "--delimiter must be"),
        (2, "predict iris.csv", "--model"),
        (2, "predict -m m", "--row"),
        (2, "predict iris.csv -m m --train iris.csv", "not both"),
        (2, "predict iris.csv -m m --scale none", "--scale can have no effect"),
        (2, "predict iris.csv -m m --row a=1", "--row can have no effect"),
        (2, "predict iris.csv -m m --explain --proba", "--proba can have no effect"),
        (2, "predict iris.csv -m m --interval 90", "--interval must be"),
        (2, "predict - --train - -t y", "only once"),
        (2, "predict iris.csv --train iris.csv -t 1 --proba", "--proba is for classes"),
        (2, "evaluate iris.csv -m m --folds 3", "--folds can have no effect"),
        (2, "evaluate iris.csv -t species --plot p.xyz", "must end in"),
        (2, "tune-k iris.csv -t species --k-min 9 --k-max 3", "--k-min"),
        (2, "tune-k iris.csv -t species --score rmse", "does not fit the target"),
        (
            2,
            "tune-k iris.csv -t species --metric gower,hamming --scale robust",
            "--scale can have no effect",
        ),
        (
            2,
            "tune-k iris.csv -t species --folds 3 --validation iris.csv",
            "--folds can have no effect",
        ),
        (2, "outliers iris.csv -k auto", "needs a target"),
        (2, "inspect iris.csv --x 1 --y 2", "needs --plot"),
    ],
)
def test_one_clear_message(knn, code, command, message):
    assert message in knn.fails(code, command)


@pytest.mark.parametrize("name", COMMANDS)
def test_help(knn, name):
    assert "Examples:" in knn(f"{name} -h").out and name in knn("--help").out
    assert all(example.startswith(f"knn {name} ") for example in command_named(name).examples)


def test_flag_beats_config_beats_default(knn):
    write(
        "c.yaml",
        "target: species\nk: 11\nignore: [sepal_width, 1]\nmetric: minkowski\np: 3\nk_max: 9\nproba: yes\n",
    )
    report = knn(FIT, "-c", "c.yaml").json
    assert (report["k"], report["p"], report["weights"], len(report["features"])) == (
        11,
        3,
        "uniform",
        2,
    )
    report = knn(
        FIT, "-c", "c.yaml", "-k", 3, "--metric", "cosine", "--ignore", "2", "--ignore", "3,4"
    ).json
    assert (report["k"], report["p"], report["features"]) == (3, None, ["sepal_length"])
    assert len(knn("tune-k iris.csv -c c.yaml --json").json["results"]) == 5


def test_a_models_own_settings_stand(knn):
    knn(FIT, "-t", "species", "-k", 3)
    write("c.yaml", "target: other\nk: 99\nfolds: 3\nscale: none\n")
    assert knn("evaluate iris.csv -m m.knn -c c.yaml --json --algorithm kd_tree").json["k"] == 3


@pytest.mark.parametrize("name", ["no", "010", "a, b", "null", "é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_config_value_is_text(knn, name, encoding):
    write("t.csv", f'x,"{name}"\n1,a\n2,b\n3,a\n')
    write("c.yaml", f"target: {name if name != 'null' else repr(name)}\nk: 1".encode(encoding))
    knn("tune-k t.csv -c c.yaml --save-config saved.yaml")
    assert knn("fit t.csv -c saved.yaml -o m --json").json["target"] == name


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("k: 3\nmetrik: cosine", "line 2: no command has the key 'metrik'. Did you mean 'metric'"),
        ("k: 3\nk: 5", "line 2: the key 'k' is given twice"),
        ("k: zero", "line 1: k must be"),
        ("k: [1, 2]", "one value"),
        ("quiet: maybe", "true or false"),
        ("model:\n  k: 3", "line 2: a config is flat"),
        ("- k", "key: value"),
        ("k: [1", "not valid YAML"),
        ("ignore: &a [x]\nfeatures: *a", "aliases"),
        ("k: 1\n---\nk: 2", "line 2: this is not valid YAML (expected a single document"),
        ("k: " + "[" * 100_000, "c.yaml, line 1"),
        ("#" * (1 << 20) + "\n", "1 MB"),
        (b"\x80\x81\x00\x01", "c.yaml"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_config(knn, config, message):
    assert message in knn.fails(1, FIT, "-t", "species", "-c", write("c.yaml", config))


@pytest.mark.parametrize("name", ["iris", "titanic", "penguins", "diabetes"])
def test_the_sample_configs_beat_the_baseline(knn, name):
    report = knn(f"evaluate {name}.csv --json -c", ROOT / "configs" / f"{name}.yaml").json
    score = "r2" if report["task"] == "regress" else "accuracy"
    assert report["scores"][score] > report["baseline"][score] + 0.15


def test_quiet_drops_notes(knn):
    assert knn("evaluate titanic.csv -t survived").err
    assert not knn("evaluate titanic.csv -t survived -q").err
    write("t.csv", [("x", "y"), *((n / 2, "ab"[n % 2]) for n in range(40))])
    quiet = knn("evaluate t.csv -t y -k 1 -q")
    assert not quiet.err and "does not beat its baseline" in quiet.out


def test_a_traceback_only_when_asked(knn, monkeypatch):
    monkeypatch.setenv("KNN_DEBUG", "1")
    assert "Traceback" in knn.attempt("fit nowhere.csv -t y -o m").err


@pytest.mark.parametrize(
    ("config", "typed"),
    [
        ("kriging: true\nlog-target: true", "--weights distance"),
        ("kriging: true", "--scale rank"),
        ("kriging: true", "--metric manhattan"),
        ("thorough: true", "--weights distance"),
        ("text: island", "--features sex,year"),
    ],
)
@pytest.mark.parametrize("command", ["evaluate", "tune-k"])
def test_a_typed_flag_beats_a_kind_of_model_in_a_config(knn, command, config, typed):
    command += f" penguins.csv -t body_mass_g --json {typed}"
    assert knn(command, "-c", write("c.yaml", config)).json == knn(command).json
