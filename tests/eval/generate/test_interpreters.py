"""A project's own interpreter: what it is lent, and its warm runner."""

import json
import re
import sysconfig
import venv
from pathlib import Path
from shutil import which

import pytest
from scripted import Say, Scripted
from support import cli_json, turn, write_files

SUMS = "def total(price, tip):\n    return price + tip\n"
PLAIN = """import unittest
from shop.sums import total

class Sums(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total(2, 3), 5)
"""
MODELS = "from django.db import models\n\nclass Bill(models.Model):\n    price = models.IntegerField()\n"
WITH_DATABASE = """from django.test import TestCase
from .models import Bill
from .sums import total

class Bills(TestCase):
    def test_total(self):
        Bill.objects.create(price=2)
        self.assertEqual(total(Bill.objects.get().price, 3), 5)
"""
SETTINGS = {"INSTALLED_APPS": ["shop"], "DATABASES": {"default": {"ENGINE": "django.db.backends.sqlite3"}}}
RUNTESTS = f"""import django.conf, django.test.utils
django.conf.settings.configure(**{SETTINGS})
django.setup()
raise SystemExit(django.test.utils.get_runner(django.conf.settings)().run_tests(["shop"]))
"""
LEAVES = """import os, pathlib, socket, till
import shop

def test_other():
    assert shop.total(0, 0) == 1

def test_total():
    {before}
    places = [pathlib.Path(folder, ".left") for folder in {folders}]
    assert not any(place.exists() for place in places) and not hasattr(till, "left")
    till.left = [place.touch() for place in places]
    assert shop.total(2, 3) == 5, f"runner {{till.TOKEN}}"
"""
CONNECTS = """server = socket.create_server(('127.0.0.1', 0))
    with socket.create_connection(server.getsockname()):
        server.accept()[0].close()"""


def environment(folder):
    """Make a virtual environment with nothing in it. Returns its site-packages."""
    venv.create(folder, symlinks=True)
    return next(folder.glob("lib/python*/site-packages"))


def trials(tasks, command):
    def script(seen):
        return Say("Done.") if turn(seen) else Say(calls=[("bash", {"command": command})])

    with Scripted(script) as server:
        return cli_json("eval", *server.flags("compat"), "--tasks", tasks, "--workers", 1, "--max-rounds", 0)[
            "trials"
        ]


def test_a_unittest_project_needs_no_pytest_and_is_profiled_once(tmp_path):
    files = {"shop/__init__.py": "", "shop/sums.py": SUMS, "shop/tests.py": PLAIN}
    repo, out = write_files(tmp_path / "repo", files), tmp_path / "out"
    site = environment(repo / ".venv")

    assert cli_json("tasks", "mutate", repo, "--out", out, "--count", 1)["new"] == 1
    profile = {path: path.stat().st_mtime_ns for path in (out / ".profiles").iterdir()}
    assert len(profile) == 3
    assert cli_json("tasks", "mutate", repo, "--out", out, "--count", 1)["new"] == 0
    assert {path: path.stat().st_mtime_ns for path in (out / ".profiles").iterdir()} == profile

    [trial] = trials(out, f"printf '{SUMS}' > shop/sums.py; python -m pytest -q shop/tests.py")
    assert trial["outcome"] == "pass" and "1 passed" in json.dumps(trial["transcript"])
    assert not list(site.iterdir())


def test_a_django_project_gets_its_settings_and_a_test_database(tmp_path, monkeypatch):
    installed = Path(pytest.importorskip("django").__file__).parents[1]
    monkeypatch.setenv("CLADEWRIGHT_READABLE", str(installed))
    files = {"__init__.py": "", "sums.py": SUMS, "models.py": MODELS, "tests.py": WITH_DATABASE}
    repo = write_files(tmp_path / "repo", {"runtests.py": RUNTESTS})
    write_files(repo / "shop", files)
    site = environment(repo / ".venv")
    for name in ("django", "asgiref", "sqlparse"):
        (site / name).symlink_to(installed / name)

    assert cli_json("tasks", "mutate", repo, "--out", tmp_path / "out", "--count", 1)["new"] == 1


@pytest.mark.parametrize(
    ("before", "folders", "runners"),
    [
        ("", "('.', os.environ['TMPDIR'])", 1),
        ("", "[os.environ['TMPDIR'] + '/..']", 2),
        pytest.param(CONNECTS, "()", 2, marks=pytest.mark.skipif(not which("bwrap"), reason="no bubblewrap")),
    ],
    ids=["emptied", "replaced", "a port is still taken"],
)
def test_a_warm_runner_carries_nothing_over(tmp_path, before, folders, runners):
    plugin = {
        "ours.pth": sysconfig.get_path("purelib"),
        "till.py": "import os\nTOKEN = os.urandom(4).hex()\n",
        "till-1.dist-info/METADATA": "Name: till\nVersion: 1\n",
        "till-1.dist-info/entry_points.txt": "[pytest11]\ntill = till\n",
    }
    write_files(environment(tmp_path / "env"), plugin)
    for name in ("one", "two"):
        files = {
            "issue.md": "The tip is lost.",
            "task.toml": f"python = '{tmp_path}/env/bin/python'\ntests = 'test_shop.py::test_total'",
            "shop.py": SUMS.replace("+", "-"),
            "solution/shop.py": SUMS,
            "test_shop.py": LEAVES.format(before=before, folders=folders),
        }
        write_files(tmp_path / "tasks" / name, files)

    done = trials(tmp_path / "tasks", f"printf '{SUMS}' > shop.py")
    assert [trial["outcome"] for trial in done] == ["pass", "pass"]
    assert len({*re.findall(r"runner ([0-9a-f]{8})", json.dumps(done))}) == runners
    assert "assert -1 == 5" in json.dumps(done)


@pytest.mark.parametrize("is_own", [True, False])
def test_a_failed_start_shows_only_the_projects_error(tmp_path, is_own):
    write_files(environment(tmp_path / "env"), {"ours.pth": sysconfig.get_path("purelib")})
    files = {
        "issue.md": "It does not import.",
        "task.toml": f"python = '{tmp_path}/env/bin/python'" * is_own,
        "shop.py": "till",
        "solution/shop.py": "",
        "conftest.py": "import shop",
        "test_shop.py": "def test_nothing(): ...",
    }
    [trial] = trials(write_files(tmp_path / "task", files), "true")
    shown = json.dumps(trial["transcript"])
    assert "name 'till' is not defined" in shown and "test_warm_up" not in shown
