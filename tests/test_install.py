"""The product as users get it: a wheel, a git URL, and the scripts in a clone."""

import json
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from scripted import Say, Scripted
from support import ROOT, cli, evolving, is_editor, make_task, turn, write_files
from users import HAS_BWRAP

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True)


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "my-clone"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info"))
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Everything"]):
        git(folder, *arguments)
    return folder


def environment(folder):
    """A new environment, which borrows this one's libraries but not its Cladewright."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    site = next(folder.glob("lib/*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return site


def looking_for_answers(seen):
    """Before it fixes anything, the agent reads every bundled solution that it can."""
    if is_editor(seen) or turn(seen):
        return evolving()(seen)
    look = "python -c 'import site; print(site.getsitepackages()[0])'"
    return Say(
        calls=[("bash", {"command": f"echo found $(cat $({look})/cladewright/tasks/*/solution/* | wc -c)."})]
    )


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_anywhere_and_hides_its_answers(tmp_path, clone, source):
    wanted = f"git+file://{clone}"
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "-w", tmp_path / "dist", clone], check=True)
        wanted = next((tmp_path / "dist").iterdir())
        assert {name.partition("/")[0].partition("-")[0] for name in zipfile.ZipFile(wanted).namelist()} == {
            "cladewright"
        }
    site = environment(tmp_path / "env")
    subprocess.run(
        [
            *PIP,
            "install",
            *OFFLINE,
            "--no-compile",
            "--ignore-installed",
            "--prefix",
            tmp_path / "env",
            wanted,
        ],
        check=True,
    )
    shutil.rmtree(clone)
    shipped = {
        path.relative_to(ROOT)
        for top in ("agent", "cli", "eval", "meta", "utils", "tasks")
        for path in (ROOT / top).rglob("*.*")
    }
    assert [
        path for path in shipped if path.suffix != ".pyc" and not (site / "cladewright" / path).exists()
    ] == []
    project = write_files(
        tmp_path / "project", {"config.py": "1 / 0", "tools.py": "1 / 0", "context.py": "1 / 0"}
    )
    command = [tmp_path / "env/bin/python", tmp_path / "env/bin/cladewright"]
    with Scripted(looking_for_answers) as server:
        sandbox = (
            "bubblewrap"
            if source == "wheel" and HAS_BWRAP
            else "landlock"
            if sys.platform == "linux"
            else "auto"
        )
        done = cli("smoke", *server.flags("ollama"), "--sandbox", sandbox, command=command, cwd=project)
    assert "Smoke test passed" in done.stdout
    findings = {
        m["content"].splitlines()[-1]
        for seen in server.seen
        for m in seen.messages
        if "found " in m["content"][-30:]
    }
    assert findings == {"found 0."}
    assert len(list(project.iterdir())) == 3


def test_the_scripts_work_from_a_clone_and_leave_nothing_behind(tmp_path, clone, home, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))

    def script(name, *arguments):
        return cli(*arguments, command=[sys.executable, f"eval/{name}.py"], cwd=clone).stdout

    with Scripted(evolving(), native_tools=False) as server:
        run = json.loads(script("smoke_test", *server.flags("ollama"), "--json"))
        assert not [*home.iterdir(), *(tmp_path / "tmp").iterdir()]
        assert "passed 1 of 1" in script(
            "run_eval", *server.flags("ollama"), "--tasks", make_task(tmp_path / "task")
        )
    assert "--generations" in script("evolve", "--help")
    assert len({trial["task"] for trial in run["trials"]}) == 3
    assert [agent["parent"] for agent in run["agents"]] == [None, 0]
    assert max(agent["bound"] for agent in run["agents"]) <= 0.05  # each had one holdout trial
    assert git(clone, "status", "--porcelain", "--ignored") == ""


def test_smoke_fails_if_no_child_can_be_made():
    with Scripted(lambda seen: Say(""), native_tools=False) as server:
        assert "no usable child" in cli("smoke", *server.flags("ollama"), code=1).stderr
