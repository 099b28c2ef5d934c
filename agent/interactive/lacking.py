"""What the sandbox lacks that the user's own shell has, and how the user can supply it."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from ...utils.formatting import first_few
from ..sandbox.manager import Access
from .project import up_to

_PYTHON_PROJECT = ("pyproject.toml", "requirements.txt", "setup.py", "Pipfile")
_NO_NETWORK = re.compile(
    r"(?i)failure in name resolution|name or service not known|could(?: not|n't) resolve (?:host|proxy)"
    r"|network is unreachable|\b(?:EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED)\b|connection refused"
    r"|failed to establish a new connection|couldn't connect to server|dial (?:tcp|udp)|dns error"
    r"|(?:socket|urlopen error)\b.{0,200}(?:\n.*){0,2}operation not permitted|(?:connect|listen) EPERM"
)
_ABOUT_A_VARIABLE = re.compile(
    r"(?im)^.{0,300}(?:KeyError|unbound variable|env(?:ironment)?[ _]var|not set|must be set).{0,300}"
)
_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9_]{2,}\b")
_NO_MODULE = re.compile(r"No module named '?(\w+)(?![\w.])")
_NO_PACKAGE = re.compile(r"Cannot find (?:module|package) '([@\w][\w./-]*)'")
_NO_PROGRAM = re.compile(r"(?m)(?:^|: )([\w.+-]+): (?:command )?not found$")


def at_start(folder: Path, root: Path, has_python: bool) -> Iterator[str]:
    """Yield a sentence for each environment that the project seems to need and does not have."""

    def has(*names: str) -> bool:
        return any((place / name).exists() for place in up_to(root, folder) for name in names)

    if has(*_PYTHON_PROJECT) and not has_python:
        yield (
            "No virtual environment was found, so the agent may lack the project's Python packages. "
            "Make a .venv, or activate one before you start."
        )
    if has("package.json") and not has("node_modules", ".pnp.cjs"):
        yield "There is no node_modules, so the agent lacks the project's packages. Install them first."


def in_output(output: str, access: Access, files: Collection[str]) -> list[str]:
    """Return a sentence for each thing that commands with this output seem to have failed for want of."""
    found, env = [], dict(access.env)
    if not access.network and _NO_NETWORK.search(output):
        found.append("A command needed the network, which is off. Allow it with --network, or /network on.")
    if variables := _unset_variables(output, env):
        flags = " ".join(f"--env {name}" + "=VALUE" * (name not in os.environ) for name in variables[:5])
        found.append(
            f"The agent does not get your variables. To pass what a command needed, start with {flags}"
        )
    if modules := {*_NO_MODULE.findall(output), *_NO_PACKAGE.findall(output)}:
        modules -= {part.partition(".")[0] for name in files for part in name.split("/")}  # the project's own
    if modules:
        where = env.get("VIRTUAL_ENV") if _NO_MODULE.search(output) else None
        where = where or "the project's environment, such as .venv or node_modules"
        found.append(f"A command could not import {first_few(sorted(modules))}. Install it in {where}.")
    if programs := sorted(set(_NO_PROGRAM.findall(output))):
        found.append(
            f"The sandbox has no {first_few(programs)}. Install it on your PATH. If it is there, "
            "add the folder that it needs to the `readable` setting."
        )
    return found


def _unset_variables(output: str, passed: Collection[str]) -> list[str]:
    """Return the names in errors about variables. One that the user has not set must look like a variable."""
    names = dict.fromkeys(_VARIABLE.findall("\n".join(_ABOUT_A_VARIABLE.findall(output))))
    reads_variables = "environ" in output or "unbound variable" in output
    return [
        name
        for name in names
        if name not in (*passed, "HOME", "TMPDIR")
        and (name in os.environ or (reads_variables and "_" in name))
    ]
