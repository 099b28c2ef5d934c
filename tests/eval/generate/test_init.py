"""`init`, and `evolve` in an initialised project."""

import base64
import hashlib
import os
from pathlib import Path

import pytest
from scripted import Scripted
from support import cli, cli_json, evolving, make_task, refusal, write_files
from test_generate import FUNCTIONS, commit, environment, library

from cladewright.agent.interactive.project import project_python
from cladewright.config import load_settings
from cladewright.eval.generate import discovery
from cladewright.eval.generate.builder import NO_TEST, Candidate, CandidateRejected, TaskBuilder
from cladewright.meta.startup import RunRequest, resume_run

NEEDS_MODE = "import os, pytest\n\nos.environ['SHOP_MODE']\ntill = pytest.fixture(lambda: 1, name='till')\n"
MEDIAN = '''def median(values):
    """Return the middle value, or the mean of the two in the middle."""
    ordered, half = sorted(values), len(values) // 2
    return ordered[half] if len(values) % 2 else (ordered[half - 1] + ordered[half]) / 2
'''
MEDIAN_TESTS = "from shop.median import median\n" + "".join(
    f"\n\ndef test_{size}():\n    assert median(range({size})) == {(size - 1) / 2}\n" for size in range(1, 7)
)


def test_two_commands_lead_from_a_repository_to_a_run(tmp_path):
    start = {"pyproject.toml": "", "src/shop/__init__.py": "", "tests/conftest.py": NEEDS_MODE}
    start |= {"src/shop/median.py": MEDIAN, "tests/test_median.py": MEDIAN_TESTS}
    repo = commit(tmp_path / "my shop", "Start", start | library([]))
    commit(repo, "Keep values under the limit", library(["clamp"]))
    commit(repo, "Add the tip", library(["clamp", "total"]))

    message = refusal("init", cwd=repo)
    assert "--env SHOP_MODE=VALUE" in message
    assert cli_json("use", cwd=repo)["project"] is None
    write_files(repo, {"pyproject.toml": "# not committed\n"})
    made = cli_json("init", "--count", 9, "--env", "SHOP_MODE=1", cwd=repo / "src/shop")
    assert (made["project"], made["language"], made["runner"]) == (str(repo), "Python", "pytest")
    assert len([*Path(made["out"], ".profiles").iterdir()]) == 3  # in order, backwards and traced
    kinds = made["kinds"]
    assert kinds["mined"] == 2 and kinds["stub"] and 0 < 3 * kinds["planted"] <= len(made["tasks"])
    assert len(cli_json("tasks", "list", cwd=repo)["tasks"]) == len(made["tasks"])

    again = cli("init", cwd=repo).stdout
    assert f"{len(made['tasks'])} valid tasks are in {made['out']} (0 new" in again
    assert again.endswith("cladewright evolve --model MODEL\n")

    commit(repo, "Count a part page", library(FUNCTIONS))
    with Scripted(evolving()) as server:
        done = cli("evolve", *server.flags("ollama"), "--budget", 8, "--max-rounds", 0, cwd=repo / "tests")
    assert f"made from {repo}" in done.stderr and "from new commits: 1." in done.stderr
    run = cli_json("show")
    assert (run["project"], len(run["tasks"])) == (str(repo), len(made["tasks"]) + 1)
    assert "my shop" in cli("runs").stdout

    make_task(Path(made["out"], "from-a-later-night"))
    resumed = resume_run(RunRequest({}, (), None, resume=True))
    with resumed.run:
        assert len(resumed.tasks) == len(run["tasks"])


def test_init_names_what_is_missing(tmp_path):
    assert "has no tests" in refusal("init", cwd=commit(tmp_path / "bare", "Start", {"a.py": ""}))
    assert "folder of one project" in refusal("init", cwd="/")


def test_a_package_in_a_monorepo_gets_the_roots_environment_and_its_siblings(tmp_path):
    names = ["a/pyproject.toml", "a/tests/manage.py", "b/src/b.py", "c/.env", "a/venv/bin/python"]
    root = commit(tmp_path / "root", "Start", dict.fromkeys(names, ""))
    paths = "".join(f"{path}\n" for path in [root / "a", root / "b/src", root / "c", root, tmp_path])
    write_files(environment(root / ".venv"), {"editable.pth": paths})
    assert discovery.project_folder(root / "a/tests") == root / "a"
    python = discovery.own_python(root / "a")
    assert python == root / ".venv/bin/python"  # not the one that is committed
    assert discovery.editable_siblings(python, root / "a") == [str(root / "b/src")]


@pytest.mark.parametrize("tool", ["POETRY_VIRTUALENVS_PATH", "WORKON_HOME"])
def test_environments_outside_the_project_are_found(tmp_path, monkeypatch, tool):
    project = write_files(tmp_path / "shop", {"pyproject.toml": ""})
    digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]
    home = write_files(tmp_path / f"all/shop-{digest}-py3.11", {"bin/python": "", ".project": str(project)})
    assert discovery.own_python(project) is None
    monkeypatch.setenv(tool, str(home.parent))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    assert discovery.own_python(project) == project_python(project) == Path(home, "bin/python")


def test_remedies_fit_the_failure(tmp_path):
    root = commit(tmp_path / "root", "Start", {"Cargo.toml": "", "a/Cargo.toml": "", "a/src/tests/b.rs": ""})
    assert discovery.project_folder(root / "a/src") == root / "a"
    files = {"conftest.py": b"os.getenv('MODE')", "docker/setup.py": b"", "src/fixtures/setup.py": b""}
    inner, outer = discovery.remedies(root / "a", files, set(), "a dependency is missing")
    assert inner.endswith(": docker.") and outer.endswith(f"{root} with --path a.")


def test_djangos_settings_are_taken_from_tox():
    files = {"tox.ini": b"setenv =\r\n  DJANGO_SETTINGS_MODULE = site.ci\r\n", "tests/site/ci.py": b""}
    assert discovery.django_variables(files) == {"DJANGO_SETTINGS_MODULE": "site.ci", "PYTHONPATH": "tests"}
    assert not discovery.django_variables(files | {"pytest.ini": b"DJANGO_SETTINGS_MODULE = other"})


@pytest.mark.parametrize(("reason", "tried"), [(NO_TEST, 9), ("it is flaky", 2)])
def test_commits_without_tests_do_not_end_the_search(tmp_path, reason, tried):
    def reject():
        raise CandidateRejected(reason)

    builder = TaskBuilder(None, load_settings(workers=1), tmp_path, lambda *_: None, 1, patience=2)
    for _ in ("tried", "remembered"):
        made = builder.make([Candidate(str(number), reject) for number in range(9)], 1, "key")
        assert len(made.dropped) == tried
