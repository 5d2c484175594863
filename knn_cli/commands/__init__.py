"""One file a command. The command line and the Python API both call these functions.

A command declares its options, drops those that can have no effect, runs its task, and hands the
results to its call's `Session`. It imports its task lazily, which keeps `--help` instant.
"""
