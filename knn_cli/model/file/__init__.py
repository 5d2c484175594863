"""The model file, which docs/reference/model-format.md describes."""
