"""Finding the columns that the options name."""

from collections import Counter
from dataclasses import replace

from knn_cli.errors import UsageError, quoted
from knn_cli.files.reader import HeaderHints
from knn_cli.options import Options
from knn_cli.table import Names, folded


def hints_from(options: Options, *more: str | None) -> HeaderHints:
    """A row that holds a name that the user typed is the header."""
    typed = options.target, options.id, options.text, *options.features, *options.ignore, *more
    names = {folded(name) for name in typed if name}
    numbers = {name for name in names if name.isdecimal() and len(name) < 10}
    return HeaderHints({name for name in names if not name.isdecimal()}, numbers=numbers)


def with_real_names(options: Options, names: Names) -> Options:
    """The options, with every column called by its header."""

    def one(flag: str) -> str | None:
        wanted = getattr(options, flag)
        return None if wanted is None else names.find(wanted, f"--{flag}")

    pairs = [pair.rpartition("=") for pair in options.feature_weights if pair != "learn"]
    if pairs and options.learns_weights:
        raise UsageError("--feature-weights takes either learn or COLUMN=WEIGHT pairs, not both.")
    weights = [f"{names.find(name, '--feature-weights')}={weight}" for name, _, weight in pairs]
    weighted = Counter(pair.rpartition("=")[0] for pair in weights)
    if twice := [name for name, count in weighted.items() if count > 1]:
        raise UsageError(f"--feature-weights gives {quoted(twice[0])} two weights.")
    named = replace(
        options,
        target=one("target"),
        id=one("id"),
        text=one("text"),
        lat=one("lat"),
        lon=one("lon"),
        features=names.find_all(options.features, "--features"),
        ignore=names.find_all(options.ignore, "--ignore"),
        categorical=names.find_all(options.categorical, "--categorical"),
        feature_weights=tuple(weights) or options.feature_weights,
    )
    chosen = [name for name in (*named.features, named.text, named.lat, named.lon) if name]
    for flag, others in ("--target", [named.target]), ("--id", [named.id]):
        if both := [name for name in chosen if name in others]:
            raise UsageError(f"{quoted(both[0])} is given to {flag}, so it cannot be a feature.")
    if named.target is not None and named.target in (named.id, *named.ignore):
        raise UsageError(f"{quoted(named.target)} is the target, so it cannot be left out.")
    return named


def possible_features(options: Options, names: Names) -> list[str]:
    """In the file's order."""
    if options.text:
        return [options.text]
    chosen = {*options.features, options.lat, options.lon} if options.features else None
    excluded = {options.target, options.id, *options.ignore}
    return [n for n in names.all if n not in excluded and (chosen is None or n in chosen)]
