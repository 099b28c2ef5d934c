"""What version 0.1.0 stored still opens, and goes on.

stored/ is a text copy of a data folder that 0.1.0 wrote against the scripted model. It is a record, so never
update it to suit new code. Databases are SQL dumps, archives are `git fast-export` streams of the two genome
files, and the JSON files map paths to contents. `<<name>>` stands for a path, an address or a file of that
version's seed.
"""

import hashlib
import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version

import pytest
from scripted import Scripted
from support import (
    CURE,
    ROOT,
    archive_git,
    assert_consistent,
    cli,
    cli_json,
    evolving,
    make_genome,
    write_files,
)
from terminal import BUGGY, FIXED, make_project, obedient, repl

from cladewright.meta.store.projects import ProjectRecord

STORED = ROOT / "tests/stored"
SEED = {name: (STORED / f"seed/{name}.txt").read_text() for name in ("context.py", "tools.py")}
FINISHED, KILLED = "20270102-192255-2476", "20270102-192313-650c"
VERDICT = "improved, +87.5 points (95% interval +34.3 to +100.0)"


class Stored:
    """Puts the stored files back on disk, with their placeholders filled in."""

    def __init__(self, root, home, url):
        self.root, self.home = root, home
        self.values = {"root": str(root), "url": url}
        for name, text in SEED.items():
            escaped = json.dumps(text)[1:-1]
            self.values[f"{name} as text"] = text
            self.values[f"{name} as json"] = escaped
            self.values[f"{name} as sql"] = text.replace("'", "''")
            self.values[f"{name} as json in sql"] = escaped.replace("'", "''")

    def fill(self, text):
        return re.sub(r"<<(.+?)>>", lambda match: self.values[match[1]], text)

    def files(self, name):
        return {path: self.fill(text) for path, text in json.loads((STORED / name).read_text()).items()}

    def database(self, name, path):
        with closing(sqlite3.connect(path)) as database:
            database.executescript(self.fill((STORED / name).read_text()))

    def run(self, name, run_id):
        folder = self.home / "runs" / run_id
        write_files(folder / "transcripts", self.files(f"{name}/transcripts.json"))
        self.database(f"{name}/ledger.sql", folder / "ledger.sqlite")
        subprocess.run(["git", "init", "-q", "--bare", "-b", "best", folder / "archive"], check=True)
        stream = self.fill((STORED / name / "archive.txt").read_text()).encode()
        subprocess.run(["git", "-C", folder / "archive", "fast-import", "--quiet"], input=stream, check=True)
        return folder

    def conversation(self):
        """A project in which one turn fixed calc.py."""
        project = write_files(self.root / "project", self.files("project.json"))
        for path in project.iterdir():
            path.chmod(0o644)
        store = self.home / "folders" / f"project-{hashlib.sha256(os.fsencode(project)).hexdigest()[:12]}"
        write_files(store, self.files("conversation/files.json"))
        self.database("conversation/snapshots-1.sql", store / "snapshots-1.sqlite")
        return project

    def keys(self):
        """A cached key is named after its task, the installation and the sandbox."""
        for digest, key in self.files("keys.json").items():
            for sandbox in ("bubblewrap", "landlock", "seatbelt"):
                name = f"{digest} {sys.executable} {version('pytest')} {version('cladewright')} {sandbox}"
                write_files(self.home / "keys", {f"{hashlib.sha256(name.encode()).hexdigest()}.json": key})


@pytest.fixture
def server():
    with Scripted(evolving()) as server:
        yield server


@pytest.fixture
def stored(tmp_path, home, server):
    """The tasks and their keys, the config file, and the current agent, which won the finished run."""
    stored = Stored(tmp_path, home, server.url("ollama"))
    write_files(tmp_path / "tasks", stored.files("tasks.json"))
    write_files(home, stored.files("home.json"))
    stored.keys()
    return stored


def test_a_finished_run_is_shown_reported_used_and_exported(stored, tmp_path):
    folder = stored.run("finished", FINISHED)
    run = cli_json("show", FINISHED)
    assert (run["state"], run["selected"], run["verdict"]["summary"]) == ("finished", 1, VERDICT)
    assert (len(run["agents"]), len(run["trials"])) == (2, 35)
    assert_consistent(run, folder)
    assert "+87.5" in cli("show", FINISHED).stdout
    assert [listed["id"] for listed in cli_json("runs")["runs"]] == [FINISHED]

    cli("report", FINISHED, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "+87.5" in page and CURE in page

    assert cli_json("use", f"{FINISHED}:0")["current"] == f"{FINISHED}:0"
    assert cli_json("use", "--back")["current"] == f"{FINISHED}:1"

    cli("export", f"{FINISHED}:best", "--out", tmp_path / "winner")
    assert (tmp_path / "winner/tools.py").read_text() == SEED["tools.py"]
    added = (tmp_path / "winner/context.py").read_text().removeprefix(SEED["context.py"])
    assert added.startswith(f"SYSTEM_PROMPT += ' {CURE}")


@pytest.mark.parametrize("objective", ["pass", "cost"])
def test_bounds_are_computed_again_and_stay_so_after_a_resume(stored, objective):
    folder = stored.run("finished", FINISHED)
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as database, database:
        change = "UPDATE facts SET value = json_set(value, '$.objective', ?) WHERE name = 'settings'"
        database.execute(change, [objective])
    before = cli_json("show")
    seed, winner = before["agents"]
    assert seed["bound"] < winner["bound"] < 0.4  # stored as 0.51 and 0.59
    assert [row["spent"] for row in before["progress"]] == [1, 9, 14, 16]
    assert before["progress"][0]["bound"] <= 0.05  # stored as 0.56, after one trial
    assert before["progress"][-1]["bound"] == winner["bound"]

    run = cli_json("evolve", "--resume", "--budget", 20)
    assert run["progress"][:3] == before["progress"][:3]
    assert run["progress"][-1]["bound"] == run["agents"][run["selected"]]["bound"]


def test_a_finished_run_is_extended(stored):
    folder = stored.run("finished", FINISHED)
    before, commit = cli_json("show"), archive_git(folder, "rev-parse", "agent/1")
    run = cli_json("evolve", "--resume", "--budget", 28)
    assert run["trials"][:35] == before["trials"]
    assert before["spent"] < run["spent"] <= 28
    assert (run["id"], run["state"]) == (FINISHED, "finished")
    assert run["selected"] > 0
    assert archive_git(folder, "rev-parse", "agent/1") == commit
    assert_consistent(run, folder)


def test_a_run_that_was_killed_in_its_search_reaches_a_verdict(stored):
    folder = stored.run("killed", KILLED)
    before = cli_json("show")
    assert (before["state"], len(before["trials"]), before["verdict"]["result"]) == ("stopped", 7, None)
    run = cli_json("evolve", "--resume")
    assert run["trials"][:7] == before["trials"]
    assert (run["id"], run["state"], run["verdict"]["result"]) == (KILLED, "finished", "improved")
    assert run["verdict"]["openings"] == 2  # the finished run had used the same sealed tasks
    assert_consistent(run, folder)


@pytest.mark.quick
def test_the_current_agent_solves_a_job(stored, server, tmp_path):
    server.script, project = obedient, make_project(tmp_path / "project")
    cli("solve", "fix", "--yes", "--base-url", server.url("ollama"), cwd=project)
    assert (project / "calc.py").read_text() == FIXED
    assert CURE in server.seen[0].system


def test_a_new_run_starts_from_the_current_agent_with_the_config_files_settings(stored, server, tmp_path):
    run = cli_json("evolve", "--base-url", server.url("ollama"), "--tasks", tmp_path / "tasks", "--budget", 8)
    assert f"{FINISHED}:1" in run["origin"]
    assert {trial["outcome"] for trial in run["trials"] if trial["agent"] == 0} == {"pass"}
    expected = {"model": "ollama/scripted", "max_rounds": 0, "workers": 2, "price": [1, 5], "max_cost": 7}
    assert {name: run["settings"][name] for name in expected} == expected


def test_cached_keys_tell_a_fix_from_no_fix(stored, server, tmp_path):
    tasks = ["--tasks", tmp_path / "tasks/train-0", "--tasks", tmp_path / "tasks/train-1"]
    result = cli_json("eval", "--agent", "seed", "--base-url", server.url("ollama"), *tasks)
    outcomes = {trial["task"]: trial["outcome"] for trial in result["trials"]}
    assert outcomes == {"train-0": "pass", "train-1": "fail"}


def test_a_conversation_is_continued_and_its_turn_undone(stored, server):
    server.script, project = obedient, stored.conversation()
    with repl(project, server, "--continue") as terminal:
        terminal.enter("and now?")
        assert "It **subtracts**." in server.seen[-1].text
        assert (project / "calc.py").read_text() == FIXED
        terminal.enter("/undo")
        assert (project / "calc.py").read_text() == BUGGY


def test_projects_keep_their_own_agents_and_fall_back_to_the_stored_one(stored, server, tmp_path):
    first, second = (make_project(tmp_path / name) for name in ("first", "second"))
    for project in (first, second):
        ProjectRecord(str(project), count=1).save()
    mine, general = make_genome(tmp_path / "mine", "SYSTEM_PROMPT += ' Only here.'"), f"{FINISHED}:1"
    (first / "docs").mkdir()
    assert cli_json("use", mine, cwd=first / "docs")["project"] == str(first)
    assert cli_json("use", cwd=second)["current"] == cli_json("use")["current"] == general
    assert cli_json("export", "--patch", "-", cwd=first)["agent"] == str(mine)

    server.script = obedient
    cli("solve", "fix", "--yes", "--base-url", server.url("ollama"), cwd=first)
    assert "Only here." in server.seen[0].system and CURE not in server.seen[0].system
    assert cli_json("use", "--back", cwd=first)["current"] == general
