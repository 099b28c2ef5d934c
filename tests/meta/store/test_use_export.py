"""Picking an agent, and carrying one away."""

import shutil
import subprocess

import pytest
from support import COMMAND, ROOT, cli, cli_json, make_genome, refusal, write_files

from cladewright.agent.models import DEFAULT_MODEL
from cladewright.config import Settings
from cladewright.meta.startup import initial_metadata
from cladewright.meta.store.agents import SHIPPED, find_agent, read_genome
from cladewright.meta.store.ledger import AgentRow
from cladewright.meta.store.projects import ProjectRecord
from cladewright.meta.store.runs import Run
from cladewright.meta.verdict import promote

MODEL = "ollama/absent"
SEED = read_genome(SHIPPED)
# All that a diff for display would lose: odd line breaks, an escape, a change of space, no final newline.
CHILD = {
    "context.py": SEED["context.py"] + "# form\x0cfeed, \u2028, \x1b[1m and é \r\nRULE = 1",
    "tools.py": "# a new first line \n" + SEED["tools.py"],
}


@pytest.fixture
def run():
    """A finished run, which agent 1 won."""
    with Run.create(None, initial_metadata(Settings(model=MODEL), "seed")) as made:
        made.ledger.add(AgentRow(0, None, *SEED.values()), AgentRow(1, 0, *CHILD.values()))
        made.ledger.set(stage="finished", selected=1, verdict={"winner": 1, "summary": "improved, +9 points"})
    return made


@pytest.fixture
def clone(tmp_path):
    folder = write_files(tmp_path / "clone", {**SEED, "agent/genome.py": "", "notes.txt": "kept"})
    git(folder, "init", "-q", "--initial-branch=main")
    git(folder, "add", ".")
    git(folder, "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm", "Start", "--no-gpg-sign")
    return folder


def git(folder, *arguments):
    return subprocess.check_output(["git", "-C", folder, *arguments]).decode()


def files_in(folder):
    return {name: (folder / name).read_bytes().decode() for name in SEED}


def names(listing, model=MODEL):
    return [agent["name"] for agent in listing["agents"][model]]


def test_use_picks_for_the_runs_model_and_goes_back(run, tmp_path):
    winner, mine = f"{run.id}:1", make_genome(tmp_path / "mine", "MINE = 1")
    assert f"{winner} is now the current agent for {MODEL}." in cli("use", f"{run.id}:best").stdout
    listing = cli_json("use")
    assert (listing["model"], listing["current"]) == (DEFAULT_MODEL, "seed")
    assert listing["agents"][MODEL][0] == {"name": winner, "verdict": "improved, +9 points"}

    assert names(cli_json("use", mine, "--model", MODEL)) == [str(mine), winner, "seed"]
    shutil.rmtree(mine)
    shutil.rmtree(run.folder)
    assert names(cli_json("use", "--back", "--model", MODEL)) == [winner, str(mine), "seed"]
    cli("export", "--model", MODEL, "--out", tmp_path / "current")
    assert files_in(tmp_path / "current") == CHILD
    assert names(cli_json("use", "--back", 2, "--model", MODEL)) == ["seed", winner, str(mine)]
    assert f"--back 1   {winner}" in cli("use").stdout


def test_use_can_give_an_agent_to_another_model(run):
    listing = cli_json("use", f"{run.id}:1", "--model", "claude-haiku-4-5")
    assert names(listing, "anthropic/claude-haiku-4-5") == [f"{run.id}:1", "seed"]
    assert MODEL not in cli_json("use")["agents"]


@pytest.mark.default_setup
def test_use_loads_the_agent_only_in_the_sandbox(tmp_path):
    mark = tmp_path / "mark"
    broken = make_genome(tmp_path / "broken", f"open({str(mark)!r}, 'w')\nraise ValueError")
    assert "cannot be loaded" in refusal("use", broken)
    assert not mark.exists()
    assert cli_json("use")["current"] == "seed"


def test_use_refuses_bad_input(run):
    assert "no agent 7" in refusal("use", f"{run.id}:7")
    assert "no agent 1 back" in refusal("use", "--back")
    assert "not both" in refusal("use", "seed", "--back")


@pytest.mark.quick
def test_export_a_folder(run, tmp_path):
    out = tmp_path / "deep" / "agent"
    assert cli_json("export", f"{run.id}:1", "--out", out) == {"agent": f"{run.id}:1", "folder": str(out)}
    for taken in (out, out / "tools.py"):
        assert "is in use" in refusal("export", "seed", "--out", taken)
    assert files_in(out) == CHILD


def test_export_a_patch_that_git_applies_exactly(run, clone, tmp_path):
    patch = tmp_path / "agent.patch"
    cli("export", f"{run.id}:1", "--patch", patch)
    assert "already exists" in refusal("export", f"{run.id}:1", "--patch", patch)
    git(clone, "apply", "--whitespace=nowarn", patch)
    assert files_in(clone) == CHILD
    assert subprocess.check_output([*COMMAND, "export", f"{run.id}:1", "--patch", "-"]) == patch.read_bytes()
    assert "would be empty" in refusal("export", "seed", "--patch", tmp_path / "empty.patch")
    assert not (tmp_path / "empty.patch").exists()


def test_export_a_branch_leaves_a_dirty_clone_as_it_was(run, clone):
    write_files(clone, {"notes.txt": "staged"})
    git(clone, "add", "notes.txt")
    write_files(clone, {"tools.py": "unsaved work"})

    def state():
        return [files_in(clone), *((clone / ".git" / name).read_bytes() for name in ("index", "HEAD"))]

    before = state()
    made = cli_json("export", f"{run.id}:1", "--branch", "evolved/one", cwd=clone / "agent")
    assert state() == before
    assert git(clone, "rev-parse", "evolved/one", "evolved/one^").split() == [
        made["commit"],
        git(clone, "rev-parse", "HEAD").strip(),
    ]
    assert {name: git(clone, "show", f"evolved/one:{name}") for name in SEED} == CHILD
    assert git(clone, "diff", "--name-only", "main", "evolved/one").split() == list(SEED)
    assert "improved, +9 points" in git(clone, "log", "-1", "evolved/one")

    branches = git(clone, "for-each-ref")
    for taken in ("evolved", "Main"):
        assert "already has a branch" in refusal("export", "seed", "--branch", taken, "--repo", clone)
    for name in ("two words", "HEAD"):
        assert "does not allow" in refusal("export", "seed", "--branch", name, "--repo", clone)
    assert git(clone, "for-each-ref") == branches


def test_export_refuses_bad_input(tmp_path):
    git(tmp_path, "init", "-q")
    for folder in (tmp_path, tmp_path / "nowhere"):
        assert "not a git clone" in refusal("export", "--branch", "x", "--repo", folder)
    assert "exactly one" in refusal("export", "--out", tmp_path / "a", "--patch", "-")
    assert "Add --branch" in refusal("export", "--out", tmp_path / "a", "--repo", ROOT)


def test_a_projects_winner_becomes_only_that_projects_agent(run, tmp_path):
    first, second = (write_files(tmp_path / name, {"a.py": ""}) for name in ("first", "second"))
    for project in (first, second):
        ProjectRecord(str(project), count=1).save()
    with Run.open(run.folder) as opened:
        opened.ledger.set(project=str(first))
        assert str(first) in promote(opened, {"winner": 1, "result": "improved"})
    current = [find_agent("best", MODEL, place).name for place in (first, second, None)]
    assert current == [f"{run.id}:1", "seed", "seed"]
    assert cli_json("use", f"{run.id}:1", "--general", cwd=first)["project"] is None
    assert find_agent("best", MODEL, second).genome == CHILD
