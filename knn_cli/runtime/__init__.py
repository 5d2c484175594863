"""How a command runs: its threads, cores, cluster, signals and progress."""
