"""Recognising formats that knn does not read by their first bytes, so none is taken for CSV."""

import re

from knn_cli.errors import KnnError

_EXPORT = "Export it as CSV or Parquet"
_UNPACK = "Unpack it first"
_PIPE = "Unpack it, or pipe it in with `{} FILE | knn COMMAND -`"
_PANDAS = "Convert it with `pandas.read_json({}).to_csv(NEW, index=False)`"
_JSON_KEY = rb'\{\s*"[^"\n]*"\s*:'

# Each pattern for a file's first bytes maps to the format's description and advice for the user.
_FOREIGN = {
    rb"\x28\xb5\x2f\xfd": ("compressed with zstd", _PIPE.format("zstd -dc")),
    rb"(?s:.{257})ustar[\0 ]": ("a tar archive", _PIPE.format("tar -xOf")),
    rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|\x04\x22\x4d\x18": ("a 7z, RAR or LZ4 archive", _UNPACK),
    rb"\s*" + _JSON_KEY: ("JSON lines", _PANDAS.format("FILE, lines=True")),
    rb"\s*\[\s*" + _JSON_KEY: ("JSON", _PANDAS.format("FILE")),
    rb"(?i:\s*<(?:!doctype html|html|table|\?xml)[\s>])": ("HTML or XML", _EXPORT),
    rb"SQLite format 3\0": ("an SQLite database", _EXPORT),
    rb"\$FL[23]@|<stata_dta>|\0{12}\xc2\xea\x81\x60": ("a file of SPSS, Stata or SAS", _EXPORT),
    rb"RD[AX]\d\n|X\n\0\0\0": ("an R data file", _EXPORT),
    rb"\x93NUMPY|\x89HDF\r\n|\x80[\x04\x05]\x95": ("a NumPy, HDF5 or pickle file", _EXPORT),
}


def refuse_foreign(name: str, start: bytes) -> None:
    start = start[:1024].removeprefix(b"\xef\xbb\xbf")
    for signature, (what, remedy) in _FOREIGN.items():
        if re.match(signature, start):
            raise KnnError(f"{name} is {what}, which knn does not read. {remedy}.")
