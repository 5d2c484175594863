"""The errors that a user can put right, and helpers for wording messages."""

import errno
from collections.abc import Iterable, Sequence
lazy import difflib

_MAX_LISTED = 20
_MAX_QUOTED_LENGTH = 60
# Threads, the dynamic loader, pandas and zlib report a lack of memory in these words, and not with
# a MemoryError.
_OUT_OF_MEMORY_PHRASES = (
    "can't start new thread", "can't allocate", "Cannot allocate memory", "failed to map segment",
    "cannot map zero-fill pages", "out of memory", "Error -4 while decompressing",
    "Calling read(nbytes) on source failed",
)  # fmt: skip


class KnnError(ValueError):
    """A problem that the user can put right: in the data, in a file or in the options.

    It is a `ValueError`. Its message is the one that the command would print.

    Examples
    --------
    >>> iris = pd.read_csv("sample_data/iris.csv")
    >>> try:
    ...     knn_cli.fit(iris, target="colour")
    ... except knn_cli.KnnError as error:
    ...     print(str(error)[:37])
    the data frame has no column 'colour'
    """

    exit_code = 1


class LineError(KnnError):
    """A line of a file that cannot be read."""

    def __init__(self, source: str, line: int, complaint: str) -> None:
        super().__init__(f"{source}, line {line}: {complaint}")
        self.line = line


class UsageError(KnnError):
    """A mistake in a command's arguments or options."""

    exit_code = 2


class CallError(UsageError, TypeError):
    """A Python call with an unknown keyword, or with rows of the wrong type."""


class GateError(KnnError):
    """A result that misses --min-score, --max-error or --max-outliers."""

    exit_code = 3


def is_out_of_memory(error: BaseException | None) -> bool:
    """Return whether an error, or any error that led to it, means that memory ran out."""
    while error is not None:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        # A KnnError may quote the user's data, which could hold any phrase.
        if not isinstance(error, KnnError) and any(
            phrase in str(error) for phrase in _OUT_OF_MEMORY_PHRASES
        ):
            return True
        error = error.__cause__ or error.__context__
    return False


def is_closed_pipe(error: BaseException | None) -> bool:
    """Return whether a write failed because the reader of the pipe has gone.

    Windows reports this as EINVAL, and not as a broken pipe.
    """
    return isinstance(error, OSError) and (
        isinstance(error, BrokenPipeError) or (error.errno == errno.EINVAL and not error.filename)
    )


def quoted(text: str) -> str:
    """Put a user's text in quotes, and cut it short if it would swamp a message."""
    if len(text) <= _MAX_QUOTED_LENGTH:
        return f"'{text}'"
    return f"'{text[:_MAX_QUOTED_LENGTH]}…'"


def first_few(items: Sequence[str], max_items: int, separator: str = ", ") -> str:
    """Join the first `max_items` items and count the rest, as in "a, b and 3 more"."""
    rest = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return separator.join(items[:max_items]) + rest


def listed(names: Iterable[str], max_items: int = _MAX_LISTED) -> str:
    return first_few([quoted(name) for name in names], max_items)


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def count_in_column(column: str, count: int) -> str:
    """Return "12 in age", or "12 in column 3" if the column's name is itself a number."""
    return f"{count:,} in column {column}" if column.isdigit() else f"{count:,} in {column}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return " Did you mean ...?" if a choice is close to the word, or else an empty string."""
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), folded, n=1)
    return f" Did you mean {quoted(folded[close[0]])}?" if close else ""
