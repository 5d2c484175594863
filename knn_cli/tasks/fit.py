"""Fitting a model on a file."""

from knn_cli.dataset.training.file import open_training_file, read_training_file, require_target
from knn_cli.dataset.training.resolve import resolve
from knn_cli.files.source import Source
from knn_cli.model.model import Model
from knn_cli.options import Options, Reading, Search, Validation
from knn_cli.validation.choose_k import fit_choosing_k


def fit_file(
    path: str,
    reading: Reading,
    options: Options,
    validation: Validation,
    search: Search,
    keep_id: bool = False,
) -> tuple[Model, list[str]]:
    """The model, and notes. With `keep_id`, any identifier serves as the --id."""
    with open_training_file(path, reading, options, validation) as source:
        return fit_source(source, options, validation, search, keep_id)


def fit_source(
    source: Source, options: Options, validation: Validation, search: Search, keep_id: bool = False
) -> tuple[Model, list[str]]:
    require_target(source, options)
    dataset, spec = resolve(read_training_file(source, options, validation, keep_id=keep_id))
    return fit_choosing_k(dataset, spec, search, checks_leaks=True)
