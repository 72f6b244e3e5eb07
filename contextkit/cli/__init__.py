"""The command line. A command's module is imported only when that command is run or listed."""

import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any, ClassVar

import typer
from typer.core import TyperGroup

from contextkit.errors import ContextkitError

# Each is "module:name" within this package, and names a function or a typer.Typer.
COMMANDS = {
    "run": "run:run",
    "replay": "replay:replay_logs",
    "stats": "stats:stats",
    "inspect": "inspect:inspect",
    "recall": "recall:recall",
    "demo": "demo:demo",
    "policy": "policy:app",
    "proxy": "proxy:proxy",
    "memory": "memory:app",
    "mcp": "mcp:mcp",
    "gc": "gc:gc",
    "erase": "erase:erase",
    "copy": "copy:copy",
}
EVAL_COMMANDS = {
    "handover": "eval_handover:handover",
    "membership": "eval_capacity:membership",
    "sequence": "eval_capacity:sequence",
    "retention": "eval_retention:retention",
    "stability": "eval_stability:stability",
    "break-even": "eval_break_even:break_even",
}


class _Commands(TyperGroup):
    places: ClassVar[dict[str, str]] = COMMANDS

    def list_commands(self, ctx: Any) -> list[str]:
        return [*self.places, *super().list_commands(ctx)]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.places:
            return super().get_command(ctx, cmd_name)
        module, name = self.places[cmd_name].split(":")
        target = getattr(import_module(f"{__name__}.{module}"), name)
        holder = typer.Typer()
        if isinstance(target, typer.Typer):
            holder.add_typer(target, name=cmd_name)
        else:
            # What follows the name of the command to be run belongs to that command, with or without `--`.
            holder.command(cmd_name, context_settings={"allow_interspersed_args": cmd_name != "run"})(target)
        return typer.main.get_group(holder).commands[cmd_name]


class _EvalCommands(_Commands):
    places = EVAL_COMMANDS


app = typer.Typer(
    cls=_Commands,
    help="Keep an LLM agent's request within the window without losing anything.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(
    typer.Typer(
        cls=_EvalCommands,
        help="Run experiments on handover, retention, stability, cost and capacity.",
        no_args_is_help=True,
    ),
    name="eval",
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"contextkit {version('contextkit')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="contextkit")
    except ContextkitError as error:
        print(f"contextkit: {error}", file=sys.stderr)
        sys.exit(1)
