"""Reading many short decimal numbers at once, straight from a file's bytes.

This is several times as quick as a parser that goes a character at a time, and it lets threads
share the work. Eight characters are loaded as one 64-bit integer, a *word*, whose lowest byte is
the first character. Each step then works on all eight together.
"""

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints

WORD = 8
# Two words, of which one byte may be the mark. Fifteen digits are exact in a float, and so is any
# power of ten that divides them. So the quotient is the float nearest to the decimal.
MOST_DIGITS = 15
_POWERS = 10.0 ** np.arange(2 * WORD + 1)


def last_bytes(data: bytes, ends: Ints, lengths: Ints) -> Ints:
    """The word before each end, in which all but the last `lengths` bytes are 0.

    The data must have a word before the first end.
    """
    every_word = np.ndarray(len(data) - WORD + 1, "<u8", data, strides=(1,))
    words: Ints = every_word[ends - WORD]
    unwanted_bits = ((WORD - lengths) << 3).view(np.uint64)
    words >>= unwanted_bits
    words <<= unwanted_bits
    return words


def read_decimals(data: bytes, starts: Ints, ends: Ints, mark: str) -> tuple[Floats, Bools]:
    """Each cell's number, and whether the cell is just up to 15 digits, a minus and a mark.

    The data must have two words before the first cell.
    """
    is_negative = np.frombuffer(data, np.uint8).take(starts) == ord("-")
    lengths = ends - starts - is_negative
    whole, n_decimals, n_marks, is_read = _read_word(data, ends, np.minimum(lengths, WORD), mark)
    if lengths.max() > WORD:
        earlier = (lengths - WORD).clip(0, WORD)
        high, more_decimals, more_marks, is_valid = _read_word(data, ends - WORD, earlier, mark)
        whole += high * np.where(n_marks, 10 ** (WORD - 1), 10**WORD)
        n_decimals += more_decimals + WORD * more_marks
        n_marks += more_marks
        is_read &= is_valid & (lengths - n_marks <= MOST_DIGITS)
    is_read &= (n_marks <= 1) & (lengths > n_marks)
    numbers = (
        whole / _POWERS.take(n_decimals, mode="clip") if n_marks.any() else whole.astype(float)
    )
    if is_negative.any():
        numbers *= 1 - 2 * is_negative.view(np.int8)
    return numbers, is_read


def _read_word(data: bytes, ends: Ints, lengths: Ints, mark: str) -> tuple[Ints, Ints, Ints, Bools]:
    """(the digits as a whole number, those after the mark, the marks, whether that is all)."""
    words = last_bytes(data, ends, lengths)
    # The digits' codes are 0x30 to 0x39. No cell holds a zero byte, so those are leading zeros.
    characters = words.view(np.uint8)
    marks = (characters == ord(mark)).view("<u8")
    characters ^= (characters != 0).view(np.uint8) * np.uint8(0x30)
    n_marks = np.bitwise_count(marks)
    n_decimals = np.zeros_like(n_marks)
    if n_marks.any():
        before = marks - (marks > 0)  # Every bit of the bytes before the mark.
        after = ~(before | marks * 0xFF)
        n_decimals = (np.bitwise_count(after) >> 3) * n_marks
        words = (words & before) << 8 | words & after  # The earlier digits close the gap.
    is_valid = (words.view(np.uint8) > 9).view("<u8") == 0
    # Neighbouring digits are joined into twos, the twos into fours, and the fours into one.
    words = (words * (10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF
    words = (words * (100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF
    words = words * (10_000 << 32 | 1) >> 32
    return words.view(np.int64), n_decimals, n_marks, is_valid
