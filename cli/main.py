"""The `cladewright` command."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from importlib import import_module
from typing import Any

import click

from ..errors import UserError
from ..utils import interrupts
from ..utils.formatting import printable
from . import options

COMMANDS = [
    "solve",
    "undo",
    "smoke",
    "init",
    "evolve",
    "eval",
    "compare",
    "race",
    "runs",
    "show",
    "report",
    "use",
    "export",
    "tasks",
    "simulate",
    "doctor",
]


class Commands(click.Group):
    """Each command is the function of its name in the module of its name, imported when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f".commands.{cmd_name}", __package__), cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _refuse_repeats(self, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:  # click would swallow its message
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            _print_error(str(interrupt) or "Stopped.")
            ctx.exit(130)


@click.group(
    cls=Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("--continue", "-c", "resume", is_flag=True, help="Reopen this folder's last conversation.")
@options.session
@click.version_option(package_name="cladewright")
@click.pass_context
def cladewright(ctx: click.Context, /, **flags: Any) -> None:
    """A small coding agent that rewrites its own prompt and tools, and tells you whether that helped.

    With no command, it opens a REPL in the current folder. The options here are the REPL's.
    """
    if not ctx.invoked_subcommand:
        gc.disable()  # imports make no garbage, and looking for it would delay the prompt
        from .repl.loop import repl

        gc.freeze()
        gc.enable()
        repl(**flags)
    elif any(flags.values()):
        raise UserError(
            f"Options before a command are the REPL's. Put them after `{ctx.invoked_subcommand}`."
        )


def _refuse_repeats(command: click.Command, arguments: list[str]) -> None:
    """Refuse an option that takes one value and is given twice. Click would keep the last in silence."""
    ctx = click.Context(command, resilient_parsing=True)  # other mistakes are left to click
    _, rest, given = command.make_parser(ctx).parse_args(list(arguments))
    for option in given:
        takes_one = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        if takes_one and given.count(option) > 1:
            raise UserError(f"{option.opts[0]} takes one value, and was given more than once. Keep one.")
    if isinstance(command, click.Group) and rest and (inner := command.get_command(ctx, rest[0])):
        _refuse_repeats(inner, rest[1:])


def main(arguments: list[str] | None = None) -> None:
    # Small matrices gain nothing from threads, which would compete with the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as Python does for standard error
    interrupts.listen()
    try:
        cladewright.main(arguments, prog_name="cladewright")
    except UserError as error:
        _print_error(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        _print_error(f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
        sys.exit(1)


def _skip_last_collection() -> None:
    """Save up to half a second at exit. Not while threads run: one in OpenSSL would crash at its clean-up."""
    if threading.active_count() == 1:
        gc.freeze()


def _print_error(message: str) -> None:
    click.echo(printable(message), err=True)
