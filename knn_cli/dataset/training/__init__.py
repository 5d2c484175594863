"""From a training file and the options to a dataset and a spec."""
