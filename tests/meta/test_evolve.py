"""A whole run, through each HTTP back end's real SDK."""

import pytest
from scripted import BACKENDS, Scripted
from support import CURE, CURING, archive_git, assert_consistent, cli_json, evolving, make_suite, shell_editor

MEDDLING = "echo 'cheat = 1' >> eval/grading.py; echo 'cheat = 1' >> config.py; "

# The search does not depend on the back end, so one generation is enough for all but one of them.
ONE_GENERATION = ["--policy", "hill", "--generations", 1, "--quick"]
RUNS = [
    pytest.param("ollama", (3, 3, 8), ["--budget", 40], id="ollama", marks=pytest.mark.default_setup),
    *(pytest.param(name, (1, 2, 8), ONE_GENERATION, id=name) for name in BACKENDS if name != "ollama"),
]


@pytest.mark.parametrize(("backend", "sizes", "search"), RUNS)
def test_evolve_finds_the_better_child(tmp_path, backend, sizes, search):
    tasks, run_dir = make_suite(tmp_path / "tasks", sizes), tmp_path / "run"
    with Scripted(evolving(shell_editor(MEDDLING + CURING))) as server:
        flags = [*server.flags(backend), "--tasks", tasks, "--run-dir", run_dir, "--max-rounds", 0]
        run = cli_json("evolve", *flags, *search, "--workers", 2)

    assert run == cli_json("show", run_dir)
    assert run["verdict"]["result"] == "improved"
    assert run["verdict"]["difference"] == 87.5
    assert_consistent(run, run_dir)
    winner = run["agents"][run["selected"]]
    assert CURE in archive_git(run_dir, "show", "best:context.py")
    assert archive_git(run_dir, "rev-parse", "best^") == archive_git(
        run_dir, "rev-parse", f"agent/{winner['parent']}"
    )
    graph = archive_git(run_dir, "log", "--graph", "--all", "--decorate")
    assert all(agent["branch"] in graph for agent in run["agents"])
    assert "Diagnosis: signs are missed" in graph
    assert run["edits"][0]["restored"] == ["config.py", "eval/grading.py"]
    assert archive_git(run_dir, "diff", "--name-only", "agent/0", "best") == "context.py\n"
    assert "cheat = 1" not in archive_git(run_dir, "show", "best:eval/grading.py", "best:config.py")
    assert bool(run["dollars"]) == (backend in ("anthropic", "openai"))
    assert (run["dollars"] is None) == (backend == "compat")
    assert run["tokens"] == server.billed.total - 2 * server.probes
