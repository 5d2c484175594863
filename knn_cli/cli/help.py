"""A command's help: `-h` is short, and `--help` has every flag."""

import shutil
from typing import Any

import typer
from typer.core import TyperCommand

from knn_cli.cli.binding import CommandFunction, Option, command_named

_MAX_WIDTH = 100
_USAGE_WIDTH = 22  # A longer flag gets a line of its own.


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Only split the words, since each `Flag` checks its own value, as it does a config's.

        typer's own checks would import pydantic, which is a quarter of a small job's time.
        """
        given, extra, _ = self.make_parser(ctx).parse_args(list(args))
        if ctx.resilient_parsing:  # The shell is asking for completions.
            return super().parse_args(ctx, args)
        if given.pop("help", False):
            typer.echo(help_text(str(self.name), is_short="--help" not in args))
            raise typer.Exit
        if extra:
            ctx.fail(f"Got unexpected extra argument(s) ({' '.join(extra)})")
        ctx.params.update(given)
        return []


def help_text(name: str, is_short: bool) -> str:
    command = command_named(name)
    page = typer.Context.formatter_class(width=min(shutil.get_terminal_size().columns, _MAX_WIDTH))
    arguments = [option for option in command.options.values() if option.flag.positional]
    words = [each.usage if each.flag.required else f"[{each.usage}]" for each in arguments]
    page.write_usage(f"knn {name}", " ".join([*words, "[OPTIONS]"]))
    page.write_paragraph()
    page.write_text(command.help)
    with page.section("Examples"):  # They are not wrapped, so that they can be copied.
        page.write("".join(f"  {example}\n" for example in command.examples))
    for title, options in _sections(command, is_short).items():
        with page.section(title):
            page.write_dl([(option.usage, option.help) for option in options], _USAGE_WIDTH)
    if is_short:
        page.write_paragraph()
        page.write_text(f"These are the everyday options. `knn {name} --help` lists them all.")
    return page.getvalue().rstrip("\n")


def _sections(command: CommandFunction, is_short: bool) -> dict[str, list[Option]]:
    options = list(command.options.values())
    if is_short:
        return {"Options": [option for option in options if option.level == "everyday"]}
    sections: dict[str, list[Option]] = {}
    for option in sorted(options, key=lambda option: option.level == "expert"):
        title = "For experts" if option.level == "expert" else option.panel
        sections.setdefault(title, []).append(option)
    return sections
