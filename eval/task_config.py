"""A task's `task.toml`: its keys, and which of them may go together."""

import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ..agent.runners import RUNNERS
from ..agent.sandbox.container.engine import IMAGE_NAME
from ..agent.types import Check
from ..config import Amount, AnyCase, Limits, parse, read_toml
from ..errors import UserError
from .toolchains import Toolchain

Split = Literal["train", "holdout", "sealed"]
SPLITS: tuple[Split, ...] = get_args(Split)
Words = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
ImageName = Annotated[str, Field(pattern=f"^({IMAGE_NAME})?$")]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class TaskConfig(BaseModel):
    """The keys of `task.toml`; docs/tasks.md explains them."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    family: Annotated[str, AnyCase] = ""
    split: Annotated[Split | None, AnyCase] = None
    kind: Annotated[str, AnyCase] = ""
    level: str = ""
    credit: str = ""
    origin: str = ""
    base: str = ""
    absent: Words = []
    protected: Words = []
    tests: Words = []
    hidden_tests: Words = []
    pytest_args: Words = []
    python: str = ""
    pythonpath: Words = []
    env: dict[VariableName, str] = {}
    private_env: list[VariableName] = []
    grant: Annotated[str, Field(pattern=r"^([0-9a-f]+-[0-9a-f]+)?$")] = ""
    toolchain: Annotated[Toolchain | None, AnyCase] = None
    runner: Annotated[str, AnyCase] = ""
    runner_args: Words = []
    dependencies: Annotated[str, Field(pattern=r"^([a-z]+-[0-9a-f]+)?$")] = ""
    command: str = ""
    passed: str = ""
    score: str = ""
    artifacts: Words = []
    image: ImageName = ""  # docs/containers.md has the next five
    grader_image: ImageName = ""
    workdir: Annotated[str, Field(pattern=r"^(/[^/\x00][^\x00]*)?$")] = ""
    instance_id: str = ""
    fail_to_pass: Words = []
    pass_to_pass: Words = []
    timeout: Amount = Check.timeout
    test_timeout: Amount = Check.test_timeout
    limits: Limits = Field(default_factory=Limits)

    @property
    def named_tests(self) -> list[str]:
        return self.tests + self.hidden_tests


def read_config(source: Path) -> TaskConfig:
    """Read a `task.toml`, and refuse keys that contradict each other."""
    options = parse(TaskConfig, read_toml(source), str(source))
    for path in [*options.pythonpath, *(test.partition("::")[0] for test in options.named_tests)]:
        if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
            raise UserError(f"{source} names {path}, which is outside the project. Use a path inside it.")
    if options.runner and options.runner not in RUNNERS:
        raise UserError(
            f"`runner` in {source} must be one of {', '.join(RUNNERS)}. For pytest, leave it out."
        )
    if options.runner and (options.command or options.score or not options.named_tests):
        raise UserError(f"{source} has a `runner`. List its `tests`, and give no `command` or `score`.")
    if options.command and options.score:
        raise UserError(f"{source} has both `command` and `score`. Keep one.")
    if (options.fail_to_pass or options.pass_to_pass) and not (options.command and options.fail_to_pass):
        raise UserError(f"{source} lists tests to look for in a log. Give both `command` and `fail_to_pass`.")
    if options.command and not (options.passed or options.fail_to_pass):
        raise UserError(
            f"{source} has a `command` but no `passed`. An exit code is easy to fake, so give a regular "
            "expression that matches the line printed for each test that passes."
        )
    try:
        re.compile(options.passed)
    except re.error as error:
        raise UserError(f"`passed` in {source} is not a regular expression: {error}.") from None
    return options
