"""Harbor tasks: folders with instruction.md, task.toml, environment/, tests/test.sh and solution/solve.sh."""

import glob
import posixpath
import re
import shlex
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, model_validator

from ....agent.sandbox.container import engine
from ....config import parse, read_text, read_toml
from ....errors import UserError
from ...task import Files, FileTree
from ...task_config import VariableName
from ..builder import Candidate, CandidateRejected, TaskBuilder, TaskDraft, slug
from .harbor_images import Images, is_root
from .solution import GRADING, apply_solution

CREDIT = "In Harbor's task format (harborframework.com). The task keeps its authors' licence."
PARTS = ("instruction.md", "task.toml", "environment", "tests", "solution")
ARTIFACTS = "/logs/artifacts"  # Harbor always hands this folder to the tests
ARTIFACTS_IN_PROJECT = "logs_artifacts"  # only the project leaves a container, so the folder links to this
_MEGABYTES = {"G": 1024, "M": 1, "K": 1 / 1024}
_DOWNLOADS = re.compile(rb"(?m)^[^#\n]*\b(uvx|uv (add|run|sync)|(apt|apt-get|pip3?|npm)( -\S+)* install)\b")
_OFFLINE = "export UV_OFFLINE=1; apt() { :; }; apt-get() { :; }; export -f apt apt-get\n"
_CANARY = re.compile(r"\A((<!--|#).*canary.*\n)+", re.IGNORECASE)  # a data set's marker, not for agents
# The tests' own output goes to a file, so that nothing in it can be taken for the reward.
_GRADE = r"""{setup}
mkdir -p /logs/verifier /logs/agent /logs/artifacts
bash /tests/test.sh > /logs/output.txt 2>&1
said=$(tail -n 1 /logs/output.txt)
reward=$(cat /logs/verifier/reward.json 2> /dev/null || cat /logs/verifier/reward.txt 2> /dev/null)
named='"reward" *: *([^,}} ]+)' only='^ *[{{][^:]*: *([^,}} ]+) *[}}] *$' full='^ *1([.]0*)? *$'
reward=${{reward//[$'\t\r\n']/ }}
[[ $reward =~ $named || $reward =~ $only ]] && reward=${{BASH_REMATCH[1]}}
[[ $reward =~ $full ]] && echo "full reward" && exit 0
echo "its reward was ${{reward:-not written}} (${{said:0:200}})"; exit 1
"""


class Environment(BaseModel):
    """The `[environment]` or `[verifier.environment]` table."""

    docker_image: str = ""
    build_timeout_sec: float = Field(default=600, gt=0, le=10**6)
    workdir: str = ""
    env: dict[VariableName, str] = {}
    memory_mb: int | None = None
    storage_mb: int | None = None
    user: str | int = ""
    os: str = "linux"
    gpus: int | None = None
    tpu: Any = None
    mcp_servers: list[Any] = []

    @model_validator(mode="before")
    @classmethod
    def _read_sizes(cls, table: Any) -> Any:
        """Convert the older keys, such as `memory = "8G"`."""
        for key in ("memory", "storage"):
            if isinstance(table, dict) and key in table:
                if not (size := re.fullmatch(r"(\d*\.?\d+) *([GMK])", str(table[key]).strip().upper())):
                    raise ValueError(f'`{key}` must be a size such as "8G" or "512M"')
                megabytes = max(1, int(float(size[1]) * _MEGABYTES[size[2]]))
                if table.setdefault(f"{key}_mb", megabytes) != megabytes:
                    raise ValueError(f"`{key}` and `{key}_mb` disagree, so remove one")
        return table


class Phase(BaseModel):
    """The `[agent]`, `[verifier]` or `[solution]` table."""

    timeout_sec: float | None = None
    env: dict[VariableName, str] = {}
    user: str | int = ""
    environment_mode: str | None = None
    environment: Environment | None = None
    collect: list[Any] = []

    @property
    def is_separate(self) -> bool:
        return self.environment is not None or self.environment_mode == "separate"


class Artifact(BaseModel):
    source: str


class Config(BaseModel):
    """Harbor's task.toml."""

    agent: Phase = Phase()
    verifier: Phase = Phase()
    solution: Phase = Phase()
    environment: Environment = Environment()
    steps: list[Any] = []
    artifacts: list[str | Artifact] = []

    @property
    def environments(self) -> list[Environment]:
        return [self.environment, self.verifier.environment or self.environment]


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
    if "solve.sh" not in fix:
        raise CandidateRejected("it has no solution/solve.sh to show that it can be passed offline")

    place = config.environment
    images = Images(builder, name.strip("-"), place.build_timeout_sec)
    image = place.docker_image or images.build(folder / "environment")
    own_workdir = images.workdir(image)
    workdir = place.workdir or ("/app" if own_workdir == "/" else own_workdir)
    links_artifacts = ARTIFACTS in issue or ARTIFACTS.encode() in fix["solve.sh"].read_bytes()
    if links_artifacts:
        image = images.with_link(image, ARTIFACTS, f"{workdir}/{ARTIFACTS_IN_PROJECT}")
    grader = _grader(images, config, folder / "tests", image, workdir, links_artifacts)
    hidden = {f"{GRADING}/tests/{path}": file for path, file in tests.items()}
    draft = TaskDraft(
        issue,
        {} if "Dockerfile" in context else context,  # Harbor copies these into the working folder
        {**hidden, f"{GRADING}/grade.sh": _GRADE.format(setup=grader.setup).encode()},
        options={
            "family": name,
            "kind": "harbor",
            "credit": CREDIT,
            "image": image,
            "grader_image": "" if grader.image == image else grader.image,
            "artifacts": grader.artifacts,
            "workdir": workdir,
            "env": _without_host(place.env),
            "command": f"mv {GRADING} /.grading && bash /.grading/grade.sh",
            "passed": "^full reward$",
            "timeout": config.verifier.timeout_sec or 600,
            "limits": _limits(config),
        },
    )
    return apply_solution(builder, draft, fix, f"{_exports(config.solution.env)}bash /solution/solve.sh")


class Grader(NamedTuple):
    """Where and how a task's tests run."""

    image: str
    setup: str  # shell commands that come before test.sh
    artifacts: list[str]  # patterns for the changes that it gets; with none, it gets all


def _grader(
    images: Images, config: Config, tests: Path, agent_image: str, workdir: str, links_artifacts: bool
) -> Grader:
    """Build the image for the tests. In Harbor's separate mode, they see only the agent's artifacts."""
    verifier = config.verifier
    own = verifier.environment or Environment()
    exports = _exports(own.env | verifier.env)
    paths = _artifact_paths(config, workdir, links_artifacts) if verifier.is_separate else []
    has_own_image = verifier.is_separate and (own.docker_image or (tests / "Dockerfile").exists())
    if has_own_image:
        image = own.docker_image or images.build(tests)
        image_workdir = images.workdir(image)
        start = own.workdir or ("" if verifier.environment else config.environment.workdir) or image_workdir
        start = shlex.quote(start)
        setup = f"mkdir -p /tests {start}; cp -R /.grading/tests/. /tests; cd {start}"
    else:
        image, setup = agent_image, "rm -rf /tests; mv /.grading/tests /tests"
    if _DOWNLOADS.search((tests / "test.sh").read_bytes()):
        image = images.with_downloads(image, _files(tests), exports)
        setup = _OFFLINE + setup
    if has_own_image:
        image = images.with_paths(image, agent_image, [f"{workdir}/{path}" for path in paths] or [workdir])
        if links_artifacts:
            image = images.with_link(image, ARTIFACTS, f"{workdir}/{ARTIFACTS_IN_PROJECT}")
    return Grader(image, f"{exports}rm -rf /logs/verifier\n{setup}", list(map(glob.escape, paths)))


def _artifact_paths(config: Config, workdir: str, links_artifacts: bool) -> list[str]:
    """Return the artifacts as paths in the project. An empty list stands for all of it."""
    paths = [ARTIFACTS_IN_PROJECT] if links_artifacts else []
    for artifact in config.artifacts:
        source = artifact if isinstance(artifact, str) else artifact.source
        path = PurePosixPath(posixpath.normpath(posixpath.join(workdir, source)))
        if PurePosixPath(workdir).is_relative_to(path):
            return []
        if path.is_relative_to(workdir):
            paths.append(str(path.relative_to(workdir)))
        elif not path.is_relative_to("/logs"):
            raise CandidateRejected("it has an artifact outside its working folder", source)
    return paths


def _limits(config: Config) -> dict[str, float]:
    """One set of limits serves the agent and the tests, so each is the larger of the two."""
    storage = max(place.storage_mb or 0 for place in config.environments)
    limits = {
        "trial_seconds": config.agent.timeout_sec,
        "memory_mb": max(place.memory_mb or 0 for place in config.environments),
        "disk_mb": storage,
        "file_mb": storage,
    }
    return {key: value for key, value in limits.items() if value}


def _unmet_need(config: Config, folder: Path) -> str:
    """Name the first thing that the task asks for and a container here cannot give."""
    places = config.environments
    users = [table.user for table in (config.agent, config.verifier, config.solution)]
    users += [place.user for place in places]
    compose_files = [*folder.glob("environment/docker-compose.y*ml")]
    if config.verifier.is_separate:
        compose_files += folder.glob("tests/docker-compose.y*ml")
    needs = {
        "several steps": config.steps,
        "several containers": config.environment.mcp_servers or any(compose_files),
        "a GPU": any(place.gpus or place.tpu for place in places),
        "another system than Linux": any(place.os.lower() != "linux" for place in places),
        "a `user` other than root, which containers here run as": not all(map(is_root, users)),
        "commands to `collect` its results": config.verifier.collect,
    }
    return next((need for need, wanted in needs.items() if wanted), "")


def _files(folder: Path) -> Files:
    return FileTree(folder).files if folder.is_dir() else {}


def _without_host(env: dict[str, str]) -> dict[str, str]:
    """Give each ${NAME} its default. Harbor would fill it in from the host, which is where keys are."""
    return {key: re.sub(r"^\$\{[^}:]+(?::-(.*))?\}$", r"\1", value) for key, value in env.items()}


def _exports(env: dict[str, str]) -> str:
    return "".join(f"export {key}={shlex.quote(value)} && " for key, value in _without_host(env).items())
