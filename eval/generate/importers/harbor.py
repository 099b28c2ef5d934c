"""Harbor tasks: folders with instruction.md, task.toml, environment/, tests/test.sh and solution/solve.sh."""

import re
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ....agent.sandbox.container import engine
from ....config import parse, read_text, read_toml
from ....errors import UserError
from ...task import Files, FileTree, VariableName
from ..builder import Candidate, CandidateRejected, TaskBuilder, TaskDraft, slug
from .solution import GRADING, apply_solution

CREDIT = "In Harbor's task format (harborframework.com). The task keeps its authors' licence."
PARTS = ("instruction.md", "task.toml", "environment", "tests", "solution")
_CANARY = re.compile(r"\A((<!--|#).*canary.*\n)+", re.IGNORECASE)  # a data set's marker, not for agents
# The tests' own output goes to a file, so that nothing in it can be taken for the reward.
_GRADE = r"""{exports}rm -rf /tests /logs/verifier
mv /.grading/tests /tests; mkdir -p /logs/verifier /logs/agent /logs/artifacts
bash /tests/test.sh > /logs/output.txt 2>&1
said=$(tail -n 1 /logs/output.txt)
reward=$(cat /logs/verifier/reward.json 2> /dev/null || cat /logs/verifier/reward.txt 2> /dev/null)
named='"reward" *: *([^,}} ]+)' only='^ *[{{][^:]*: *([^,}} ]+) *[}}] *$' full='^ *1([.]0*)? *$'
reward=${{reward//[$'\t\r\n']/ }}
[[ $reward =~ $named || $reward =~ $only ]] && reward=${{BASH_REMATCH[1]}}
[[ $reward =~ $full ]] && echo "full reward" && exit 0
echo "its reward was ${{reward:-not written}} (${{said:0:200}})"; exit 1
"""


class Phase(BaseModel):
    timeout_sec: float | None = None
    env: dict[VariableName, str] = {}
    environment_mode: str | None = None
    environment: Any = None


class Environment(BaseModel):
    docker_image: str = ""
    build_timeout_sec: float = Field(default=600, gt=0, le=10**6)
    workdir: str = ""
    env: dict[VariableName, str] = {}
    memory_mb: int | None = None
    storage_mb: int | None = None
    os: str = "linux"
    gpus: int | None = None
    mcp_servers: list[Any] = []


class Config(BaseModel):
    agent: Phase = Phase()
    verifier: Phase = Phase()
    solution: Phase = Phase()
    environment: Environment = Environment()
    steps: list[Any] = []


def candidates(source: Path, builder: TaskBuilder) -> list[Candidate]:
    found = [path.parent for path in source.rglob("task.toml") if (path.parent / "environment").is_dir()]
    found += [path.parent for path in source.rglob("instruction.md") if path.with_name("task.toml").exists()]
    folders = sorted(folder for folder in {*found} if {*found}.isdisjoint(folder.parents))
    if not folders:
        raise UserError(f"{source} holds no Harbor task. Give a folder with instruction.md and task.toml.")
    named: dict[str, Path] = {}
    for folder in folders:
        if named.setdefault(name := slug(folder.name) or "task", folder) != folder:
            raise UserError(f"{named[name]} and {folder} would both be called {name}. Rename one.")
    engine.of(builder.sandboxes)  # fails early if there is none
    return [Candidate(name, partial(_build, builder, name, folder)) for name, folder in named.items()]


def _build(builder: TaskBuilder, name: str, folder: Path) -> TaskDraft:
    try:
        if any((folder / part).is_symlink() for part in PARTS):
            raise UserError("it has a link in place of one of its parts")
        config = parse(Config, read_toml(folder / "task.toml"), "task.toml")
        if need := _unmet_need(config, folder):
            raise CandidateRejected(f"it needs {need}")
        issue = _CANARY.sub("", read_text(folder / "instruction.md"))
        tests, fix, context = (_files(folder / part) for part in ("tests", "solution", "environment"))
    except UserError as error:
        raise CandidateRejected("it is malformed", str(error)) from None
    if "test.sh" not in tests or not (config.environment.docker_image or "Dockerfile" in context):
        raise CandidateRejected(
            "it is malformed", "it needs tests/test.sh, and a Dockerfile or a docker_image"
        )
    place = config.environment
    limits = {
        "trial_seconds": config.agent.timeout_sec,
        "memory_mb": place.memory_mb,
        "disk_mb": place.storage_mb,
    }
    draft = TaskDraft(
        issue,
        {} if "Dockerfile" in context else context,  # Harbor copies these into the working folder
        {
            **{f"{GRADING}/tests/{path}": file for path, file in tests.items()},
            f"{GRADING}/grade.sh": _GRADE.format(exports=_exports(config.verifier.env)).encode(),
        },
        options={
            "family": name,
            "credit": CREDIT,
            "image": place.docker_image
            or _build_image(builder, name, folder / "environment", place.build_timeout_sec),
            "workdir": place.workdir,
            "env": _without_host(place.env),
            "command": f"mv {GRADING} /.grading && bash /.grading/grade.sh",
            "passed": "^full reward$",
            "timeout": config.verifier.timeout_sec or 600,
            "limits": {key: value for key, value in limits.items() if value},
        },
    )
    if "solve.sh" not in fix:
        raise CandidateRejected("it has no solution/solve.sh to show that it can be passed offline")
    return apply_solution(builder, draft, fix, f"{_exports(config.solution.env)}bash /solution/solve.sh")


def _unmet_need(config: Config, folder: Path) -> str:
    place, verifier = config.environment, config.verifier
    needs = {
        "several steps": config.steps,
        "several containers": place.mcp_servers or any(folder.glob("environment/docker-compose.y*ml")),
        "a GPU": place.gpus,
        "another system than Linux": place.os.lower() != "linux",
        "an image of its own for its tests": verifier.environment
        or (verifier.environment_mode == "separate" and (folder / "tests/Dockerfile").exists()),
    }
    return next((need for need, wanted in needs.items() if wanted), "")


def _files(folder: Path) -> Files:
    return FileTree(folder).files if folder.is_dir() else {}


def _build_image(builder: TaskBuilder, name: str, context: Path, seconds: float) -> str:
    image = f"localhost/cladewright/{name.strip('-')}:{FileTree(context).digest[:12]}"
    try:
        engine.of(builder.sandboxes).build(context, image, seconds)
    except engine.Unavailable as reason:
        raise CandidateRejected("its image cannot be built", str(reason)) from None
    return image


def _without_host(env: dict[str, str]) -> dict[str, str]:
    """Harbor fills ${NAME} in from the host, which is where keys are. Here only its default is used."""
    return {key: re.sub(r"^\$\{[^}:]+(?::-(.*))?\}$", r"\1", value) for key, value in env.items()}


def _exports(env: dict[str, str]) -> str:
    return "".join(f"export {key}={shlex.quote(value)} && " for key, value in _without_host(env).items())
