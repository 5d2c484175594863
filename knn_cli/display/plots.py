"""The plots. Each draws on a matplotlib Figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import colormaps
lazy from matplotlib.colors import ListedColormap
lazy from matplotlib.lines import Line2D

from knn_cli.arrays import spaced
from knn_cli.display.scores import families, kind_of_trial, rules_of_thumb
from knn_cli.display.tables import number, shortened
from knn_cli.wording import SCORE_NAMES
lazy from knn_cli.dataset.summary import Scatter
lazy from knn_cli.model.regions import Regions
lazy from knn_cli.tasks.evaluate import Evaluation
lazy from knn_cli.tasks.tune_k import Tuning

_MAX_DOTS = 20_000
_MAX_LABELLED = 50
_MAX_RIVALS = 7


def _label(name: object) -> str:
    return shortened(str(name), 24)


def sweep(figure: Any, tuning: Tuning) -> None:
    axes, best, (family, *others) = figure.subplots(), tuning.best, families(tuning)
    ks = [trial.k for trial in family]
    scores, errors, trained = (
        np.array([getattr(trial, name) for trial in family], float)
        for name in ("score", "stderr", "train_score")
    )
    if family[0].has_training_score:
        axes.plot(ks, trained, "o--", color="0.55", markersize=3, label="training")
    axes.plot(ks, scores, "o-", color="C0", markersize=4, label="validation ± 1 standard error")
    axes.fill_between(ks, scores - errors, scores + errors, color="C0", alpha=0.15, linewidth=0)
    for place, rival in enumerate(others[:_MAX_RIVALS]):
        line = [trial.k for trial in rival], np.array([trial.score for trial in rival], float)
        axes.plot(
            *line,
            color=f"C{(1, 2, 4, 5, 6, 8, 9)[place]}",
            linewidth=1,
            label=kind_of_trial(rival[0]),
        )
    axes.plot(best.k, best.score, "*", color="C3", markersize=15, label=f"best: k = {best.k}")
    smooth, rules = tuning.within_one_stderr, rules_of_thumb(tuning)
    if "1 SE" in rules:
        label = f"within 1 standard error: k = {smooth.k}"
        axes.plot(
            smooth.k, smooth.score, "s", color="C3", fillstyle="none", markersize=9, label=label
        )
    if "√n/2" in rules:
        axes.axvline(
            tuning.rule_of_thumb,
            color="0.7",
            linestyle=":",
            label=f"√n/2: k = {tuning.rule_of_thumb}",
        )
    axes.set_xticks(ks[:: len(ks) // 17 + 1])
    axes.set(
        xlabel="k",
        ylabel=SCORE_NAMES[tuning.score],
        title=f"{kind_of_trial(best)} ({tuning.method})",
    )
    axes.title.set_fontsize(10)
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2 if others else 3, fontsize=8, frameon=False)


def evaluation(figure: Any, result: Evaluation) -> None:
    axes, name = figure.subplots(), result.main_score
    target = _label(result.model.schema.target)
    axes.set_title(f"{SCORE_NAMES[name]} {number(result.scores[name])} ({result.method})")
    if result.labels is not None:
        _confusion(figure, axes, result, result.labels)
        axes.set(xlabel=f"predicted {target}", ylabel=f"true {target}")
        return
    figure.set_size_inches(5.5, 5.5)
    rows = spaced(len(result.truth), _MAX_DOTS)
    alpha = min(0.8, 15 / len(rows) ** 0.5)
    axes.scatter(
        result.truth[rows], result.predicted[rows], s=12, alpha=alpha, linewidths=0, rasterized=True
    )
    axes.axline((result.truth[0],) * 2, slope=1, color="0.4", linewidth=1)
    both = *axes.get_xlim(), *axes.get_ylim()
    span = min(both), max(both)
    axes.set(xlim=span, ylim=span, xlabel=f"true {target}", ylabel=f"predicted {target}")
    axes.locator_params(nbins=5)


def _confusion(figure: Any, axes: Any, result: Evaluation, labels: list[str]) -> None:
    shown = np.sort(
        np.argsort(-np.bincount(result.truth, minlength=len(labels)), kind="stable")[:_MAX_LABELLED]
    )
    place = np.full(len(labels), len(shown))
    place[shown] = np.arange(len(shown))
    names = [_label(labels[label]) for label in shown]
    if len(shown) < len(labels):
        names.append("(others)")
    n = len(names)
    cells = place.take(result.truth) * n + place.take(result.predicted)
    counts = np.bincount(cells, minlength=n * n).reshape(n, n)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(4.2 + 0.2 * n + 0.05 * max(map(len, names)), 15)
    figure.set_size_inches(side + 1, side)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="share of the true class", shrink=0.7)
    slanted = {"rotation": 45, "ha": "right"} if sum(map(len, names)) > max(40, 2 * n) else {}
    axes.set_xticks(range(n), names, **slanted)
    axes.set_yticks(range(n), names)
    for true, predicted in np.argwhere((counts > 0) | (n <= 10)):
        color = "white" if shares[true, predicted] > 0.55 else "black"
        size = 12 if n <= 10 else 7
        axes.text(
            predicted,
            true,
            counts[true, predicted],
            ha="center",
            va="center",
            color=color,
            size=size,
        )


def _coloring(labels: Sequence[str] | None, values: Any) -> dict[str, Any]:
    """Return matplotlib's keywords to give each class a colour, or to colour amounts on a scale."""
    if labels is None:
        return {"cmap": "viridis", "vmin": values.min(), "vmax": values.max()}
    pairs = colormaps["tab20"](np.arange(20))
    palette = np.vstack([pairs[::2], colormaps["tab20b"](np.arange(0, 20, 2)), pairs[1::2]])
    colors = ListedColormap(palette.take(range(len(labels)), axis=0, mode="wrap"))
    return {"cmap": colors, "vmin": -0.5, "vmax": len(labels) - 0.5}


def _add_legend(
    figure: Any, axes: Any, drawn: Any, dots: Scatter, more: Sequence[Any] = ()
) -> None:
    """Add a legend of the classes or a colour bar of the amounts, and entries for `more`."""
    handles, names = list(more), [handle.get_label() for handle in more]
    if dots.labels is None:
        figure.colorbar(drawn, ax=axes, label=_label(dots.target_name), shrink=0.7)
    else:
        shown = range(min(len(dots.labels), 30))
        handles[:0] = [Line2D([], [], marker="o", linestyle="", color=drawn.cmap(n)) for n in shown]
        names[:0] = [_label(dots.labels[n]) for n in shown]
    if handles:
        title = None if dots.labels is None else _label(dots.target_name)
        columns = 1 + len(handles) // 18
        figure.legend(
            handles, names, title=title, loc="outside right upper", ncols=columns, frameon=False
        )


def scatter_matrix(figure: Any, dots: Scatter) -> None:
    n = len(dots.columns)
    figure.set_size_inches(3.5 + 1.6 * n, 2 + 1.6 * n)
    grid = figure.subplots(n, n, squeeze=False, sharex="col")
    colors = (
        {} if dots.target is None else {"c": dots.target, **_coloring(dots.labels, dots.target)}
    )
    for row, (y_name, ys) in enumerate(dots.columns.items()):
        for column, (x_name, xs) in enumerate(dots.columns.items()):
            axes = grid[row, column]
            heights = np.zeros(len(xs)) if row == column else ys
            size = 0 if row == column else 14 if len(xs) < 500 else 4
            drawn = axes.scatter(
                xs, heights, s=size, alpha=0.7, linewidths=0, rasterized=True, **colors
            )
            if row == column:
                _histogram(axes, xs, dots, drawn)
            axes.tick_params(labelsize=7)
            axes.set_xlabel(_label(x_name) if row == n - 1 else "")
            axes.set_ylabel(_label(y_name) if column == 0 else "")
    if dots.target is not None:
        _add_legend(figure, grid, drawn, dots)


def _histogram(axes: Any, values: Any, dots: Scatter, drawn: Any) -> None:
    filled = ~np.isnan(values)
    if dots.labels is None or len(dots.labels) > 30:
        axes.hist(values[filled], bins=20, color="0.6")
    else:
        classes = range(len(dots.labels))
        parts = [values[filled & (dots.target == label)] for label in classes]
        axes.hist(parts, bins=20, stacked=True, color=[drawn.cmap(label) for label in classes])
    axes.set_yticks([])
    axes.set_ylim(bottom=0)


def decision_regions(figure: Any, regions: Regions, dots: Scatter) -> None:
    figure.set_size_inches(8, 5.5)
    axes = figure.subplots()
    (x_name, xs), (y_name, ys) = dots.columns.items()
    colors = _coloring(dots.labels, dots.target)
    extent = regions.xs[0], regions.xs[-1], regions.ys[0], regions.ys[-1]
    axes.imshow(
        regions.predicted,
        extent=extent,
        origin="lower",
        aspect="auto",
        alpha=0.28,
        interpolation="nearest",
        **colors,
    )
    size = 26 if len(xs) < 500 else 9
    drawn = axes.scatter(
        xs, ys, c=dots.target, s=size, edgecolors="white", linewidths=0.4, **colors
    )
    marks = []
    if len(regions.queries):
        axes.plot(*regions.links.T, color="black", linewidth=0.7)
        ring = {"s": 90, "facecolors": "none", "edgecolors": "black", "label": "neighbour"}
        star = {
            "marker": "*",
            "s": 200,
            "c": "black",
            "edgecolors": "white",
            "label": "query",
            "zorder": 5,
        }
        marks = [
            axes.scatter(*regions.queries.T, **star),
            axes.scatter(*regions.links[:, 1].T, **ring),
        ]
    axes.set(
        xlabel=_label(x_name),
        ylabel=_label(y_name),
        title=f"k = {regions.k}, on these two columns alone",
    )
    _add_legend(figure, axes, drawn, dots, marks)
