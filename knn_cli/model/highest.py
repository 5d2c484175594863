"""`predict --top`: keeping the queries with the highest predictions, while a file streams past."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.dataset.queries.file import Queries
from knn_cli.errors import UsageError, counted, quoted
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.reader import Batch
from knn_cli.model.model import Model
from knn_cli.model.reasons import levels_of, watched_class
from knn_cli.plain_data import plain_data
from knn_cli.table.cells import Cells
from knn_cli.table.column import Column, joined
from knn_cli.table.table import Table

# Levels are compared to this many significant bits, so that rounding errors do not break ties.
_SIGNIFICANT_BITS = 36


@plain_data
class _Ranked:
    """Some queries, both as typed and as read, with the level of each one's prediction."""

    batch: Batch
    table: Table
    levels: Floats

    def highest(self, n_rows: int) -> _Ranked:
        """Return the highest rows that have a level, in order. Ties keep the file's order."""
        order: Ints = np.lexsort((self.table.row_numbers, -self.levels))
        rows = order[: min(n_rows, np.count_nonzero(~np.isnan(self.levels)))]
        table = self.table.take(rows)
        columns = {name: _compact(column) for name, column in table.columns.items()}
        return _Ranked(self.batch.take(rows), replace(table, columns=columns), self.levels[rows])

    @classmethod
    def joined(cls, parts: Sequence[_Ranked]) -> _Ranked:
        tables = [part.table for part in parts]
        table = Table(
            tables[0].source,
            {name: joined([each[name] for each in tables]) for name in tables[0].columns},
            np.concatenate([each.lines for each in tables]),
            np.concatenate([each.row_numbers for each in tables]),
        )
        batch = parts[0].batch.joined([part.batch for part in parts])
        return cls(batch, table, np.concatenate([part.levels for part in parts]))


def keep_highest(model: Model, queries: Queries, n_rows: int) -> None:
    """Read all the queries, and narrow them to the highest `n_rows`, in order."""
    watched = watched_class(model)
    if model.labels is not None and watched is None:
        raise UsageError(
            f"--top ranks by one class's share of the vote, and there are {len(model.labels):,} "
            f"classes. Name one with --cutoff, as in --cutoff {quoted(f'{model.labels[0]}=0.5')}."
        )
    model.expect(queries.expected_rows)
    n_ranked = n_rows + 1  # One more shows whether the cut falls within a tie.

    def rank(batch: Batch, table: Table) -> tuple[_Ranked, EncodingNotes]:
        encoded = model.encode(table)
        (answers,) = model.answer(encoded, [model.rule], "shares")
        encoded.notes.alone = int(np.count_nonzero(encoded.usable & ~answers.is_answered))
        fraction, exponent = np.frexp(levels_of(model, answers, watched))
        levels = np.ldexp(np.rint(fraction * 2**_SIGNIFICANT_BITS), exponent - _SIGNIFICANT_BITS)
        levels[~(encoded.usable & answers.is_answered)] = np.nan
        return _Ranked(batch, table, levels).highest(n_ranked), encoded.notes

    held: list[_Ranked] = []
    notes = EncodingNotes()
    for part, part_notes in queries.map(rank, 8, "Ranking"):
        held.append(part)
        notes.add(part_notes)
        if sum(len(each.levels) for each in held) > 2 * n_rows:
            held = [_Ranked.joined(held).highest(n_ranked)]
    if not held:
        return
    ranked = _Ranked.joined(held).highest(n_ranked)
    kept = ranked.highest(n_rows)
    label = None if watched is None else (model.labels or ())[watched]
    summary = _summary(ranked.levels, n_rows, notes.n_rows, label)
    queries.narrow_to(
        kept.batch, kept.table, [*notes.about(kept.table.source, "got no rank"), summary]
    )


def _summary(levels: Floats, n_wanted: int, n_queries: int, label: str | None) -> str:
    """Say what was kept. `levels` is sorted, and includes that of the first row that was not."""
    by = "prediction"
    if label is not None:
        by = f"share of the vote for {quoted(label)}, which --proba shows"
    summary = (
        f"Kept the {len(levels[:n_wanted]):,} of {counted(n_queries, 'row')} with the highest {by}."
    )
    if len(levels) > n_wanted and levels[-1] == levels[-2]:
        summary += (
            f" The last {int((levels[:-1] == levels[-1]).sum()):,} tied with rows further down the "
            "file, which were left out. A larger -k, or --thorough, gives fewer ties."
        )
    return summary


def _compact(column: Column) -> Column:
    """Return the column without the values that only dropped rows had, so that they are freed."""
    if column.codes is None:
        return column
    cells = Cells(column.codes, column.values).compact()
    return replace(column, codes=cells.codes, values=cells.values, values_cache={})
