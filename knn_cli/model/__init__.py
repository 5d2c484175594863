"""A fitted model: fitting it, what it can answer, and its file."""
