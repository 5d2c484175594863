"""Prints docs/commands.md from the commands' own declarations: `make docs`."""

from knn_cli.cli.binding import COMMANDS, command_named
from knn_cli.flags import spelled

# Groups of options that several commands take are listed once, at the end.
SHARED = ("Columns", "Model", "Cross-validation", "Search", "Reading", "General")


def row(option):
    flag = option.flag
    name = ", ".join(f"`{name}`" for name in option.spellings if name not in ("--k", "--p"))
    usage = (
        f"`{flag.metavar}`" if flag.positional else name + f" `{flag.metavar}`" * bool(flag.metavar)
    )
    return f"| {usage} | {option.help}{' Required.' * flag.required} |"


def table(options):
    return ["| Option | Meaning |", "| --- | --- |", *map(row, options), ""]


def reference():
    lines = [
        "# Command reference",
        "",
        "Generated from the code by `make docs`. Output columns, JSON keys, exit codes and",
        "configs are in [Scripting](scripting.md).",
        "",
    ]
    commands = {name: command_named(name) for name in COMMANDS}
    shared = {}
    for command in commands.values():
        for name, option in command.options.items():
            if option.panel.startswith(SHARED):
                shared.setdefault(option.panel, {})[name] = option
    for name, command in commands.items():
        lines += [f"## knn {name}", "", command.help, "", "```text", *command.examples, "```", ""]
        lines += table(option for option in command.options.values() if option.panel not in shared)
        taken = []
        for panel, options in shared.items():
            own = [key for key, option in command.options.items() if option.panel == panel]
            some = f" ({', '.join(f'`{spelled(key)}`' for key in own)})" * (len(own) < len(options))
            taken += [panel.split(" (")[0] + some] * bool(own)
        lines += [f"[Shared options](#shared-options): {'; '.join(taken)}.", ""]
    lines += ["## Shared options", "", "Lists take commas and can be repeated.", ""]
    for panel, options in shared.items():
        lines += [f"### {panel}", "", *table(options.values())]
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference(), end="")
