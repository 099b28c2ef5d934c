"""SWE-bench instances, as a JSON Lines file. Each one's repository is at /testbed in its image."""

import glob
import json
import re
import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from ....agent.sandbox.container import engine
from ...swebench import START
from ..builder import Candidate, CandidateRejected, TaskBuilder, TaskDraft, slug
from .json_lines import read_rows
from .solution import GRADING, apply_solution

CREDIT = (
    "In the format of SWE-bench (github.com/SWE-bench/SWE-bench). The code keeps its repository's licence."
)
PYTHON = "/opt/miniconda3/envs/testbed/bin/python"  # in the official images; harmless where it is missing
LIMITS = {"trial_seconds": 900, "memory_mb": 4096, "processes": 1024, "file_mb": 512, "disk_mb": 4096}
GRADING_SECONDS = 1800
Tests = Annotated[
    list[str], BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)
]


class Instance(BaseModel):
    instance_id: str = Field(pattern=r"[A-Za-z0-9]")
    repo: str
    problem_statement: str
    test_patch: str
    FAIL_TO_PASS: Tests
    PASS_TO_PASS: Tests
    patch: str | None = None
    # Older editions of the data sets lack these, and their harness worked them out from the repository.
    image: str | None = Field(None, validation_alias=AliasChoices("image", "docker_image", "image_name"))
    eval_script: str | None = None
    eval_type: str | None = None


def candidates(source: Path, builder: TaskBuilder) -> list[Candidate]:
    instances = read_rows(source, Instance, "a SWE-bench instance", lambda row: slug(row.instance_id))
    engine.of(builder.sandboxes)  # fails early if there is none
    return [Candidate(name, partial(_build, builder, instance)) for name, instance in instances.items()]


def _build(builder: TaskBuilder, instance: Instance) -> TaskDraft:
    if instance.eval_type == "fail_only" or not instance.FAIL_TO_PASS:
        raise CandidateRejected("it names no test that must be seen to pass")
    official = f"docker.io/swebench/sweb.eval.x86_64.{instance.instance_id.lower().replace('__', '_1776_')}"
    hidden = {"eval.sh": instance.eval_script or _script(instance), "test.patch": instance.test_patch}
    draft = TaskDraft(
        instance.problem_statement,
        {},
        {f"{GRADING}/{name}": text.encode() for name, text in hidden.items()},
        options={
            "family": slug(instance.repo),
            "kind": "mined",
            "credit": CREDIT,
            "instance_id": instance.instance_id,
            "image": instance.image or f"{official}:latest",
            "workdir": "/testbed",
            "python": PYTHON,
            "command": f"rm -rf /tests && mv {GRADING} /tests && bash /tests/eval.sh",
            # An edit to one of these would keep the test patch from applying.
            "protected": [*map(glob.escape, _patched(instance.test_patch))],
            "timeout": GRADING_SECONDS,
            "limits": LIMITS,
            "fail_to_pass": instance.FAIL_TO_PASS,
            "pass_to_pass": instance.PASS_TO_PASS,
        },
    )
    if not instance.patch:
        return draft
    fix = {"fix.patch": instance.patch.encode()}
    return apply_solution(builder, draft, fix, "git apply /solution/fix.patch")


def _patched(patch: str) -> list[str]:
    return re.findall(r"(?m)^\+\+\+ b/(.*?)\t?$", patch)


def _script(instance: Instance) -> str:
    files = [name for name in _patched(instance.test_patch) if name.endswith(".py")]
    if instance.repo == "django/django":
        runner = "python tests/runtests.py --verbosity 2 --settings=test_sqlite --parallel 1 --"
        files = [name.removeprefix("tests/").removesuffix(".py").replace("/", ".") for name in files]
    elif instance.repo == "sympy/sympy":
        runner = "python bin/test --no-colors --no-cache --verbose --"
    else:
        runner = "python -m pytest -rA --tb=no --continue-on-collection-errors --"
        tests = instance.FAIL_TO_PASS + instance.PASS_TO_PASS
        files = [test.partition("::")[0] for test in tests if "::" in test]
    return (
        "export PYTHONIOENCODING=utf8\n[ ! -s /tests/test.patch ] || git apply /tests/test.patch\n"
        f"echo '{START}'\n{runner} {shlex.join(dict.fromkeys(files))}\n"
    )
