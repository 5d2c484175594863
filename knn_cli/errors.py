"""The failures that users can mend, and the wording that messages share."""

from collections.abc import Iterable

_MOST_LISTED = 20
_LONGEST_QUOTED = 60


class KnnError(ValueError):
    """A problem in the data or the files."""

    exit_code = 1


class UsageError(KnnError):
    """A wrong call."""

    exit_code = 2


class GateError(KnnError):
    """A score that misses --min-score or --max-error."""

    exit_code = 3


def quoted(text: str) -> str:
    """A user's text in quotes, cut short if it would swamp a message."""
    return f"'{text}'" if len(text) <= _LONGEST_QUOTED else f"'{text[:_LONGEST_QUOTED]}…'"


def listed(names: Iterable[str], most: int = _MOST_LISTED) -> str:
    every = [quoted(name) for name in names]
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """' Did you mean ...?' when one of the choices is close to the word."""
    import difflib

    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), folded, n=1)
    return f" Did you mean {quoted(folded[close[0]])}?" if close else ""
