"""Libraries that are installed only on request."""

from importlib.util import find_spec

from knn_cli.errors import KnnError


def require_extra(library: str, extra: str, needed_by: str) -> None:
    if find_spec(library) is None:
        raise KnnError(
            f"{needed_by} needs {library}, which is not installed. "
            f'Run `pip install {library}`, or `pip install ".[{extra}]"` in a clone of knn.'
        )
