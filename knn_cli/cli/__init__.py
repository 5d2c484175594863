"""The command line: typer, the config file, one short file a command, one error boundary."""
