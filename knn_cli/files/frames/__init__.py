"""pandas data frames as inputs and outputs, for the Python API."""
