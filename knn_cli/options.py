"""The options that commands share, as they were typed. Each default stands here, once."""

import codecs
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from knn_cli.flags import flag, non_negative, number, whole

# A metric is a module in search/metrics. Listing them imports nothing, so `--help` stays quick.
METRICS = tuple(
    module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "search/metrics")])
)
ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")
WEIGHTS = ("uniform", "distance", "kernel")
SCALES = ("standard", "minmax", "robust", "rank", "none")
CLASS_SCORES = ("accuracy", "balanced_accuracy", "macro_f1", "roc_auc")
NUMBER_SCORES = ("rmse", "mae", "r2")

SEARCHED_BY_THOROUGH = "--thorough searches that itself"
SEARCHED = (
    "k", "metric", "p", "weights", "scale", "feature_weights", "learn_map", "local_linear",
    "kriging", "log_target",
)  # fmt: skip

DEFAULT_K, KRIGING_K = 5, 100
DEFAULT_FOLDS = 5

_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_NAMED_DELIMITERS |= {"comma": ",", "semicolon": ";", "pipe": "|"}


def _delimiter(text: str) -> str:
    delimiter = _NAMED_DELIMITERS.get(text.lower(), text)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise ValueError("one ASCII character other than a quote, or tab or space")
    return delimiter


def _decimal(text: str) -> str:
    if text not in (".", ","):
        raise ValueError("'.' or ','")
    return text


def _encoding(text: str) -> str:
    try:
        "".encode(text)
        return codecs.lookup(text).name
    except LookupError, ValueError:
        raise ValueError("a text encoding, such as utf-8, cp1250 or shift_jis") from None


def _address(text: str) -> str:
    if not text.strip():  # As from an unset variable. Dask would start a cluster of its own.
        raise ValueError("a scheduler's address, such as tcp://host:8786")
    return text


def _k(text: str) -> int | str:
    try:
        return text if text in ("sqrt", "auto") else whole(1)(text)
    except ValueError as error:
        raise ValueError(f"{error}, or sqrt or auto") from None


def _cutoff(text: str) -> str:
    label, _, share = text.rpartition("=")
    wanted = "LABEL=P with a share above 0 and at most 1, such as yes=0.2"
    number(wanted, lambda p: 0 < p <= 1)(share if label.strip() else "")
    return text


def _feature_weight(text: str) -> str:
    if text != "learn":
        name, _, weight = text.rpartition("=")
        try:
            non_negative(weight if name else "")
        except ValueError:
            raise ValueError("learn, or COLUMN=WEIGHT pairs with weights of 0 or more") from None
    return text


@dataclass(frozen=True)
class Reading:
    """How to read a file. Whatever is not given is worked out from the file."""

    panel: ClassVar[str] = "Reading (worked out from the file unless given)"

    sheet: str | None = flag(
        None, "A workbook's sheet, by name or from 1.", "NAME", shown_default="the first"
    )
    delimiter: str | None = flag(
        None, "What separates cells: a character, tab or space.", "CHAR", _delimiter, short="-d"
    )
    decimal: str | None = flag(None, "The decimal mark: '.' or ','.", "MARK", _decimal)
    encoding: str | None = flag(None, "The text encoding, such as cp1250.", "NAME", _encoding)
    header: bool | None = flag(None, "Whether the first row names the columns.", negatable=True)
    names: tuple[str, ...] = flag((), "Names for the columns, in order.", "A,B", many="commas")
    skip_rows: int | None = flag(None, "Lines to skip above the table.", "N", whole(0))
    skip_footer: bool = flag(False, "Skip any notes below the table.")
    all_rows: bool = flag(
        False, "Read every row as data, even one that looks like a total, a remark or a header."
    )
    na: tuple[str, ...] = flag((), "Another cell that means missing.", "TOKEN", many="repeated")
    numeric: tuple[str, ...] = flag(
        (),
        "Read these columns as numbers, and any odd cell in them as a gap.",
        "A,B",
        many="commas",
    )
    no_default_na: bool = flag(False, "Do not read NA, N/A, NaN, null, ? and #N/A as missing.")


@dataclass(frozen=True)
class Columns:
    """What each column is for."""

    panel: ClassVar[str] = "Columns (by name, by position from 1, or first or last)"

    target: str | None = flag(None, "The column to predict.", "COL", short="-t")
    features: tuple[str, ...] = flag(
        (),
        "Use exactly these columns. A date D also has D.hour, D.weekday, D.month and D.dayofyear.",
        "A,B",
        many="commas",
    )
    ignore: tuple[str, ...] = flag(
        (),
        "Leave these columns out. Any list takes patterns and ranges: 'e*', e0:e9.",
        "A,B",
        many="commas",
    )
    id: str | None = flag(None, "The column that names each row; never a feature.", "COL")
    categorical: tuple[str, ...] = flag(
        (), "Treat these columns as categories, even if they hold numbers.", "A,B", many="commas"
    )
    text: tuple[str, ...] = flag(
        (), "Compare rows by the words in these columns alone.", "A,B", many="commas"
    )
    task: str | None = flag(
        None,
        "Predict a class or a number.",
        choices=("classify", "regress"),
        shown_default="from the target",
    )
    lat: str | None = flag(None, "The latitude column, for haversine.", "COL")
    lon: str | None = flag(None, "The longitude column, for haversine.", "COL")
    case_sensitive: bool = flag(False, "Keep values such as Male and male apart.")


@dataclass(frozen=True)
class Options(Columns):
    """The options that decide a model's answers. `dataset/` turns them into a schema and a spec."""

    panel: ClassVar[str] = "Model"

    thorough: bool = flag(False, "Find the best model, from every column, on held-out rows.")
    k: int | str | None = flag(
        None,
        "How many neighbours: a number, sqrt or auto.",
        "N",
        _k,
        shown_default=f"{DEFAULT_K}; {KRIGING_K} with --kriging",
    )
    metric: str | None = flag(
        None, "How distance is measured.", choices=METRICS, shown_default="euclidean"
    )
    p: float | None = flag(
        None,
        "The power of minkowski: 1 or more, or inf.",
        "P",
        number("a number, 1 or more, or inf", lambda p: p >= 1),
        shown_default="2",
    )
    weights: str = flag("uniform", "How much more a nearer neighbour counts.", choices=WEIGHTS)
    scale: str | None = flag(
        None,
        "How numbers are brought to one scale.",
        choices=SCALES,
        shown_default="standard; none for cosine",
    )
    class_weight: str = flag(
        "none", "With balanced, rare classes count for more.", choices=("none", "balanced")
    )
    cutoff: str | None = flag(
        None, "Predict this label when its share of the vote is at least P.", "LABEL=P", _cutoff
    )
    feature_weights: tuple[str, ...] = flag(
        (),
        "How much each column counts: learn, or pairs such as age=2,fare=0.5.",
        "WEIGHTS",
        _feature_weight,
        many="commas",
    )
    learn_map: bool = flag(
        False, "Also learn how columns combine: a linear map under euclidean distance."
    )
    local_linear: bool = flag(
        False, "Tilt the votes by a plane through the neighbours, to allow for trends."
    )
    kriging: bool = flag(False, "Learn the distance, and solve for the neighbours' weights.")
    log_target: bool = flag(False, "With --kriging, average log(1 + target): for a skewed one.")
    seed: int = flag(0, "Fixes every random choice.", "N", whole(0, 2**63 - 1))

    @property
    def learns_weights(self) -> bool:
        return "learn" in self.feature_weights


@dataclass(frozen=True)
class Search:
    """How to find the neighbours."""

    panel: ClassVar[str] = "Search (changes the speed, never the answer)"

    algorithm: str = flag("auto", "How neighbours are found.", choices=ALGORITHMS)
    leaf_size: int | None = flag(
        None, "Rows in a tree's leaf.", "N", whole(1), shown_default="by the number of columns"
    )
    jobs: int | None = flag(
        None, "Threads to use.", "N", whole(1, 1024), short="-j", shown_default="all usable cores"
    )
    cluster: str | None = flag(
        None,
        "Search on the Dask cluster of this scheduler, which is sent the rows.",
        "ADDRESS",
        _address,
    )


@dataclass(frozen=True)
class Validation:
    """How rows are held out for scoring."""

    panel: ClassVar[str] = "Cross-validation"

    folds: int | None = flag(
        None, "Cross-validate in this many folds.", "N", whole(2), shown_default="leave-one-out"
    )
    group: str | None = flag(None, "Keep rows that share this column's value together.", "COL")
    time: str | None = flag(
        None,
        "Validate forward in time along this column. Give none to shuffle.",
        "COL",
        shown_default="a date in --features",
    )
    no_shuffle: bool = flag(False, "Score each block of rows from earlier rows only.")


@dataclass(frozen=True)
class Sweep:
    """What tune-k tries."""

    panel: ClassVar[str] = "What to try"

    k_min: int = flag(1, "The smallest k.", "N", whole(1))
    k_max: int = flag(31, "The largest k.", "N", whole(1))
    k_step: int = flag(2, "The step from one k to the next.", "N", whole(1))
    metric: tuple[str, ...] = flag((), "Metrics to try.", "A,B", choices=METRICS, many="commas")
    weights: tuple[str, ...] = flag((), "Weightings to try.", "A,B", choices=WEIGHTS, many="commas")
    scale: tuple[str, ...] = flag((), "Scalings to try.", "A,B", choices=SCALES, many="commas")
    score: str | None = flag(
        None,
        "The score to choose by.",
        choices=CLASS_SCORES + NUMBER_SCORES,
        shown_default="rmse or accuracy; roc_auc for a rare class; balanced_accuracy if balanced",
    )

    @property
    def ks(self) -> range:
        return range(self.k_min, self.k_max + 1, self.k_step)
