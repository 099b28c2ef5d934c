"""Reading task folders, and running on tasks that pytest does not grade."""

from scripted import Scripted
from support import ROOT, cli, cli_json, evolving, make_task, refusal, write_files
from test_generate import runs, trials

SCORED = ROOT / "examples/scored"


def test_list_shows_the_bundled_tasks():
    rows = cli_json("tasks", "list")["tasks"]
    splits = {(row["family"], row["split"]) for row in rows}
    assert len(rows) == 90
    assert len(splits) == len({family for family, _ in splits}) >= 60


def test_list_reads_files_as_people_save_them_and_writes_nothing(tmp_path, home):
    settings = b'\xef\xbb\xbfFamily = "Sums"\r\nSPLIT = " Sealed"\r\ntest-timeout = "5"\r\n'
    make_task(tmp_path / "a", **{"task.toml": settings, "issue.md": b"\xef\xbb\xbf\r\nWrong sums\r\nMore."})
    make_task(tmp_path / "b", **{"task.toml": 'family = "sums"'})
    first, second = cli_json("tasks", "list", tmp_path)["tasks"]
    assert (first["family"], first["split"], first["title"]) == ("sums", "sealed", "Wrong sums")
    assert second["split"] == "sealed"
    assert "2 tasks in 1 families" in cli("tasks", "list", tmp_path).stdout
    assert not any(home.iterdir())


def test_check_names_what_is_wrong_with_each_task(tmp_path):
    faults = {
        'famly = "x"': "Did you mean `family`?",
        'base = "/usr"': "must be a folder inside",
        'hidden_tests = ["../x.py"]': "outside the project",
        'toolchain = "/opt/go"': "'go', 'rust' or 'node'",
        'command = "make"': "no `passed`",
        'python = "absent/python"': "does not exist",
        "family = ": "not valid TOML",
        'protected = ["want.py"]': "'want.py', which matches no file",
        'protected = ["calc.py"]': "the change to calc.py was discarded",
    }
    for number, settings in enumerate(faults):
        make_task(tmp_path / str(number), **{"task.toml": settings})
    reasons = {row["name"]: row["reason"] for row in cli_json("tasks", "check", tmp_path, code=1)["tasks"]}
    for number, cause in enumerate(faults.values()):
        assert cause in reasons[str(number)]
    assert "more are malformed" in refusal("tasks", "list", tmp_path)


def test_a_projects_pytest_options_do_not_break_grading(tmp_path):
    addopts = "-nauto --cov=. --cov-report term --doctest-modules -k 'add or more_of'"
    make_task(tmp_path / "task", **{"pytest.ini": f"[pytest]\naddopts = {addopts}\n"})
    assert trials(tmp_path, "sed -i.old 's/a - b/a + b/' calc.py")[0]["outcome"] == "pass"


def test_a_file_with_an_odd_name_is_not_taken_for_deleted(tmp_path):
    make_task(tmp_path / "task", **{"price\u00a0list.txt": "1\n"})
    (trial,) = trials(tmp_path, "sed -i.old 's/a - b/a + b/' calc.py")
    assert trial["outcome"] == "pass"
    assert "list.txt" not in trial["diff"]


def test_evolve_runs_on_command_tasks(tmp_path):
    for number in range(3):
        files = {
            "issue.md": f"greet.sh should say hello ({number}).",
            "greet.sh": "echo bye\n",
            "tests/run.sh": '[ "$(sh greet.sh)" = hello ] && echo "ok greets"\n',
            "solution/greet.sh": "echo hello\n",
            "task.toml": "command = 'sh tests/run.sh'\npassed = '^ok (.+)'\n",
        }
        write_files(tmp_path / str(number), files)
    with Scripted(evolving(worker=runs("echo 'echo hello' > greet.sh"))) as server:
        run = cli_json("evolve", *server.flags("compat"), "--tasks", tmp_path, "--budget", 12)
    assert {trial["outcome"] for trial in run["trials"]} == {"pass"}


def test_evolve_runs_on_the_scored_examples():
    with Scripted(evolving(worker=runs("true"))) as server:
        run = cli_json("evolve", *server.flags("compat"), "--tasks", SCORED, "--budget", 12)
    assert run["verdict"]["result"]
    assert all(0 < trial["score"] < 1 for trial in run["trials"])
