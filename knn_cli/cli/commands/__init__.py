"""One file a command. Tasks are imported inside the commands, which keeps `--help` instant."""
