"""Prints docs/reference/commands.md from the commands' own declarations: `make docs`."""

from knn_cli.commands.catalog import COMMANDS, command_named
from knn_cli.flags import flag_name

# Groups of options that several commands take are listed once, at the end.
SHARED = ("Columns", "Model", "Cross-validation", "Speed", "Reading", "General")


def row(option):
    flag = option.flag
    name = ", ".join(f"`{name}`" for name in option.spellings if name not in ("--k", "--p"))
    if flag.positional:
        usage = f"`{flag.metavar}`"
    else:
        usage = f"{name} `{flag.metavar}`" if flag.metavar else name
    return f"| {usage} | {option.help} |"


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
            title = panel.split(" (")[0]
            if len(own) == len(options):
                taken.append(title)
            elif own:
                taken.append(f"{title} ({', '.join(f'`{flag_name(key)}`' for key in own)})")
        lines += [f"[Shared options](#shared-options): {'; '.join(taken)}.", ""]
    lines += ["## Shared options", "", "Lists take commas and can be repeated.", ""]
    for panel, options in shared.items():
        lines += [f"### {panel}", "", *table(options.values())]
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference(), end="")
