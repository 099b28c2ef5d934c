"""The container engine: Podman or Docker, through its command."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ....errors import UserError
from ..manager import SandboxManager

IMAGE_NAME = r"[A-Za-z0-9][A-Za-z0-9_.:/@-]*"  # so it is never read as an option
ANSWER_SECONDS = 120
# An engine copies proxy settings, which can hold passwords, from its own environment into containers.
_ENGINE_VARIABLES = re.compile(r"PATH$|HOME$|USER$|TMPDIR$|XDG_|DBUS_|DOCKER_|CONTAINERS_")


class Unavailable(UserError):
    """This machine has no engine, or no usable copy of the image."""


@dataclass(frozen=True)
class Engine:
    """Podman or Docker."""

    name: str  # of its command

    def ask(self, *arguments: str, seconds: float = ANSWER_SECONDS, env: dict[str, str] | None = None) -> str:
        """Run one of its commands. Raises Unavailable with the engine's error message."""
        try:
            done = subprocess.run(
                [self.name, *arguments],
                env=env or environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise Unavailable(f"{self.name} took over {seconds:g} s") from None
        if done.returncode:
            raise Unavailable(last_error_line(done.stderr))
        return done.stdout.strip()

    def identify(self, image: str) -> str:
        """Return the image's id. Nothing is pulled."""
        try:
            return self.ask("image", "inspect", "--format", "{{.Id}}", "--", image)
        except Unavailable as reason:
            raise Unavailable(f"Get it with `{self.name} pull {image}`. {self.name} says: {reason}") from None

    def build(self, context: Path, image: str, seconds: float) -> None:
        """Build an image. That may need the network, so it keeps the user's proxies."""
        proxies = {key: value for key, value in os.environ.items() if key.lower().endswith("_proxy")}
        options = ["--quiet", "--force-rm", f"--tag={image}"]
        self.ask("build", *options, "--", str(context), seconds=seconds, env=environment() | proxies)


def of(sandboxes: SandboxManager) -> Engine:
    """Return the sandbox's engine. Raises Unavailable if it is not installed."""
    wanted = ["podman", "docker"] if sandboxes.engine == "auto" else [sandboxes.engine]
    if sys.platform != "linux":
        raise Unavailable("Tasks with an image run only on Linux.")
    for program in wanted:
        if shutil.which(program):
            return Engine(program)
    raise Unavailable(f"Tasks with an image need {' or '.join(wanted)}. Install it.")


def environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if _ENGINE_VARIABLES.match(key)}


def last_error_line(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip() and "--help" not in line]
    return lines[-1].removeprefix("Error: ")[:300] if lines else "it gave no reason"
