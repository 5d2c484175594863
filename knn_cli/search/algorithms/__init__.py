"""The algorithms that find each query's candidates."""
