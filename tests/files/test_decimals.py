import random
import re

import numpy as np
import pytest

from knn_cli.files.csv.decimals import read_decimals


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("longest", [3, 9, 20])
def test_it_reads_what_float_does_or_declines(mark, longest):
    rng = random.Random(longest)
    letters = "0123456789" * 6 + mark * 5 + "-.,e /:é\x10"
    cells = [
        rng.choice(["", "-"]) + "".join(rng.choices(letters, k=rng.randrange(longest)))
        for _ in range(30_000)
    ]
    data = ("9" * 15 + ";" + ";".join(cells) + ";").encode()
    breaks = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(";"))
    numbers, is_read = read_decimals(data, breaks[:-1] + 1, breaks[1:], mark)
    expected = [
        bool(re.fullmatch(rf"-?\d*[{mark}]?\d*", cell)) and 0 < sum(map(str.isdigit, cell)) <= 15
        for cell in cells
    ]
    assert is_read.tolist() == expected
    floats = [float(cell.replace(",", ".")) for cell, is_plain in zip(cells, expected) if is_plain]
    assert numbers[is_read].tobytes() == np.array(floats).tobytes()
