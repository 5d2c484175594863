"""The readers, one for each format. `input` opens a file, and `compression` decompresses it."""
