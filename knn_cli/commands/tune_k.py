from dataclasses import replace
from typing import Annotated

from knn_cli.calls.call import Call, Without
from knn_cli.calls.groups import General, data_argument
from knn_cli.calls.unused import drop_unused_options
from knn_cli.display.figures import plot_format
from knn_cli.files.read.input import Input
from knn_cli.flags import flag
from knn_cli.options import SEARCHED_BY_THOROUGH, Options, Reading, Search, Sweep, Validation
from knn_cli.plain_data import plain_data
lazy from knn_cli.calls.config import config_text
lazy from knn_cli.dataset.unused_options import unused_in_all
lazy from knn_cli.display import json_reports, plots, scores
lazy from knn_cli.model.notes import about_saving
lazy from knn_cli.tasks.tune_k import crossed, tune

_FOLDING = ("folds", "group", "time", "no_shuffle")
_SWEPT = ("k_min", "k_max", "k_step", "metric", "weights", "scale")


@plain_data
class Arguments:
    data: Input = data_argument("The training file, or - for standard input.")
    validation: Input | None = flag(None, "Score on this file instead of cross-validating.", "FILE")
    plot: str | None = flag(None, "Draw the training and validation scores against k.", "FILE")
    save_config: str | None = flag(None, "Save the best settings as a config file, for -c.", "FILE")
    save_model: str | None = flag(None, "Save the best model, fitted on all of DATA.", "FILE")


def tune_k(
    call: Call,
    arguments: Arguments,
    sweep: Sweep,
    validation: Validation,
    options: Annotated[Options, Without("k", "metric", "weights", "scale")],
    search: Search,
    reading: Reading,
    general: General,
) -> None:
    """Find the best k, and with --thorough the best model.

    Each k is scored on rows that are held out of training. If you list several metrics, weights
    or scales, every combination is tried.

    Examples:
        knn tune-k train.csv --target survived --plot k.png --save-config best.yaml
        knn tune-k train.csv --target survived --thorough --save-model best.knn
    """
    if "validation" not in call.typed and set(_FOLDING) & set(call.typed):
        arguments = replace(arguments, validation=None)
    if arguments.validation is not None:
        validation = call.dropping(validation, dict.fromkeys(_FOLDING, "--validation is given"))
    if "thorough" not in call.typed and set(_SWEPT) & set(call.typed):
        options = replace(options, thorough=False)  # A typed --k-max, say, overrides the config's.
    if "kriging" not in call.typed and {"weights", "metric", "scale"} & set(call.typed):
        options = call.dropping(
            options, dict.fromkeys(("kriging", "log_target"), "it needs --kriging")
        )
    if options.kriging:
        sweep = call.dropping(
            sweep,
            {"weights": "--kriging learns that itself"} if set(sweep.weights) - {"uniform"} else {},
        )
    if options.thorough:
        sweep = call.dropping(sweep, dict.fromkeys(_SWEPT, SEARCHED_BY_THOROUGH))
    if arguments.plot:
        plot_format(arguments.plot)
    files = arguments.plot, arguments.save_config, arguments.save_model
    with call.session(general, [arguments.data, arguments.validation], *files) as current:
        if {"metric", "text"} & set(call.typed):
            unused = unused_in_all(crossed(options, sweep))
            sweep, options = call.dropping(sweep, unused), call.dropping(options, unused)
        options = drop_unused_options(replace(call, typed=set(call.typed) - {"metric"}), options)
        result = tune(
            arguments.data, reading, options, sweep, validation, arguments.validation, search
        )
        _, config, model = current.files
        if arguments.plot:
            current.plot(lambda figure: plots.sweep(figure, result))
        if arguments.save_config:
            text = config_text(result.options, result.model.spec, result.validation, reading)
            config.write(text.encode())
        if arguments.save_model:
            current.save(result.model, model)
            current.notes += about_saving(result.model)
        current.report(
            json_reports.of_tuning(result),
            lambda _: scores.tuning_report(result),
            result.notes,
            result.warnings,
        )
        current.result = result
