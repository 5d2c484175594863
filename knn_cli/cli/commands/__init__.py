"""One file a command. Each imports its task lazily, which keeps `--help` instant."""
