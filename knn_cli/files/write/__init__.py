"""The sinks, one for each format. `output` makes a file appear whole or not at all."""
