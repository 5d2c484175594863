"""The application, and the one boundary where errors become messages and exit codes."""

import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from knn_cli.cli.binding import callback_for
from knn_cli.cli.help import Application, Command
from knn_cli.commands.catalog import COMMANDS, command_named
from knn_cli.display.messages import say
from knn_cli.errors import KnnError, is_closed_pipe, is_out_of_memory
from knn_cli.version import __version__

_HELP = """k-nearest neighbours for a CSV file: exact, fast, and with no code to write.

Start with `knn inspect data.csv`, then `knn evaluate data.csv --target COLUMN`."""

_CONTEXT = {"help_option_names": ["-h", "--help"]}


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"knn {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


def build(with_options: bool = True) -> typer.Typer:
    """Build the application with every command.

    If `with_options` is false, the commands have no options, which is enough for --help.
    """
    app = typer.Typer(
        name="knn",
        cls=Application,
        help=_HELP,
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings=_CONTEXT,
    )
    for name in COMMANDS:
        _add_command(app, name, with_options)
    return app


def _add_command(app: typer.Typer, name: str, with_options: bool = True) -> None:
    command = command_named(name)
    register = app.command(name, cls=Command, help=command.help, context_settings=_CONTEXT)
    register(callback_for(command) if with_options else lambda: None)


def _invoke(arguments: list[str]) -> Any:
    """Run the command. Declaring options takes a while, so only its own are declared."""
    if arguments and arguments[0] in COMMANDS:
        app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
        _add_command(app, arguments[0])
        return app(arguments[1:], prog_name=f"knn {arguments[0]}", standalone_mode=False)
    app = build(with_options=arguments not in (["-h"], ["--help"], ["--version"]))
    return app(arguments, prog_name="knn", standalone_mode=False)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    try:
        return int(_invoke(list(arguments)) or 0)
    except KeyboardInterrupt:
        return 130
    except SystemExit as stop:  # typer and rich both turn a closed pipe into exit 1.
        return 0 if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    except typer.TyperException as error:
        if arguments:
            command = f"knn {arguments[0]}" if arguments[0] in COMMANDS else "knn"
            message = error.format_message().rstrip(".")
            stop_mark = "" if message.endswith("?") else "."
            say("Error", [f"{message}{stop_mark} See `{command} --help`."])
        else:
            typer.echo(error.format_message())  # With no arguments, the message is the help.
        return error.exit_code
    except Exception as error:
        # knn's own output turns a closed pipe into BrokenPipeError on every system. Help is printed
        # by typer, which passes on whatever error the system gave.
        is_help = not {"-h", "--help", "--version"}.isdisjoint(arguments) or not arguments
        if isinstance(error, BrokenPipeError) or (is_help and is_closed_pipe(error)):
            return 0
        if os.environ.get("KNN_DEBUG") == "1":
            sys.excepthook(type(error), error, error.__traceback__)
        say("Error", [_message_for(error)])
        return error.exit_code if isinstance(error, KnnError) else 1


def _message_for(error: Exception) -> str:
    if isinstance(error, KnnError):
        return str(error)
    if is_out_of_memory(error):
        return "Out of memory. Use fewer rows or columns, a smaller k, or --jobs 1."
    return (
        f"knn failed unexpectedly ({type(error).__name__}: {error}). This is a bug; "
        "KNN_DEBUG=1 shows where."
    )
