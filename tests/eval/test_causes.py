"""The cause that a failed trial is given."""

from scripted import Say, Scripted
from support import cli_json, make_task, turn


def rewrite(body):
    return ("write", {"path": "calc.py", "content": f"def add(a, b):\n    return {body}\n"})


LOOK, LIST = ("read", {"path": "calc.py"}), ("bash", {"command": "ls"})
CASES = {
    "failed hidden tests": [rewrite("5")],
    "wrong fix": [rewrite("1"), LOOK, rewrite("2"), LOOK, rewrite("3"), LOOK],
    "looped": [LIST, LOOK] * 3,
    "never edited": [],
}


def test_each_failure_is_named_for_what_happened(tmp_path):
    def worker(seen):
        calls = next(calls for cause, calls in CASES.items() if f"<{cause}>" in seen.text)
        return Say(calls=[calls[turn(seen)]]) if turn(seen) < len(calls) else Say("Done.")

    for number, cause in enumerate(CASES):
        make_task(tmp_path / f"tasks/task-{number}", note=f"<{cause}>")
    with Scripted(worker) as server:
        trials = cli_json("eval", *server.flags("ollama"), "--tasks", tmp_path / "tasks")["trials"]
    assert [trial["cause"] for trial in sorted(trials, key=lambda trial: trial["task"])] == list(CASES)


def test_a_new_test_is_not_blamed_for_a_failed_hidden_one(tmp_path):
    calls = [rewrite("5"), ("bash", {"command": "echo 'def test_more(): ...' >> test_calc.py"})]
    with Scripted(lambda seen: Say("Done.", [] if turn(seen) else calls)) as server:
        [trial] = cli_json("eval", *server.flags("ollama"), "--tasks", make_task(tmp_path / "task"))["trials"]
    assert trial["cause"] == "failed hidden tests" and "test_calc.py was discarded" in trial["detail"]
