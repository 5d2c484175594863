"""A command's help: `-h` is short, and `--help` has every flag."""

import re
import shutil
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from knn_cli.commands.catalog import COMMANDS, CommandFunction, Option, command_named
from knn_cli.errors import quoted

_MAX_WIDTH = 100
_USAGE_WIDTH = 22  # A longer flag gets a line of its own.
_TAKE_MODELS = ("evaluate", "predict", "neighbors")
_FLAGS_ADVICE = ". A model goes after --model, and a training file after --train"


class Application(TyperGroup):
    """`knn` itself, whose help lists the commands in the same plain form as theirs."""

    def format_help(self, ctx: Any, page: Any) -> None:
        page.write_usage("knn", "COMMAND [OPTIONS]")
        page.write_paragraph()
        page.write_text(self.help)
        with page.section("Commands"):
            page.write_dl(
                [(name, command_named(name).help.partition("\n")[0]) for name in COMMANDS]
            )
        with page.section("Options"):
            flags = self.get_params(ctx)
            page.write_dl([(", ".join(flag.opts), getattr(flag, "help", "")) for flag in flags])
        page.write_paragraph()
        page.write_text("`knn COMMAND -h` shows a command's examples and everyday options.")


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
            advice = _FLAGS_ADVICE if self.name in _TAKE_MODELS else ""
            ctx.fail(f"{quoted(extra[0])} is one argument too many{advice}")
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
    with page.section("Examples"):
        for example in command.examples:  # A backslash lets a long one be copied into a shell.
            page.write(" \\\n    ".join(_broken_at_flags(f"  {example}", page.width - 6)) + "\n")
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


def _broken_at_flags(example: str, width: int) -> list[str]:
    first, *flags = re.split(r" (?=-)", example)
    lines = [first]
    for flag in flags:
        if len(lines[-1]) + 1 + len(flag) <= width:
            lines[-1] += f" {flag}"
        else:
            lines.append(flag)
    return lines
