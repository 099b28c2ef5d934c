"""Finding a project's folder, its Python environment and its tests' variables. Nothing of it is run."""

import os
import re
import shlex
from pathlib import Path

from ...agent.interactive.project import environments, repository_root, up_to
from ...agent.sandbox.spec import site_folders
from ...agent.types import is_test
from ...utils.credentials import is_key_file
from ...utils.files import content
from ...utils.formatting import first_few
from ...utils.git import git
from .builder import Contents

MANIFESTS = ("pyproject.toml", "setup.py", "manage.py", "package.json", "go.mod", "Cargo.toml")
DJANGO_SETTINGS = "DJANGO_SETTINGS_MODULE"
_PYTEST_CONFIGS = ("pytest.ini", "pyproject.toml", "setup.cfg")
_TEST_SCRIPTS = re.compile(
    r"tox\.(ini|toml)|noxfile\.py|Makefile|[jJ]ustfile|[^/]*\.sh|\.github/workflows/.*"
)
_NAMED_SETTINGS = re.compile(rf"""(?:{DJANGO_SETTINGS}\W{{1,6}}|--(?:ds|settings)[= ]["']?)([\w.]+)""")
_SETUP = re.compile(r"^(?!docs?/|setup\.py$).*((settings|conftest|config|setup)[^/]*\.\w+$|settings/)")
_NOT_A_PACKAGE = re.compile(r"(^|/)(\.|(docs?|examples?|_*tests?_*|testdata|_*fixtures?_*)(/|$))")
_READ_VARIABLE = re.compile(r"""(?:\benviron(?:\.get)?|[gG]etenv|\benv)(?:[(\[]["']|\.)([A-Z][A-Z0-9_]+)\b""")


def project_folder(start: Path) -> Path:
    """Return the nearest folder, from `start` up to the top of its repository, that is a project."""
    root = repository_root(start)
    for folder in up_to(root, start):
        has_own_tests = any(folder.glob("tests/**/*.py")) and not (folder / "__init__.py").exists()
        is_marked = has_own_tests or any((folder / name).is_file() for name in MANIFESTS)
        if is_marked and not is_test(f"{folder.relative_to(root)}/any.py"):
            return folder
    return root


def own_python(folder: Path) -> Path | None:
    """Return the interpreter of the environment that was made for this project, if there is one."""
    root = repository_root(folder)
    for place in up_to(root, folder):
        for home in environments(place):
            # An environment decides what the sandbox may read, so one that came with a clone does not count.
            if (python := home / "bin/python").is_file() and not _is_tracked(root, home):
                return python
    return None


def active_python() -> Path | None:
    homes = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    return next((python for home in homes if (python := Path(home, "bin/python")).is_file()), None)


def _is_tracked(root: Path, path: Path) -> bool:
    if not ((root / ".git").exists() and path.is_relative_to(root)):
        return False
    return bool(git(root, "ls-files", "--", f":(literal){path.relative_to(root)}", as_user=True))


def editable_siblings(python: Path, folder: Path) -> list[str]:
    """Return the repository's other packages that the environment imports from where they lie."""
    root = repository_root(folder)
    found = set()
    for site in site_folders(python) if root != folder else []:
        for file in [*site.glob("*.pth"), *site.glob("__editable__*.py")]:
            named = re.findall(r"""(?m)(?:^|["'])(/[^"'\n]+)""", file.read_text("utf-8", "replace"))
            found |= {Path(path).resolve() for path in named}
    inside = (path for path in found if path.is_relative_to(root) and path.is_dir())
    apart = (path for path in inside if not (path.is_relative_to(folder) or folder.is_relative_to(path)))
    return sorted(str(path) for path in apart if not any(is_key_file(file.name) for file in path.iterdir()))


def django_variables(files: Contents) -> dict[str, str]:
    """Return the variables for the Django settings that tox, make or CI name, unless pytest's own do.

    The test runner finds those of manage.py and runtests.py by itself.
    """
    if any(DJANGO_SETTINGS in _text(files, name) for name in _PYTEST_CONFIGS if name in files):
        return {}
    for script in sorted(filter(_TEST_SCRIPTS.fullmatch, files), key=lambda name: not name.startswith("tox")):
        for module in sorted(_NAMED_SETTINGS.findall(_text(files, script)), key=lambda m: "test" not in m):
            path = re.compile(rf"(?:(.*)/)?{module.replace('.', '/')}(/__init__)?\.py")
            if matches := [match for name in sorted(files, key=len) if (match := path.fullmatch(name))]:
                return {DJANGO_SETTINGS: module} | ({"PYTHONPATH": matches[0][1]} if matches[0][1] else {})
    return {}


def remedies(folder: Path, files: Contents, given: set[str], failure: str) -> list[str]:
    """Suggest what could make a project's tests run, from its files and from how they failed."""
    read = (
        found for name in filter(_SETUP.search, files) for found in _READ_VARIABLE.findall(_text(files, name))
    )
    unset = [name for name in dict.fromkeys(read) if name not in given | {"HOME", "PATH", "TMPDIR"}]
    if named := [name for name in unset if re.search(rf"\b{name}\b", failure)]:
        flags = " ".join(f"--env {name}=VALUE" for name in named)
        return [f"If the tests need a variable, give {flags}, as well as any --env that you gave now."]
    lines = []
    if unset and "a dependency is missing" not in failure:
        lines.append(f"The project reads {first_few(unset, 8)}. To set one, give --env NAME=VALUE.")
    packages = {str(path.parent) for name in files if (path := Path(name)).name in MANIFESTS}
    if inner := sorted(name for name in packages if not _NOT_A_PACKAGE.search(name)):
        lines.append(f"If the tests belong to a package, run init in its folder: {first_few(inner, 5)}.")
    root = repository_root(folder)
    if root != folder and any((root / name).is_file() for name in MANIFESTS):
        part = shlex.quote(str(folder.relative_to(root)))
        lines.append(f"If the tests need the rest of the repository, run init in {root} with --path {part}.")
    return lines


def _text(files: Contents, name: str) -> str:
    return content(files[name]).decode(errors="replace")
