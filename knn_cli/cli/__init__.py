"""The command line: typer, the help, the outputs, and one boundary for errors."""
