"""Optional libraries, which are installed as pip extras."""

from importlib.util import find_spec

from knn_cli.errors import KnnError


def require_extra(library: str, extra: str, needed_by: str) -> None:
    """Raise an error that says how to install the library, if it is missing."""
    if find_spec(library) is None:
        raise KnnError(
            f"{needed_by} needs {library}, which is not installed. "
            f'Run `pip install {library}`, or `pip install ".[{extra}]"` in a clone of knn.'
        )
