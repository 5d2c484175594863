"""The options that commands share, as they were typed. Every default is defined here."""

import codecs
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from knn_cli.flags import flag, non_negative, number, whole
from knn_cli.within import Within

# A metric is a module in search/metrics. Listing them imports nothing, so `--help` stays quick.
METRICS = tuple(
    module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "search/metrics")])
)
ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")
WEIGHTS = ("uniform", "distance", "kernel")
SCALES = ("standard", "minmax", "robust", "rank", "none")
CLASS_SCORES = ("accuracy", "balanced_accuracy", "macro_f1", "roc_auc")
NUMBER_SCORES = ("rmse", "mae", "r2")

# The options that --thorough chooses, and the reason given when one is typed beside it.
SEARCHED_BY_THOROUGH = "--thorough chooses that itself"
SEARCHED = (
    "k", "metric", "p", "weights", "scale", "feature_weights", "learn_map", "local_linear",
    "kriging", "log_target",
)  # fmt: skip

CONDITIONS = ("same", "within", "before")
SAME_FOR_ALL = "same-for-all"  # The config key that gives --same to every command.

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
    if not text.strip():  # With an empty address, Dask would start a cluster of its own.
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
        None,
        "Which sheet of a workbook to read: its name, or its position from 1.",
        "NAME",
        shown_default="the first",
    )
    delimiter: str | None = flag(
        None, "What separates cells: a character, tab or space.", "CHAR", _delimiter, short="-d"
    )
    decimal: str | None = flag(None, "The decimal mark in numbers: '.' or ','.", "MARK", _decimal)
    encoding: str | None = flag(None, "The text encoding, such as cp1250.", "NAME", _encoding)
    header: bool | None = flag(None, "Whether the first row names the columns.", negatable=True)
    names: tuple[str, ...] = flag(
        (), "Call the columns by these names, in order.", "A,B", many="commas"
    )
    skip_rows: int | None = flag(None, "Skip this many lines above the table.", "N", whole(0))
    skip_footer: bool = flag(False, "Skip any notes below the table.")
    all_rows: bool = flag(
        False,
        "Read every row as data, even one that looks like a total, a remark or a header.",
        level="expert",
    )
    na: tuple[str, ...] = flag(
        (),
        "Also treat this text as a missing value, as in --na unknown. Can be repeated.",
        "TOKEN",
        many="repeated",
    )
    numeric: tuple[str, ...] = flag(
        (),
        "Read these columns as numbers, and treat any other cell in them as missing.",
        "A,B",
        many="commas",
    )
    no_default_na: bool = flag(
        False, "Do not read NA, N/A, NaN, null, ? and #N/A as missing.", level="expert"
    )


@dataclass(frozen=True)
class Columns:
    """What each column is for."""

    panel: ClassVar[str] = "Columns (by name, by position from 1, or first or last)"

    target: str | None = flag(None, "The column to predict.", "COL", short="-t", level="everyday")
    features: tuple[str, ...] = flag(
        (),
        "Use only these columns. A date column D also offers D.hour, D.weekday, D.month and "
        "D.dayofyear.",
        "A,B",
        many="commas",
        level="everyday",
    )
    ignore: tuple[str, ...] = flag(
        (),
        "Leave these columns out. Patterns and ranges work too, as in 'e*' or e0:e9.",
        "A,B",
        many="commas",
        level="everyday",
    )
    id: str | None = flag(
        None, "The column that names each row. It is never used as a feature.", "COL"
    )
    categorical: tuple[str, ...] = flag(
        (), "Treat these columns as categories, even if they hold numbers.", "A,B", many="commas"
    )
    text: tuple[str, ...] = flag(
        (),
        "Compare rows only by the words in these columns.",
        "A,B",
        many="commas",
        level="everyday",
    )
    task: str | None = flag(
        None,
        "classify predicts a class, and regress predicts an amount.",
        choices=("classify", "regress"),
        shown_default="judged from the target",
    )
    lat: str | None = flag(
        None,
        "The latitude column. Rows are then compared by the kilometres between them, unless "
        "--within has a distance.",
        "COL",
    )
    lon: str | None = flag(None, "The longitude column, to go with --lat.", "COL")
    case_sensitive: bool = flag(
        False, "Treat values such as Male and male as different.", level="expert"
    )


@dataclass(frozen=True)
class Comparables(Columns):
    """The conditions that a row must meet to be a query's neighbour."""

    panel: ClassVar[str] = "Which rows may be neighbours"

    same: tuple[str, ...] = flag(
        (), "Use only rows that agree with the query in these columns.", "A,B", many="commas"
    )
    within: tuple[str, ...] = flag(
        (),
        "Use only rows within these amounts of the query, as in 1km,age=2,sold=180d. Times take "
        "s, min, h or d. A bare km, m or mi is between coordinates.",
        "LIMITS",
        lambda text: str(Within.of(text)),
        many="commas",
    )
    before: str | None = flag(
        None, "Use only rows that are earlier, or smaller, than the query in this column.", "COL"
    )

    @property
    def limits(self) -> list[Within]:
        return list(map(Within.of, self.within))

    @property
    def limits_distance(self) -> bool:
        """Whether --within has a distance, for which --lat and --lon name the coordinates."""
        return any(not limit.column for limit in self.limits)


@dataclass(frozen=True)
class Options(Comparables):
    """The options that decide a model's answers. `dataset/` turns them into a schema and a spec."""

    panel: ClassVar[str] = "Model"

    thorough: bool = flag(
        False,
        "Try several kinds of model and keep the best. Slower, but usually more accurate.",
        level="everyday",
    )
    k: int | str | None = flag(
        None,
        "How many neighbours to use: a number, auto (the best by cross-validation) or sqrt.",
        "N",
        _k,
        shown_default=str(DEFAULT_K),
        level="everyday",
    )
    metric: str | None = flag(
        None, "How distance is measured.", choices=METRICS, shown_default="euclidean"
    )
    p: float | None = flag(
        None,
        "The power p of --metric minkowski: 1 or more, or inf.",
        "P",
        number("a number, 1 or more, or inf", lambda p: p >= 1),
        shown_default="2",
        level="expert",
    )
    weights: str = flag(
        "uniform",
        "How votes are weighted: uniform (equally), distance (by 1/distance) or kernel (fading "
        "smoothly with distance).",
        choices=WEIGHTS,
    )
    scale: str | None = flag(
        None,
        "How numbers are rescaled, so that no column dominates.",
        choices=SCALES,
        shown_default="standard; none for cosine",
    )
    class_weight: str = flag(
        "none",
        "balanced gives rare classes heavier votes; none does not.",
        choices=("none", "balanced"),
    )
    cutoff: str | None = flag(
        None,
        "Predict this label whenever it gets at least this share of the vote, as in yes=0.2.",
        "LABEL=P",
        _cutoff,
    )
    feature_weights: tuple[str, ...] = flag(
        (),
        "How much each column counts in the distance: pairs such as age=2,fare=0.5, or learn.",
        "WEIGHTS",
        _feature_weight,
        many="commas",
    )
    learn_map: bool = flag(
        False,
        "Learn a linear transformation of the columns that brings rows with similar targets "
        "together.",
        level="expert",
    )
    local_linear: bool = flag(
        False,
        "Fit a linear regression through the neighbours, which can follow a trend.",
        level="expert",
    )
    kriging: bool = flag(
        False,
        "Use kriging (a local Gaussian process), which learns the distance and each neighbour's "
        f"weight. It uses {KRIGING_K} neighbours unless -k is given.",
        level="expert",
    )
    log_target: bool = flag(
        False,
        "With --kriging, predict on a log scale. This suits a skewed target, such as prices.",
        level="expert",
    )
    seed: int = flag(0, "The seed for every random choice.", "N", whole(0, 2**63 - 1))

    @property
    def compared_coordinates(self) -> list[str]:
        """The columns of --lat and --lon, unless they are only there for --within."""
        if self.limits_distance and self.metric != "haversine":
            return []
        return [name for name in (self.lat, self.lon) if name]

    @property
    def learns_weights(self) -> bool:
        return "learn" in self.feature_weights


@dataclass(frozen=True)
class Search:
    """How to find the neighbours."""

    panel: ClassVar[str] = "Speed"

    algorithm: str = flag(
        "auto",
        "The search algorithm. It changes the speed, never the answer.",
        choices=ALGORITHMS,
        level="expert",
    )
    leaf_size: int | None = flag(
        None,
        "How many rows a leaf of the search tree holds.",
        "N",
        whole(1),
        shown_default="suited to the number of columns",
        level="expert",
    )
    jobs: int | None = flag(
        None,
        "How many threads to use.",
        "N",
        whole(1, 1024),
        short="-j",
        shown_default="all usable cores",
    )
    cluster: str | None = flag(
        None,
        "Search on a Dask cluster: give its scheduler's address. Your rows are sent there.",
        "ADDRESS",
        _address,
        level="expert",
    )


@dataclass(frozen=True)
class Validation:
    """How rows are held out for scoring."""

    panel: ClassVar[str] = "Cross-validation"

    folds: int | None = flag(
        None,
        "Cross-validate with this many folds.",
        "N",
        whole(2),
        shown_default="leave-one-out",
        level="everyday",
    )
    group: str | None = flag(
        None,
        "Hold out together the rows that share a value in this column, such as one patient's.",
        "COL",
    )
    time: str | None = flag(
        None,
        "Predict each held-out row only from rows that are earlier in this column. Give none to "
        "hold rows out at random.",
        "COL",
        shown_default="a date in --features",
    )
    no_shuffle: bool = flag(False, "Predict each held-out row only from rows above it in the file.")


@dataclass(frozen=True)
class Sweep:
    """What tune-k tries."""

    panel: ClassVar[str] = "What to try"

    k_min: int = flag(1, "The smallest k to try.", "N", whole(1), level="everyday")
    k_max: int = flag(31, "The largest k to try.", "N", whole(1), level="everyday")
    k_step: int = flag(2, "The step from one k to the next.", "N", whole(1))
    metric: tuple[str, ...] = flag(
        (), "Distance metrics to try.", "A,B", choices=METRICS, many="commas"
    )
    weights: tuple[str, ...] = flag(
        (),
        "Ways of weighting votes to try.",
        "A,B",
        choices=WEIGHTS,
        many="commas",
        level="everyday",
    )
    scale: tuple[str, ...] = flag(
        (), "Ways of rescaling numbers to try.", "A,B", choices=SCALES, many="commas"
    )
    score: str | None = flag(
        None,
        "The score that picks the best k.",
        choices=CLASS_SCORES + NUMBER_SCORES,
        shown_default="accuracy or rmse; roc_auc if a class is rare; balanced_accuracy with "
        "--class-weight balanced",
    )

    @property
    def ks(self) -> range:
        return range(self.k_min, self.k_max + 1, self.k_step)
