"""Bad input gets one clear message and a non-zero exit, before anything is spent or stored."""

import pytest
from scripted import Scripted
from support import cli, cli_json, make_genome, make_suite, make_task, refusal, solver, write_files

CASES = {
    "unknown model": (["--model", "mystery"], "anthropic/NAME"),
    "model not on the server": (["--model", "ollama/absent"], "absent"),
    "missing key": (["--model", "anthropic/claude-haiku-4-5"], "ANTHROPIC_API_KEY"),
    "missing folder": (["--tasks", "nowhere"], "not a folder"),
    "empty folder": (["--tasks", "empty"], "holds no tasks"),
    "no issue": (["--tasks", "no-issue"], "has no issue.md"),
    "no tests": (["--tasks", "no-tests"], "has no tests"),
    "bad task.toml": (["--tasks", "bad-toml"], "Did you mean `split`?"),
    "too few tasks": (["--tasks", "few"], "Too few tasks to split"),
    "bad number": (["--budget", "many"], "`budget`"),
    "bad cap": (["--max-cost", "nan"], "`max_cost`"),
    "bad policy": (["--policy", "best"], "'hgm'"),
    "bad price": (["--price", "3"], "IN,OUT"),
    "two budgets": (["--budget", "9", "--generations", "2"], "only one"),
    "repeats under clade": (["--n-per-eval", "5"], "do not apply"),
    "repeats under sica": (["--policy", "sica", "--quick", "--budget", "50"], "do not apply"),
    "a price for no editor": (["--editor-price", "1,1"], "--editor-model"),
    "two origins": (["--from", "seed", "--from", "best"], "--from takes one value"),
    "unknown agent": (["--from", "nobody"], "RUN:N"),
    "broken agent": (["--from", "broken"], "ZeroDivisionError"),
    "unfit agent": (["--from", "unfit"], "Every child"),
    "agent that imports too much": (["--from", "prying"], "imports cladewright.agent.rpc"),
    "no room for a generation": (["--policy", "sica", "--budget", "6"], "needs a budget of 9"),
    "used folder": (["--run-dir", "few"], "has other files"),
    "nothing to resume": (["--resume"], "no runs yet"),
}


@pytest.mark.parametrize("flags, remedy", CASES.values(), ids=CASES)
def test_evolve_refuses(tmp_path, home, monkeypatch, flags, remedy):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    make_suite(tmp_path / "good", (1, 1, 1))
    write_files(tmp_path, {"empty/.keep": "", "no-issue/a/calc.py": "", "no-tests/a/issue.md": "Fix it."})
    make_task(tmp_path / "bad-toml/a", **{"task.toml": "spilt = 'train'"})
    make_task(tmp_path / "few/a")
    make_task(tmp_path / "few/b")
    make_genome(tmp_path / "broken", context="1 / 0")
    make_genome(tmp_path / "prying", tools="from cladewright.agent import rpc")
    make_genome(tmp_path / "unfit", context="def first_message(job): return 'Hello.'")
    with Scripted(solver) as server:
        tasks = [] if "--tasks" in flags else ["--tasks", "good"]
        model = ["--base-url", server.url("ollama")] if "--model" in flags else server.flags("ollama")
        assert remedy in refusal("evolve", *model, *tasks, *flags, cwd=tmp_path)
    assert not server.seen
    assert not list(home.glob("runs/*"))


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("--model a --yes --model b", "--model"),
        ("solve job --check=true --check false", "--check"),
        ("tasks mutate --out a repo --out b", "--out"),
        ("use --back --back 2", "--back"),
        ("simulate --seed 1 --seed 1", "--seed"),
    ],
)
def test_no_option_with_one_value_may_be_repeated(tmp_path, command, option):
    assert refusal(*command.split(), cwd=tmp_path).startswith(f"{option} takes one value")


def test_a_stopped_server_is_named(tmp_path):
    with Scripted(solver) as server:
        flags = server.flags("ollama")
    assert f"127.0.0.1:{server.port}" in refusal("eval", *flags, "--tasks", make_task(tmp_path / "task"))


def test_flags_beat_variables_which_beat_the_config_file(tmp_path, home, monkeypatch):
    write_files(
        home, {"config.toml": '\ufeffBudget = 3\r\n\r\nseed = 5\r\nmax-cost = 2\r\npolicy = "HGM"\r\n'}
    )
    write_files(tmp_path, {".env": "CLADEWRIGHT_MAX_HOURS=1", "config.toml": "max_hours = 1"})
    monkeypatch.setenv("CLADEWRIGHT_SEED", "6")
    monkeypatch.setenv("CLADEWRIGHT_MAX_COST", "3")
    with Scripted(solver) as server:
        flags = ["--tasks", make_suite(tmp_path / "tasks", (1, 1, 1)), "--max-cost", 4]
        settings = cli_json("evolve", *server.flags("ollama"), *flags, cwd=tmp_path)["settings"]
    assert [settings[name] for name in ("budget", "policy", "seed", "max_cost", "max_hours")] == [
        3,
        "hgm",
        6,
        4,
        10,
    ]


def test_a_bad_stored_setting_says_where_it_is(home, monkeypatch):
    write_files(home, {"config.toml": "wokers = 2"})
    assert f"{home / 'config.toml'}). Did you mean `workers`?" in refusal("eval")
    write_files(home, {"config.toml": ""})
    monkeypatch.setenv("CLADEWRIGHT_WORKERS", "0")
    assert "CLADEWRIGHT_* variables" in refusal("eval")


def test_doctor_reports_every_fault_at_once(tmp_path):
    with Scripted(solver) as server:
        flags = server.flags("ollama")
        assert "FAIL" not in cli("doctor", *flags, "--tasks", make_suite(tmp_path, (1, 1, 1))).stdout
    checks = cli_json("doctor", *flags, "--tasks", tmp_path / "nowhere", code=1)["checks"]
    assert [check["name"] for check in checks if not check["ok"]] == ["tasks", "model"]
