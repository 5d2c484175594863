"""What encoding did to the user's cells, counted over any number of batches."""

from collections import Counter
from dataclasses import dataclass, field

from knn_cli.errors import counted, quoted

_MOST_COLUMNS = 6


@dataclass
class Remarks:
    filled: Counter[str] = field(default_factory=Counter)  # Missing numbers, by column.
    unseen: Counter[str] = field(default_factory=Counter)  # Unknown category values, by column.
    respelled: dict[str, tuple[str, str]] = field(default_factory=dict)  # One example a column.
    unusable: int = 0
    wordless: int = 0

    def add(self, other: "Remarks") -> None:
        self.filled += other.filled
        self.unseen += other.unseen
        self.respelled = other.respelled | self.respelled
        self.unusable += other.unusable
        self.wordless += other.wordless

    def notes(self, source: str, fate_of_unusable: str = "got an empty prediction") -> list[str]:
        notes = []
        if +self.filled:
            notes.append(
                f"{source}: filled {counted(self.filled.total(), 'missing number')} with the "
                f"training median ({_by_column(self.filled)})."
            )
        if +self.unseen:
            notes.append(
                f"{source}: {counted(self.unseen.total(), 'cell')} held a value unseen in "
                f"training, taken as equally far from all ({_by_column(self.unseen)})."
            )
        for name, (cell, value) in list(self.respelled.items())[:_MOST_COLUMNS]:
            notes.append(
                f"{source}: in {quoted(name)}, spellings such as {quoted(cell)} and "
                f"{quoted(value)} count as one value; --case-sensitive keeps cases apart."
            )
        if self.wordless:
            notes.append(
                f"{source}: {counted(self.wordless, 'row')} had no known word, and so no real "
                "neighbour."
            )
        if self.unusable:
            notes.append(
                f"{source}: {counted(self.unusable, 'row')} with no usable feature "
                f"{fate_of_unusable}."
            )
        return notes


def _by_column(counts: Counter[str]) -> str:
    every = (+counts).most_common()
    rest = f", and {len(every) - _MOST_COLUMNS:,} more" if len(every) > _MOST_COLUMNS else ""
    return ", ".join(f"{name} {count:,}" for name, count in every[:_MOST_COLUMNS]) + rest
