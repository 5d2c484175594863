"""`knn fit`: fitting a model on a file. Commands that take --train fit their model here too."""

from collections.abc import Sequence

from knn_cli.dataset.training.file import open_training_file, read_training_file, require_target
from knn_cli.dataset.training.resolve import resolve
from knn_cli.files.read.input import Input
from knn_cli.model.model import Model
from knn_cli.options import Options, Reading, Search, Validation
from knn_cli.validation.choose_k import fit_choosing_k


def fit_file(
    path: Input,
    reading: Reading,
    options: Options,
    validation: Validation,
    search: Search,
    keep_id: bool = False,
    show: Sequence[str] = (),
) -> tuple[Model, list[str]]:
    """Return a model fitted on the file, and notes.

    If `keep_id` is true and no --id is given, a column that looks like an identifier serves as one.
    The columns in `show` are kept too, to be shown beside each neighbour.
    """
    with open_training_file(path, reading, options, validation, show) as source:
        require_target(source, options)
        file = read_training_file(source, options, validation, shown=show, keep_id=keep_id)
    dataset, spec = resolve(file)
    del file, source  # This frees the columns that the dataset left out, which may be large.
    return fit_choosing_k(dataset, spec, search, checks_leaks=True)
