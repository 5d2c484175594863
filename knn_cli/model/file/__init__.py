"""The model file, which docs/model-format.md describes."""
