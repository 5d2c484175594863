from tests.conftest import write


def test_data(knn):
    report = knn("inspect titanic.csv -t survived --json").json
    columns = {
        c["name"]: (c["kind"], c["missing"], c["distinct"], c["used"]) for c in report["columns"]
    }
    assert (report["rows"], report["classes"]) == (1309, {"0": 809, "1": 500})
    assert columns["age"] == ("number", 263, 98, True)
    assert columns["embarked"] == ("category", 2, 3, True)
    assert columns["name"] == ("text", 0, 1307, False)
    used = [name for name, (*_, is_used) in columns.items() if is_used]
    assert used == knn("fit titanic.csv -t survived -o m --json").json["features"]


def test_a_file_with_nothing_usable_is_still_shown(knn):
    result = knn("inspect --json", write("t.csv", "id;day;none\n1;2024-01-02;\n2;2024-01-03;\n"))
    assert [column["kind"] for column in result.json["columns"]] == ["id", "date", "empty"]
    assert result.json["read_as"]["delimiter"] == ";" and "no usable feature" in result.err


def test_a_bad_cell_is_shown_and_then_fails(knn):
    result = knn.attempt("inspect", write("t.csv", "a,b\n1,2\n2,3\n3,oops\n4,5\n"))
    assert (
        result.code == 1 and "unreadable cell" in result.out and "line 4, column 'b'" in result.err
    )


def test_a_model(knn):
    knn("fit penguins.csv -t species -k 7 --feature-weights year=0.25 -o m")
    shown = knn("inspect m").out
    assert all(text in shown for text in ("k = 7", "0.250", "Biscoe", "2007 to 2009"))
    assert "--scale" in knn.fails(2, "inspect m --scale none")
