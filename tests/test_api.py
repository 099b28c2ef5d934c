"""The Python API, and the examples in the pages on it and on results."""

import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from scripted import Say, Scripted
from support import ROOT, cli, cli_json, evolving, make_suite, make_task, solver, turn, write_files

import cladewright


def examples(page, language):
    text = (ROOT / "docs" / page).read_text().replace("ollama/qwen3.5:9b", "ollama/scripted")
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.S))


def settings_for(server):
    spec = server.spec("compat")
    return {"model": spec.name, "base_url": spec.base_url, "price": (0, 0)}


def test_the_examples_in_the_docs(tmp_path, monkeypatch, capfd):
    make_suite(tmp_path / "my-tasks", (2, 2, 1))
    make_task(tmp_path / "task")
    write_files(tmp_path / "my-project", {p.name: p.read_text() for p in (tmp_path / "task").glob("*.py")})
    clone = write_files(
        tmp_path / "my-clone", dict.fromkeys(["context.py", "tools.py", "agent/genome.py"], "")
    )
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm Start --no-gpg-sign"
    subprocess.run(commit, shell=True, cwd=clone, check=True)
    monkeypatch.chdir(tmp_path)
    printed = []
    names = {"print": lambda *words: printed.append(" ".join(map(str, words)))}
    with Scripted(evolving()) as server:
        variables = {"BASE_URL": server.spec("ollama").base_url, "MAX_ROUNDS": "0"}
        one_generation = {"POLICY": "hill", "N_PER_EVAL": "1", "BUDGET": "13"}
        for name, value in (variables | one_generation).items():
            monkeypatch.setenv(f"CLADEWRIGHT_{name}", value)
        exec(examples("api.md", "python"), names)
        assert capfd.readouterr() == ("", "")
        assert names["run"] == cli_json("show")
        assert (tmp_path / names["run"]["folder"] / "report.html").is_file()
        for line in examples("results.md", "sh").splitlines():
            cli(*shlex.split(line)[1:])

    assert names["result"]["scored"] == 5
    assert names["job"]["solved"]
    assert "a + b" in (tmp_path / "my-project/calc.py").read_text()
    assert f"# {printed[-1]}" in examples("api.md", "python")


def test_evaluate_gives_what_the_command_prints_from_any_thread(tmp_path):
    tasks, events = [make_task(tmp_path / "plain"), make_task(tmp_path / "hard", hard=True)], []
    with Scripted(solver) as server, ThreadPoolExecutor() as pool:
        keywords = {"agent": "seed", "on_event": events.append, "max_rounds": 0, **settings_for(server)}
        result = pool.submit(cladewright.evaluate, tasks, **keywords).result()
        printed = cli_json("eval", *server.flags("compat"), "--tasks", tasks[0])
    assert {t["task"]: t["outcome"] for t in result["trials"]} == {"plain": "pass", "hard": "fail"}
    assert (result.keys(), result["trials"][0].keys()) == (printed.keys(), printed["trials"][0].keys())
    assert "plain: pass" in events


@pytest.mark.skipif(sys.platform != "linux", reason="tasks with an image run only on Linux")
@pytest.mark.quick
def test_each_call_uses_the_engine_that_it_names(tmp_path, monkeypatch):
    for name in ("podman", "docker"):
        write_files(tmp_path / "bin", {name: f"#!/bin/sh\necho 'This is {name}.' >&2\nexit 1\n"})
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("CLADEWRIGHT_ENGINE", "podman")
    task = make_task(tmp_path / "task", **{"task.toml": 'image = "localhost/absent"\n'})
    with Scripted(solver) as server:
        for name in ("docker", "podman"):
            with pytest.raises(cladewright.UserError, match=f"This is {name}"):
                cladewright.evaluate(task, engine=name, **settings_for(server))


def test_an_interrupted_run_can_be_resumed(tmp_path):
    def interrupt(event):
        if " on " in event:
            raise KeyboardInterrupt

    tasks, run_dir = make_suite(tmp_path / "tasks", (1, 1, 1)), tmp_path / "run"
    with Scripted(evolving()) as server:
        with pytest.raises(KeyboardInterrupt):
            cladewright.evolve(tasks, run_dir=run_dir, on_event=interrupt, budget=3, **settings_for(server))
        run = cladewright.evolve(run_dir=run_dir, resume=True)
    assert (run["state"], run["folder"]) == ("finished", str(run_dir))


def test_solve_runs_no_command_without_yes(tmp_path):
    def script(seen):
        return Say("Done.") if turn(seen) else Say(calls=[("bash", {"command": "touch made"})])

    with Scripted(script) as server:
        assert not cladewright.solve("Make a file.", tmp_path, **settings_for(server))["solved"]
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda folder: cladewright.evolve(budget=0), "Bad value 0 for `budget`"),
        (lambda folder: cladewright.evolve(folder, run_dir=folder / "calc.py"), "calc.py"),
        (lambda folder: cladewright.evolve(folder, start_from="nobody"), "no agent 'nobody'"),
        (lambda folder: cladewright.evolve(resume=True), "no runs yet"),
        (lambda folder: cladewright.evaluate(folder / "nowhere"), "is not a folder"),
        (lambda folder: cladewright.evaluate(7), "7 is not a path"),
        (lambda folder: cladewright.solve(" ", folder), "The job is empty"),
    ],
)
def test_bad_input_raises_user_error(tmp_path, call, words):
    with pytest.raises(cladewright.UserError, match=words):
        call(make_task(tmp_path / "task"))


def test_importing_the_package_loads_nothing_else():
    code = "import sys, cladewright; print(*sorted(m for m in sys.modules if m.startswith('cladewright')))"
    assert cli(command=[sys.executable, "-c", code]).stdout == "cladewright cladewright.errors\n"
