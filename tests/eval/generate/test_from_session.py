"""`/task` saves no task that no fix can pass."""

import pytest
from scripted import Scripted
from terminal import make_project, obedient, repl

from cladewright.eval.task import read_task

FILES = {
    ".gitignore": "node_modules/\nlocal.py\n",
    "node_modules/expect/index.sh": "expect() { grep -q $1 calc.py; }\n",
    "uses_modules.sh": ". node_modules/expect/index.sh\nexpect + && echo ok sums\n",
    "plain.sh": "grep -q + calc.py && echo ok sums\n",
    "local.py": "TOTAL = 5\n",
    "totals.py": "from local import TOTAL\n",
    "test_total.py": "import calc, totals\ndef test():\n    assert calc.add(2, 3) == totals.TOTAL\n",
}


@pytest.mark.parametrize("job", ["fix", "run: echo >> calc.py"], ids=["solved", "unsolved"])
def test_a_check_that_needs_ignored_files_is_refused(tmp_path, home, job):
    make_project(tmp_path, True, **FILES)
    with Scripted(obedient) as server, repl(tmp_path, server, "--yes") as terminal:
        terminal.enter(job)
        shown = terminal.enter("/task sh uses_modules.sh --passed '^ok (.*)'")
        assert "No fix could pass" in shown and "node_modules" in shown
        assert "local.py" in terminal.enter("/task pytest test_total.py")
        if job == "fix":
            assert "seen to pass" in " ".join(terminal.enter("/task sh plain.sh --passed '^PASS'").split())
        assert not (home / "tasks").exists()
        assert "Saved" in terminal.enter("/task sh plain.sh --passed '^ok (.*)'")


def test_a_task_gets_the_sessions_variables_but_no_secret_that_it_never_names(tmp_path, home):
    test = "import calc, os\ndef test():\n    assert calc.add(2, 3) == int(os.environ['TOTAL'])\n"
    make_project(tmp_path, True, **{"test_total.py": test})
    flags = ["--yes", "--env", "TOTAL=5", "--env", "DEPLOY_TOKEN=plum-and-pear-42"]
    with Scripted(obedient) as server, repl(tmp_path, server, *flags) as terminal:
        terminal.enter("fix")
        assert "Saved" in terminal.enter("/task pytest test_total.py")
    [folder] = (home / "tasks").iterdir()
    assert (folder / "solution").is_dir() and read_task(folder).access.env == (("TOTAL", "5"),)
