"""What cells mean: numbers, units, dates, durations, vectors and gaps."""
