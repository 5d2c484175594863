"""Finding the columns that the options name."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from knn_cli.dataset.derived import NO_TIME, cycle_named, cycle_sources
from knn_cli.errors import KnnError, UsageError, listed, quoted
from knn_cli.features.cycles import CYCLES
from knn_cli.files.reader import HeaderHints
from knn_cli.options import Options, Validation
from knn_cli.table.names import Names, folded


def hints_from(options: Options, *more: str | None) -> HeaderHints:
    """A row that holds a name that the user typed is the header."""
    typed = options.target, options.id, *options.text, *options.features, *options.ignore, *more
    names = {folded(name) for name in typed if name}
    numbers = {name for name in names if name.isdecimal() and len(name) < 10}
    return HeaderHints({name for name in names if not name.isdecimal()}, numbers=numbers)


def columns_named_by(validation: Validation) -> list[str]:
    time = None if validation.time == NO_TIME else validation.time
    return list(filter(None, [validation.group, time]))


def with_real_names(options: Options, names: Names) -> Options:
    """The options, with every column called by its header, and patterns and ranges spelled out."""

    def one(flag: str) -> str | None:
        wanted = getattr(options, flag)
        return None if wanted is None else names.find(wanted, f"--{flag}")

    target, id_column = one("target"), one("id")
    taken = target, id_column
    ignore = names.find_all(options.ignore, "--ignore", [target])
    features = _features_named(options.features, names, "--features", taken)
    text = names.find_all(options.text, "--text", taken)
    unused = {*taken, *ignore, *(set(names.all) - {*features, *text} if features or text else ())}
    named = replace(
        options,
        target=target,
        id=id_column,
        text=text,
        lat=one("lat"),
        lon=one("lon"),
        features=features,
        ignore=ignore,
        categorical=_features_named(options.categorical, names, "--categorical", taken),
        feature_weights=_real_weights(options, names, unused),
    )
    chosen = [name for name in (*named.features, *named.text, named.lat, named.lon) if name]
    for flag, others in ("--target", [named.target]), ("--id", [named.id]):
        if both := [name for name in chosen if name in others]:
            raise UsageError(f"{quoted(both[0])} is given to {flag}, so it cannot be a feature.")
    if named.target is not None and named.target in (named.id, *named.ignore):
        raise UsageError(f"{quoted(named.target)} is the target, so it cannot be left out.")
    return named


def with_real_columns(validation: Validation, target: str | None, names: Names) -> Validation:
    """The same for the columns by which rows are held out."""
    group, time = validation.group and names.find(validation.group, "--group"), validation.time
    if time is not None and (time != NO_TIME or names.named(time)):
        time = names.find(time, "--time")
    for flag, name in ("--group", group), ("--time", time):
        if name is not None and name == target:
            raise UsageError(f"{quoted(name)} is the target, so it cannot be the {flag} too.")
    return replace(validation, group=group, time=time)


def _features_named(
    wanted: Iterable[str], names: Names, flag: str, skipped: Collection[str | None]
) -> tuple[str, ...]:
    """Columns, and cycles of dates."""
    found: list[str] = []
    for each in names.rejoined(wanted):
        if columns := names.matching(each, skipped):
            found += columns
        elif cycle := cycle_named(each, names):
            found.append(cycle)
        elif names.named(each.rpartition(".")[0]):
            raise KnnError(f"{names.not_found(each, flag)} A date's cycles are {listed(CYCLES)}.")
        else:
            raise names.not_found(each, flag)
    return tuple(dict.fromkeys(found))


def _real_weights(
    options: Options, names: Names, unused: Collection[str | None]
) -> tuple[str, ...]:
    pairs = [pair.rpartition("=") for pair in options.feature_weights if pair != "learn"]
    if pairs and options.learns_weights:
        raise UsageError("--feature-weights takes either learn or COLUMN=WEIGHT pairs, not both.")
    weights = [
        (name, weight)
        for wanted, _, weight in pairs
        for name in _features_named([wanted], names, "--feature-weights", unused)
    ]
    if twice := [name for name, count in Counter(name for name, _ in weights).items() if count > 1]:
        raise UsageError(f"--feature-weights gives {quoted(twice[0])} two weights.")
    return tuple(f"{name}={weight}" for name, weight in weights) or options.feature_weights


def possible_features(options: Options, names: Names) -> list[str]:
    """In the file's order, with each date's cycles in its place."""
    if options.text:
        return sorted(options.text, key=names.position.__getitem__)
    chosen = {*options.features, options.lat, options.lon} if options.features else None
    excluded = {options.target, options.id, *options.ignore}
    columns = [n for n in names.all if n not in excluded and (chosen is None or n in chosen)]
    cycles = cycle_sources(options.features, names)
    return sorted([*columns, *sorted(cycles)], key=lambda n: names.position[cycles.get(n) or n])
