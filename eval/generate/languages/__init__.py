"""The languages that tasks are made from. Each is one file with a subclass of `base.Language`."""

from ....errors import UserError
from ..builder import Contents, TaskBuilder
from ..project import Project
from .base import Language
from .go import Go
from .javascript import JavaScript
from .python import Python
from .rust import Rust

LANGUAGES: list[type[Language]] = [Python, JavaScript, Go, Rust]


def language_of(project: Project, files: Contents) -> type[Language]:
    """Return the project's main language, or that of its `paths`. Nothing is run."""

    def rank(language: type[Language]) -> tuple[int, ...]:
        tests = len(language.test_files(language.prepare(files)))
        has_source = any(map(project.covers, filter(language.is_source, files)))
        return tests > 0, has_source, any(name in files for name in language.manifests), tests

    language = max(LANGUAGES, key=rank)
    if not rank(language)[0]:
        usual = "; ".join(f"{language.name}: {language.usual_tests}" for language in LANGUAGES)
        raise UserError(
            f"{project.folder} has no tests ({usual}), and tasks are graded by tests. "
            "Add some. In a git repository, only tracked files count."
        )
    return language


def detect(builder: TaskBuilder, project: Project, files: Contents) -> Language:
    """Return the project's language, ready to run its tests, or raise UserError with what is missing."""
    return language_of(project, files)(builder, project, files)
