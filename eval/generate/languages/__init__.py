"""The languages that tasks are made from. Each is one file with a subclass of `base.Language`."""

from ....errors import UserError
from ..builder import Contents, TaskBuilder
from ..repository import Project
from .base import Language
from .python import Python

LANGUAGES: list[type[Language]] = [Python]


def language_of(project: Project, files: Contents) -> type[Language]:
    """Return the language that has the most files with tests. Nothing is run."""
    language = max(LANGUAGES, key=lambda language: len(language.test_files(files)))
    if not language.test_files(files):
        usual = "; ".join(f"{language.name}: {language.usual_tests}" for language in LANGUAGES)
        raise UserError(
            f"{project.folder} has no tests ({usual}), and tasks are graded by tests. "
            "Add some. In a git repository, only tracked files count."
        )
    return language


def detect(builder: TaskBuilder, project: Project, files: Contents) -> Language:
    """Return the project's language, ready to run its tests, or raise UserError with what is missing."""
    return language_of(project, files)(builder, project, files)
