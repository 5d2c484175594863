"""One reader for each format. `input` opens a file, and `compression` unpacks it."""
