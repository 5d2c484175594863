from dataclasses import replace
from typing import Annotated

from knn_cli.cli.binding import Call, Without
from knn_cli.cli.common import General, data_argument, settled
from knn_cli.cli.session import session
from knn_cli.display.figures import plot_format
from knn_cli.flags import flag
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Search, Settings, Sweep, Validation

_FOLDING = ("folds", "group", "no_shuffle")
_SEARCHED = (
    "k_min", "k_max", "k_step", "metric", "weights", "scale", "p", "feature_weights", "learn_map",
    "local_linear",
)  # fmt: skip


@plain_data
class Options:
    data: str = data_argument("The training file, or - for standard input.")
    validation: str | None = flag(None, "Score on this file instead of cross-validating.", "FILE")
    plot: str | None = flag(None, "Draw the training and validation scores against k.", "FILE")
    save_config: str | None = flag(None, "Save the best settings as a config.", "FILE")
    save_model: str | None = flag(None, "Save the best model, fitted on all of DATA.", "FILE")


def tune_k(
    call: Call,
    options: Options,
    sweep: Sweep,
    validation: Validation,
    settings: Annotated[Settings, Without("k", "metric", "weights", "scale")],
    search: Search,
    reading: Reading,
    general: General,
) -> None:
    """Find the best k, and with --thorough the best model.

    Sweeps odd k by leave-one-out. Lists of metrics, weights and scales are crossed.

    Examples:
        knn tune-k train.csv --target survived --plot k.png --save-config best.yaml
        knn tune-k train.csv --target survived --thorough --save-model best.knn
    """
    if "validation" not in call.typed and set(_FOLDING) & set(call.typed):
        options = replace(options, validation=None)
    if options.validation is not None:
        validation = call.dropping(validation, dict.fromkeys(_FOLDING, "--validation is given"))
    if sweep.thorough:
        searched = dict.fromkeys(_SEARCHED, "--thorough searches that itself")
        sweep, settings = call.dropping(sweep, searched), call.dropping(settings, searched)
    if options.plot:
        plot_format(options.plot)
    files = options.plot, options.save_config, options.save_model
    with session(general, [options.data, options.validation], *files) as current:
        from knn_cli.display import records, scores
        from knn_cli.tasks import tune

        idle = tune.idle_settings(settings, sweep) if {"metric", "text"} & set(call.typed) else {}
        sweep, settings = call.dropping(sweep, idle), call.dropping(settings, idle)
        settings = settled(replace(call, typed=set(call.typed) - {"metric"}), settings)
        held_out = validation, options.validation
        if sweep.thorough:
            from knn_cli.tasks.thorough import tune_thoroughly

            result = tune_thoroughly(options.data, reading, settings, sweep, *held_out, search)
        else:
            result = tune.tune(options.data, reading, settings, sweep, *held_out, search)
        _, config, model = current.files
        if options.plot:
            from knn_cli.display import plots

            current.plot(plots.sweep, result)
        if options.save_config:
            from knn_cli.cli.config import config_text

            best = replace(result.best.settings, scale=result.best.scale_flag)
            always = ("k", "weights")
            config.write(config_text(best, result.validation, reading, always=always).encode())
        if options.save_model:
            from knn_cli.model.storage import save_model
            from knn_cli.tasks.train import about_id

            save_model(result.model, model)
            current.notes += about_id(result.model)
        current.report(
            records.of_tuning(result),
            lambda _: scores.tuning_report(result),
            result.notes,
            result.warnings,
        )
