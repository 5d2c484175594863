"""Getting the model that a call names with --model or --train."""

from collections.abc import Sequence
from dataclasses import replace

from knn_cli.calls.groups import ModelInput, ModelSource
from knn_cli.dataset.stored_columns import with_more_conditions, with_shown
from knn_cli.dataset.training.resolve import with_cutoff
from knn_cli.model.file.storage import load_model
from knn_cli.model.model import Model
from knn_cli.options import Options, Reading, Search, Validation
from knn_cli.tasks.fit import fit_file


def load_or_fit(
    source: ModelSource,
    reading: Reading,
    options: Options,
    validation: Validation,
    search: Search,
    keep_id: bool = False,
    show: Sequence[str] = (),
) -> tuple[Model, list[str]]:
    """Return the model of --model or --train, and any notes on fitting it."""
    if source.model is not None:
        return load_as_asked(source.model, options, search, show), []
    assert source.train is not None
    return fit_file(source.train, reading, options, validation, search, keep_id, show)


def loaded(model: ModelInput, search: Search, is_mapped: bool = False) -> Model:
    if isinstance(model, str):
        return load_model(model, search, is_mapped)
    return model if search == Search() else model.searching(search)


def load_as_asked(
    given: ModelInput, options: Options, search: Search, show: Sequence[str]
) -> Model:
    """Load a model, and apply the few options that need no new fit."""
    model = loaded(given, search, is_mapped=True)
    if options.same or options.within or options.before:
        model = model.holding(with_more_conditions(model.dataset, options))
    if show:
        model = replace(model, dataset=with_shown(model.dataset, show))
    if options.cutoff is None:
        return model
    return model.voting_as(with_cutoff(model.spec, options.cutoff, model.dataset))
