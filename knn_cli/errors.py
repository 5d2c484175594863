"""The failures that users can mend, and the wording that messages share."""

import errno
from collections.abc import Iterable, Sequence
lazy import difflib

_MAX_LISTED = 20
_LONGEST_QUOTED = 60
# How threads, the loader of libraries, pandas and zlib say that memory ran out.
_NO_MEMORY = (
    "can't start new thread", "can't allocate", "Cannot allocate memory", "failed to map segment",
    "cannot map zero-fill pages", "out of memory", "Error -4 while decompressing",
    "Calling read(nbytes) on source failed",
)  # fmt: skip


class KnnError(ValueError):
    """A problem in the data or the files."""

    exit_code = 1


class LineError(KnnError):
    """A line of a file that cannot be read."""

    def __init__(self, source: str, line: int, complaint: str) -> None:
        super().__init__(f"{source}, line {line}: {complaint}")
        self.line = line


class UsageError(KnnError):
    """A wrong call."""

    exit_code = 2


class GateError(KnnError):
    """A score that misses --min-score or --max-error."""

    exit_code = 3


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether an error, or one that led to it, means that memory ran out."""
    while error is not None:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        if not isinstance(error, KnnError) and any(sign in str(error) for sign in _NO_MEMORY):
            return True
        error = error.__cause__ or error.__context__
    return False


def is_closed_pipe(error: BaseException | None) -> bool:
    """Whether a failed write to a pipe means that its reader has gone. Windows says EINVAL."""
    return isinstance(error, OSError) and (
        isinstance(error, BrokenPipeError) or (error.errno == errno.EINVAL and not error.filename)
    )


def quoted(text: str) -> str:
    """A user's text in quotes, cut short if it would swamp a message."""
    return f"'{text}'" if len(text) <= _LONGEST_QUOTED else f"'{text[:_LONGEST_QUOTED]}…'"


def first_few(items: Sequence[str], most: int, separator: str = ", ") -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(items[:most]) + rest


def listed(names: Iterable[str], most: int = _MAX_LISTED) -> str:
    return first_few([quoted(name) for name in names], most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def count_in(column: str, count: int) -> str:
    return f"{count:,} in column {column}" if column.isdigit() else f"{column} {count:,}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """' Did you mean ...?' when one of the choices is close to the word."""
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), folded, n=1)
    return f" Did you mean {quoted(folded[close[0]])}?" if close else ""
