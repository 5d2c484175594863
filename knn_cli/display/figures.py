"""Making and saving a figure. matplotlib is optional, so it is imported only when needed."""

import os
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

lazy import matplotlib
lazy from matplotlib.figure import Figure as Figure
lazy from matplotlib.text import Text

from knn_cli.errors import UsageError, listed
from knn_cli.extras import require_extra
from knn_cli.files.write.output import Output
lazy from knn_cli.display.fonts import fallback_fonts

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")
# These settings keep a $ in users' text from starting a formula, and make runs give equal bytes.
_STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.hashsalt": "knn",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 10,
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def plot_format(path: str) -> str:
    """Return the format that a plot's name asks for. Commands check it before they do any work."""
    ending = os.path.splitext(path)[1][1:].lower() or "png"
    if ending not in _FORMATS:
        raise UsageError(f"--plot {path}: the name must end in one of {', '.join(_FORMATS)}.")
    require_extra("matplotlib", "plot", "--plot")
    return ending


def save_plot(draw: Callable[[Any], None], output: Output) -> list[str]:
    """Let `draw` fill a figure, save it, and return a note on any letters that no font has."""
    ending = plot_format(str(output.path))
    with drawn_figure(draw) as (figure, notes), output.binary() as file:
        save_figure(figure, file, ending)
    return notes


def save_figure(figure: Figure, file: BinaryIO, ending: str) -> None:
    figure.savefig(file, format=ending, dpi=130, metadata=_UNDATED.get(ending))


@contextmanager
def drawn_figure(draw: Callable[[Any], None]) -> Iterator[tuple[Figure, list[str]]]:
    """Yield a figure that `draw` has filled, and any notes. knn's style holds within the block."""

    def drawn() -> Figure:
        figure = Figure((7, 4.5), layout="constrained")
        draw(figure)
        return figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # A missing letter gets one note, below.
        figure = drawn()
        families, lacking = fallback_fonts(text.get_text() for text in figure.findobj(Text))
        if families:
            matplotlib.rcParams["font.family"] = [*matplotlib.rcParams["font.family"], *families]
            figure = drawn()
        yield figure, _about_lacking_letters(lacking)


def _about_lacking_letters(lacking: Collection[str]) -> list[str]:
    if not lacking:
        return []
    return [
        f"No installed font has {listed(sorted(lacking), 5)}, so the plot shows boxes in their "
        "place. Install a font that has them, such as one of the Noto family."
    ]
