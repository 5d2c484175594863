"""Connecting commands to typer, by declaring a flag for each of their options."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from knn_cli.calls.call import Call
from knn_cli.cli.session import shell_session
from knn_cli.commands.catalog import CommandFunction, Option
from knn_cli.display.messages import say
from knn_cli.errors import UsageError
from knn_cli.flags import flag_name


def callback_for(command: CommandFunction) -> Callable[..., None]:
    """Return a function for typer to call, which has one parameter for each option."""

    def invoke(**given: Any) -> None:
        _invoke(command, {n: value for n, value in given.items() if value not in (None, [], ())})

    parameters = list(map(_as_parameter, command.options.values()))
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke


def _invoke(command: CommandFunction, typed: dict[str, Any]) -> None:
    values = {}
    for name, given in typed.items():
        try:
            values[name] = _typed_value(command.options[name], given)
        except ValueError as error:
            raise UsageError(f"{flag_name(name)} {error}") from None
    if "config" in typed:  # A typed flag overrides the config, which overrides the default.
        configured, notes = command.configured(values["config"], typed)
        values |= configured
        say("Note", notes)
    for name, option in command.options.items():
        if option.flag.required and name not in values:
            missing = option.flag.metavar if option.flag.positional else flag_name(name)
            described = option.flag.help
            raise UsageError(f"{missing} is missing: {described[0].lower()}{described[1:]}")
    command.run(Call(typed.keys(), shell_session), values)


def _as_parameter(option: Option) -> inspect.Parameter:
    """Describe the option as a function's parameter, which is the form that typer reads."""
    flag = option.flag
    # Options are declared as lists, or typer would keep only the last of two values.
    kind: Any = list[str] if flag.metavar else list[bool] if flag.negatable else bool
    if flag.positional:
        kind = str
        info = typer.Argument(metavar=flag.metavar, help=option.help, show_default=False)
    else:
        info = typer.Option(
            *option.spellings,
            metavar=flag.metavar or None,
            help=option.help,
            show_default=False,
            autocompletion=(lambda: list(flag.choices)) if flag.choices else None,
        )
    annotation = Annotated[kind | None, info]
    default = inspect.Parameter.empty if flag.positional and flag.required else None
    return inspect.Parameter(
        option.field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _typed_value(option: Option, given: Any) -> Any:
    """Parse what typer found for this option on the command line."""
    if isinstance(given, list | tuple) and not option.flag.many:
        if len(given) > 1:
            raise ValueError(f"is given {len(given)} times, but takes one value.")
        given = given[0]
    if isinstance(given, bool):
        return given
    return option.flag.value_of(given, split_commas=True)
