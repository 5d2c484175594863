"""Time the reading of each format beside pandas, as a whole process and within one.

python -m benchmarks.formats [--only TEXT] [--write]
"""

import argparse
import sys

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.in_process import timed
from benchmarks.processes import median_run
from benchmarks.races import OURS, knn
from benchmarks.report import line, publish, seconds

PANDAS = "import numpy as np, pandas as pd\nn_rows = len({})"
OUR_READER = """
from knn_cli.files.columns import ColumnRequest
from knn_cli.files.formats import open_source
from knn_cli.options import Reading
with open_source(path, Reading()) as source:
    n_rows = len(source.read(dict.fromkeys(source.names.all, ColumnRequest()))[0])
"""
# pandas reads no ARFF, and leaves vectors as one array a row.
THEIR_READERS = {
    **dict.fromkeys(
        ["xlsx", "xls", "ods"], PANDAS.format("pd.read_excel(path, engine='calamine')")
    ),
    "parquet": PANDAS.format("pd.read_parquet(path)"),
    "arrow": PANDAS.format("pd.read_feather(path)"),
    "arff": "from scipy.io import arff\n" + PANDAS.format("pd.DataFrame(arff.loadarff(path)[0])"),
    "vectors.parquet": PANDAS.format("np.stack(pd.read_parquet(path).vector)"),
}
SIZES = {"xlsx": 100_000, "xls": 60_000, "ods": 20_000, "arff": 200_000, "vectors.parquet": 50_000}


def _save_xls(frame, path):
    import xlwt

    sheet = (book := xlwt.Workbook()).add_sheet("rows")
    for row, cells in enumerate([list(frame), *frame.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path)


def _save_arff(frame, path):
    kinds = {
        n: "real" if c.dtype.kind == "f" else f"{{{','.join(c.unique())}}}"
        for n, c in frame.items()
    }
    head = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    path.write_text(f"@relation rows\n{head}@data\n{frame.to_csv(header=False, index=False)}")


def saved(form, n_rows):
    """Six numbers, six categories and a label; or 384 float32 in a list."""
    path = data.WORK / f"rows-{n_rows}-{data.SEED}.{form}"
    if path.exists():
        return str(path)
    frame = pd.read_csv(data.generated(n_rows, 12, "mixed"))
    if form == "vectors.parquet":
        vectors = np.random.default_rng(data.SEED).normal(size=(n_rows, 384)).astype(np.float32)
        frame = frame[["label"]].assign(vector=list(vectors))
    savers = {"xls": _save_xls, "arff": _save_arff, "arrow": pd.DataFrame.to_feather}
    savers |= dict.fromkeys(["xlsx", "ods"], lambda frame, path: frame.to_excel(path, index=False))
    savers.get(form, pd.DataFrame.to_parquet)(frame, path)
    return str(path)


def race(form, n_rows):
    path, alone, whole = saved(form, n_rows), [], []
    for script in OUR_READER, THEIR_READERS[form]:
        exec(script, found := {"path": path})
        assert found["n_rows"] == n_rows
        alone.append(timed(lambda script=script: exec(script, {"path": path}))[0])
        whole.append(median_run([sys.executable, "-c", f"path = {path!r}\n{script}"], 1.5))
    return [
        f"{form}, {n_rows:,} rows",
        *(seconds(run[0]) for run in whole),
        f"{whole[1][0] / whole[0][0]:.1f}×",
        f"{whole[0][1]:,.0f} / {whole[1][1]:,.0f}",
        f"{alone[1] / alone[0]:.1f}×",
    ]


def streaming(n_rows):
    command = knn("predict -t label", saved("parquet", n_rows), "--train", saved("parquet", 1000))
    taken, megabytes, _ = median_run([*command, "-o", f"{OURS}.parquet"], 1)
    return [
        f"predict, Parquet to Parquet, {n_rows:,} rows",
        seconds(taken),
        "",
        "",
        f"{megabytes:,.0f}",
        "",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="part of a format's name")
    parser.add_argument("--write", action="store_true", help="write the table to the docs")
    options, rows = parser.parse_args(), []
    data.WORK.mkdir(exist_ok=True)
    jobs = [(race, form, n) for form in THEIR_READERS for n in (1000, SIZES.get(form, 2_000_000))]
    for measure, *details in [*jobs, (streaming, 500_000), (streaming, 2_000_000)]:
        if options.only in f"{measure.__name__} {details[0]}":
            rows.append(measure(*details))
            print(line(rows[-1]), flush=True)
    if options.write and not options.only:
        publish("formats", ["File", "knn", "pandas", "Ratio", "MB", "Ratio, once imported"], rows)


if __name__ == "__main__":
    main()
