"""Aider's Polyglot benchmark: Exercism exercises in six languages, with every test hidden."""

import shutil
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ....agent.types import is_test
from ....config import read_text
from ....errors import UserError
from ...task import FileTree
from ..builder import Candidate, CandidateRejected, TaskBuilder, TaskDraft, slug

CREDIT = (
    "Copyright Exercism (exercism.org), under the licence of its {language} track; chosen for Aider's "
    "Polyglot benchmark (github.com/Aider-AI/polyglot-benchmark). Authors: {authors}."
)
SECONDS = 180  # the papers' limit


@dataclass(frozen=True)
class Language:
    program: str = ""  # must be on the PATH
    options: dict[str, object] = field(default_factory=dict)
    needs: str = ""  # a test framework that the sandbox cannot download


def _built_by(program: str, command: str, passed: str, toolchain: str = "") -> Language:
    return Language(program, {"command": command, "passed": passed, "toolchain": toolchain})


LANGUAGES = {
    "python": Language(options={"test_timeout": 20}),
    "go": _built_by("go", "go test -v -vet=off ./...", r"^--- PASS: (\S+)", "go"),
    "rust": _built_by("cargo", "cargo test --tests -- --include-ignored", r"^test (.+) \.\.\. ok$", "rust"),
    "cpp": _built_by(
        "g++",
        "g++ -std=c++17 -pthread -DEXERCISM_RUN_ALL_TESTS *.cpp test/*.cpp -o ~/t && ~/t -d yes",
        r"^[\d.]+ s: (.+)$",
    ),
    "java": Language(needs="Gradle and JUnit"),
    "javascript": Language(needs="Jest and Babel"),
}


class Roles(BaseModel):
    solution: list[str]
    test: list[str]
    example: list[str]


class Exercise(BaseModel):
    files: Roles
    authors: list[str] = []
    contributors: list[str] = []


def candidates(source: Path, builder: TaskBuilder) -> list[Candidate]:
    found = [
        Candidate(slug("polyglot", language, folder.name), partial(_build, language, folder))
        for language in LANGUAGES
        for folder in sorted(source.glob(f"{language}/exercises/practice/[!.]*/"))
    ]
    if not found:
        raise UserError(
            f"{source} has no LANGUAGE/exercises/practice. Give a copy of Aider-AI/polyglot-benchmark."
        )
    return found


def _build(name: str, folder: Path) -> TaskDraft:
    language = LANGUAGES[name]
    if language.needs:
        raise CandidateRejected(
            f"{name} tests need {language.needs} from the network, which the sandbox lacks"
        )
    if language.program and not shutil.which(language.program):
        raise CandidateRejected(f"`{language.program}` is not on the PATH")
    try:
        files = FileTree(folder).files
        exercise = Exercise.model_validate_json(read_text(folder / ".meta/config.json"))
        parts = [".docs/introduction.md", ".docs/instructions.md", ".docs/instructions.append.md"]
        texts = [read_text(files[part]).strip() for part in parts if part in files]
    except (UserError, ValidationError) as error:
        raise CandidateRejected("its files cannot be read", " ".join(str(error).split())[:200]) from None
    roles = exercise.files
    solution = {
        target: files[example]
        for target in roles.solution
        for example in roles.example
        if Path(example).suffix == Path(target).suffix and example in files
    }
    editable = [target for target in roles.solution if not target.endswith(".toml")]
    project = {path: file for path, file in files.items() if not path.startswith(".")}
    hidden = {path: file for path, file in project.items() if path in roles.test or is_test(path)}
    visible = {path: file for path, file in project.items() if path not in hidden}
    request = (
        f"Write this in {' and '.join(editable)}. Keep the names there, and use only the standard library."
    )
    authors = ", ".join(exercise.authors + exercise.contributors) or "not named"
    options = {
        "family": slug("polyglot", folder.name),  # one exercise in two languages is still one exercise
        "kind": "written",
        "credit": CREDIT.format(language=name, authors=authors),
        "protected": [path for path in visible if path not in editable],
        "timeout": SECONDS,
    }
    return TaskDraft("\n\n".join([*texts, request]), visible, hidden, solution, options | language.options)
