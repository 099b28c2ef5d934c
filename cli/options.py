"""Options that several commands share. Their values are checked in one place, by `config.Settings`."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ..errors import UserError

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Combine several option decorators into one."""

    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def setting(flag: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, metavar=metavar, help=text)


def path(flag: str, metavar: str, text: str, required: bool = False) -> Callable[[Any], Any]:
    return click.option(flag, type=click.Path(path_type=Path), metavar=metavar, help=text, required=required)


def take_session_flags(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove and return the flags that are arguments of `Session`. The rest are settings."""
    names = ("agent", "check", "yes", "network", "resume", "env")
    return {name: flags.pop(name) for name in names if name in flags}


def _variables(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """Turn each NAME or NAME=VALUE into a variable. No message repeats a value, which may be a secret."""
    variables = {}
    for name, has_value, value in (item.partition("=") for item in given):
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise UserError("--env takes NAME or NAME=VALUE, with only letters, digits and _ in the name.")
        if name in ("HOME", "TMPDIR"):
            raise UserError(
                f"A sandbox has a {name} of its own, and cannot write to yours. Leave out --env {name}."
            )
        if not has_value and name not in os.environ:
            raise UserError(
                f"--env {name} names a variable that is not set. Export it, or give {name}=VALUE."
            )
        variables[name] = value if has_value else os.environ[name]
    return variables


def _typed_and_inherited(
    ctx: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the variables given as NAME=VALUE, and those given as NAME."""
    variables = _variables(ctx, option, given)
    typed = {name: value for name, value in variables.items() if f"{name}={value}" in given}
    return typed, {name: value for name, value in variables.items() if name not in typed}


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
tasks = click.option(
    "--tasks",
    "folders",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A folder of tasks; may be repeated. Default: those from `init`, or else the bundled tasks.",
)
env = click.option(
    "--env",
    multiple=True,
    callback=_variables,
    metavar="NAME[=VALUE]",
    help="Set a variable in the sandbox, by default to your own value; may be repeated.",
)
task_env = click.option(
    "--env",
    multiple=True,
    callback=_typed_and_inherited,
    metavar="NAME[=VALUE]",
    help="Set a variable for the tests; may be repeated. Without VALUE, yours is used, and kept private.",
)
project = together(
    setting(
        "--python", "PATH", "An interpreter with the project's dependencies. Default: the project's own."
    ),
    task_env,
    click.option(
        "--path",
        "paths",
        multiple=True,
        metavar="PATH",
        help="Make tasks only from this file or folder of the project; may be repeated.",
    ),
)
sandbox = setting("--sandbox", "KIND", "auto, bubblewrap, landlock or seatbelt; `none` runs unconfined.")
model_details = together(
    setting("--base-url", "URL", "The address of the model's server."),
    setting("--window", "TOKENS", "The model's context window, where it is not known."),
    setting("--price", "IN,OUT", "Dollars per million tokens, where it is not known."),
    setting("--effort", "LEVEL", "How much it thinks: none, low, medium, high or max. Default: its own."),
)
_MODELS = "anthropic/NAME, openai/NAME, ollama/NAME, compat/NAME or embedded/ID. Default: the embedded model."
model = together(setting("--model", "MODEL", _MODELS), model_details)
editor_model = together(
    setting("--editor-model", "MODEL", "The model that makes edits. Default: the same."),
    setting("--editor-base-url", "URL", "The address of its server."),
    setting("--editor-price", "IN,OUT", "Its price."),
    setting("--editor-effort", "LEVEL", "How much it thinks."),
)
max_cost = setting("--max-cost", "DOLLARS", "A hard cap on spending. Default: 10.")
max_rounds = setting(
    "--max-rounds", "N", "How often an agent is sent back after failing the tests. Default: 2."
)
trials = together(
    max_cost,
    setting("--max-hours", "HOURS", "A hard cap on time. Default: 10."),
    setting("--workers", "N", "Trials at a time. Default: 1 for a local model, else 4."),
    setting(
        "--scheduler", "ADDRESS", "Run on the workers of this Dask scheduler, by default on all of them."
    ),
    max_rounds,
    sandbox,
)
session = together(
    setting("--agent", "AGENT", "seed, best (the default), RUN:N or a folder."),
    setting("--check", "CMD", "A shell command that tests the work. The agent may always run it."),
    click.option("--yes", "-y", is_flag=True, help="Let the agent run commands without asking."),
    click.option("--network", is_flag=True, help="Let the agent use the network."),
    env,
    model,
    max_cost,
    max_rounds,
    sandbox,
)
replay = click.option(
    "--replay/--no-replay", default=None, help="Share the replies to identical requests. Default: on."
)
seed = setting("--seed", "N", "The seed for random choices. Default: 0.")
policy = setting("--policy", "NAME", "clade (the default), hgm, dgm, sica, hill or aide.")
budget = setting("--budget", "TRIALS", "Search trials, with an edit counted as five. Default: 540.")
origin = click.option(
    "--from", "origin", metavar="AGENT", help="The agent to start from. Default: your current agent."
)
