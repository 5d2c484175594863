"""Finding the columns that the options name, and giving them their real names.

A user may name a column by its position, in another letter case, or as part of a range or pattern.
Its real name is the one that it has in the file.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from knn_cli.dataset.conditions import conditions_with_real_names
from knn_cli.dataset.derived import NO_TIME, cycle_named, cycle_sources
from knn_cli.errors import KnnError, UsageError, listed, quoted
from knn_cli.features.cycles import CYCLES
from knn_cli.files.reader import HeaderHints
from knn_cli.options import Options, Validation
from knn_cli.table.names import Names, folded


def hints_from(options: Options, *others: str | None) -> HeaderHints:
    """Return hints for finding the header, which should hold the names that the user typed."""
    typed = options.target, options.id, *options.text, *options.features, *options.ignore, *others
    typed += (*options.same, options.before, *(limit.column for limit in options.limits))
    names = {folded(name) for name in typed if name}
    numbers = {name for name in names if name.isdecimal() and len(name) < 10}
    return HeaderHints({name for name in names if not name.isdecimal()}, numbers=numbers)


def columns_named_by(validation: Validation) -> list[str]:
    time = None if validation.time == NO_TIME else validation.time
    return list(filter(None, [validation.group, time]))


def with_real_names(options: Options, names: Names) -> Options:
    """Return the options with real column names, and with patterns and ranges expanded."""

    def real_name(wanted: str | None, flag: str) -> str | None:
        return None if wanted is None else names.find(wanted, flag)

    target, id_column = real_name(options.target, "--target"), real_name(options.id, "--id")
    reserved = target, id_column  # Patterns and ranges skip these.
    ignore = names.find_all(options.ignore, "--ignore", [target])
    features = _features_named(options.features, names, "--features", reserved)
    text = names.find_all(options.text, "--text", reserved)
    unused = {*reserved, *ignore}
    if features or text:
        unused |= set(names.all) - {*features, *text}
    renamed = replace(
        options,
        target=target,
        id=id_column,
        text=text,
        lat=real_name(options.lat, "--lat"),
        lon=real_name(options.lon, "--lon"),
        features=features,
        ignore=ignore,
        categorical=_features_named(options.categorical, names, "--categorical", reserved),
        feature_weights=_weights_with_real_names(options, names, unused),
    )
    _check_roles_do_not_clash(renamed)
    return conditions_with_real_names(renamed, names)


def _check_roles_do_not_clash(options: Options) -> None:
    features = [*options.features, *options.text, *options.compared_coordinates]
    for flag, name in ("--target", options.target), ("--id", options.id):
        if name and name in features:
            raise UsageError(f"{quoted(name)} is given to {flag}, so it cannot be a feature.")
    if options.target is not None and options.target in (options.id, *options.ignore):
        raise UsageError(f"{quoted(options.target)} is the target, so it cannot be left out.")


def validation_with_real_names(
    validation: Validation, target: str | None, names: Names
) -> Validation:
    """Return the validation options with the real names of the --group and the --time."""
    group, time = validation.group, validation.time
    if group:
        group = names.find(group, "--group")
    if time is not None and (time != NO_TIME or names.named(time)):
        time = names.find(time, "--time")
    for flag, name in ("--group", group), ("--time", time):
        if name is not None and name == target:
            raise UsageError(f"{quoted(name)} is the target, so it cannot be the {flag} too.")
    return replace(validation, group=group, time=time)


def _features_named(
    wanted: Iterable[str], names: Names, flag: str, skipped: Collection[str | None]
) -> tuple[str, ...]:
    """Return the real names of the `wanted` columns and cycles. Patterns pass over `skipped`."""
    features: list[str] = []
    for typed in names.rejoined(wanted):
        if columns := names.matching(typed, skipped):
            features += columns
        elif cycle := cycle_named(typed, names):
            features.append(cycle)
        elif names.named(typed.rpartition(".")[0]):
            raise KnnError(
                f"{names.not_found(typed, flag)} The parts of a date are {listed(CYCLES)}."
            )
        else:
            raise names.not_found(typed, flag)
    return tuple(dict.fromkeys(features))


def _weights_with_real_names(
    options: Options, names: Names, unused: Collection[str | None]
) -> tuple[str, ...]:
    """Return --feature-weights as one NAME=WEIGHT for each column, or unchanged if it is learn."""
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
    """Return the columns that the options allow as features.

    They are in the file's order, and each cycle is placed where its date is.
    """
    if options.text:
        return sorted(options.text, key=names.position.__getitem__)
    chosen = {*options.features, *options.compared_coordinates} if options.features else None
    excluded = {options.target, options.id, *options.ignore}
    columns = [n for n in names.all if n not in excluded and (chosen is None or n in chosen)]
    cycles = cycle_sources(options.features, names)
    return sorted([*columns, *sorted(cycles)], key=lambda n: names.position[cycles.get(n) or n])
