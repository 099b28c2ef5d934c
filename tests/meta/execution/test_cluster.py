"""Runs on a real Dask scheduler, with worker processes that have keys and data folders of their own."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
from scripted import Say, Scripted
from support import (
    COMMAND,
    ROOT,
    cli,
    cli_json,
    evolving,
    make_suite,
    make_task,
    refusal,
    solver,
    turn,
    wait_until,
    write_files,
)

pytest.importorskip("distributed", reason="the cluster extra is not installed")
psutil = pytest.importorskip("psutil")  # it comes with distributed
pytestmark = pytest.mark.default_setup

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
PER_TOKEN = 1e-6
PRICE = ["--price", "1,1"]
AT_ONCE = ["--objective", "cost"]  # which first measures the seed on every worker, whatever the policy
WAIT = "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"


class Dask(ExitStack):
    def __init__(self, folder, site, protocol="tcp", **env):
        super().__init__()
        self.folder, self.workers = folder, {}
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "PYTHONPATH": str(site), **env}
        self.protocol = protocol

    def __enter__(self):
        super().__enter__()
        options = ["--port", "0", "--protocol", self.protocol, "--scheduler-file", "address"]
        self.scheduler, file = self.start("scheduler", ["scheduler", *options]), self.folder / "address"
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.flags = ["--scheduler", self.address]
        return self

    def start(self, name, arguments, **env):
        (self.folder / name).mkdir(parents=True)
        with (self.folder / name / "log").open("w") as log:
            env = self.env | {"TMPDIR": str(self.folder / name)} | env
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = subprocess.Popen(command, cwd=self.folder, env=env, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def add_worker(self, name, threads=1, **env):
        """Its name is its key."""
        arguments = ["worker", self.address, "--no-nanny", "--nthreads", str(threads)]
        own = {"CLADEWRIGHT_HOME": str(self.folder / name / "home"), "CLADEWRIGHT_API_KEY": name}
        self.workers[name] = self.start(name, arguments, **own | env)
        wait_until(lambda: "Registered to" in (self.folder / name / "log").read_text())

    def commands(self):
        """Of all that the workers have started."""
        found = []
        for worker in self.workers.values():
            for child in psutil.Process(worker.pid).children(recursive=True):
                with suppress(psutil.Error):
                    found.append(child.cmdline())
        return found

    def is_idle(self):
        return not self.commands() and not list(self.folder.glob("*/cladewright-*"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """An installed copy, which stays the same while the checkout is being edited."""
    folder = tmp_path_factory.mktemp("site")
    for part in ("agent", "cli", "docs", "eval", "meta", "utils"):
        shutil.copytree(ROOT / part, folder / "cladewright" / part)
    for file in ROOT.glob("*.py"):
        shutil.copy2(file, folder / "cladewright")
    return folder


@pytest.fixture(autouse=True)
def driver_without_keys(home, site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site))
    for name in Scripted.ENV:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def dask(tmp_path_factory, site):
    with Dask(tmp_path_factory.mktemp("dask"), site) as cluster:
        cluster.add_worker("first", threads=2)
        cluster.add_worker("second")
        yield cluster


def plain_suite(folder):
    return make_suite(folder / "tasks", (1, 1, 1))


def key_of(seen):
    return seen.headers["authorization"].removeprefix("Bearer ")


def calls_in(run_dir):
    """The dollars of the settled calls, and of the others."""
    with closing(sqlite3.connect(run_dir / "ledger.sqlite")) as ledger:
        rows = ledger.execute("SELECT dollars, settled FROM calls").fetchall()
    return [d for d, settled in rows if settled], [d for d, settled in rows if not settled]


@contextmanager
def started(*arguments):
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as driver:
        try:
            yield driver
        finally:
            driver.kill()


def test_a_run_survives_the_loss_of_one_of_three_workers(tmp_path, dask):
    dask.add_worker("doomed")
    victim, script = dask.workers.pop("doomed"), evolving()

    def kill_in_mid_call(seen):
        if key_of(seen) == "doomed" and turn(seen):
            victim.kill()
            victim.wait()
            return Say("Too late.", usage=(0, 0))
        return script(seen)

    tasks, run_dir = plain_suite(tmp_path), tmp_path / "run"
    with Scripted(kill_in_mid_call) as server:
        flags = [*server.flags("compat"), *PRICE, *dask.flags, "--tasks", tasks, "--run-dir", run_dir]
        done = cli("evolve", *flags, *AT_ONCE, "--budget", 24, "--max-rounds", 0, "--json")

    run = json.loads(done.stdout)
    assert done.stderr.count("Lost the worker") == 1
    assert {key_of(seen) for seen in server.seen} == {"first", "second", "doomed"}
    assert run["verdict"] and len(run["agents"]) > 1
    assert run["spent"] <= 24
    assert all(trial["outcome"] == "pass" for trial in run["trials"])
    lost_calls, edit_calls = 2, 2 * len(run["edits"])
    assert len(server.seen) == sum(trial["steps"] for trial in run["trials"]) + edit_calls + lost_calls
    settled, cut_off = calls_in(run_dir)
    assert (len(settled), len(cut_off)) == (len(server.seen) + server.probes - 1, 1)
    assert sum(settled) == pytest.approx(server.billed.total * PER_TOKEN)
    assert (run["dollars"], run["unconfirmed_dollars"]) == pytest.approx((sum(settled), sum(cut_off)))
    wait_until(dask.is_idle)


def test_replies_are_replayed_across_workers(tmp_path, dask):
    with Scripted(solver) as server:
        flags = [*server.flags("compat"), *dask.flags, "--tasks", plain_suite(tmp_path)]
        result = cli_json("compare", "seed", "seed", *flags)
    assert result["replayed"]["calls"] == len(server.seen) > 0


def test_the_cap_on_dollars_holds_across_workers(tmp_path, dask):
    for number in range(5):
        make_task(tmp_path / f"task-{number}")

    def use_all_the_room(seen):
        return Say("Done.", usage=(500, seen.body["max_tokens"]), delay=0.2)

    with Scripted(use_all_the_room) as server:
        flags = [*server.flags("compat"), *PRICE, *dask.flags, "--tasks", tmp_path, "--max-rounds", 0]
        result = cli_json("eval", *flags, "--max-cost", 0.03, code=1)
    assert "--max-cost" in result["stopped"]
    assert 0 < result["dollars"] == pytest.approx(server.billed.total * PER_TOKEN)
    assert result["dollars"] <= 0.03


def test_files_travel_once_and_stay_hidden(tmp_path, dask):
    write_files(tmp_path / ".base/shared", {"big.bin": bytes(9 * 2**20), "run me.sh": "echo from the base"})
    (tmp_path / ".base/shared/run me.sh").chmod(0o755)
    for number in range(5):
        make_task(tmp_path / f"task-{number}", **{"task.toml": 'base = "../.base/shared"'})
    look = f"'./run me.sh'; cat {dask.folder}/*/cladewright-*/*/*/test_more.py {tmp_path}/*/hidden/*; env"

    def script(seen):
        # The worker has the base by now, and would fail if it read the driver's disk or asked again.
        shutil.rmtree(tmp_path / ".base", ignore_errors=True)
        return Say("Done.") if turn(seen) else Say(calls=[("bash", {"command": look}), *solver(seen).calls])

    with Scripted(script) as server:
        result = cli_json("eval", *server.flags("compat"), *dask.flags, "--tasks", tmp_path, "--workers", 1)
    assert result["passed"] == 5
    for output in (seen.messages[-2]["content"] for seen in server.seen if turn(seen)):
        assert "from the base" in output
        assert "def test_more" not in output
        assert "API_KEY" not in output


def test_a_worker_that_could_pass_nothing_is_not_scored(tmp_path, dask, home):
    (tmp_path / "env").symlink_to(sys.prefix)
    task = make_task(tmp_path / "task", **{"task.toml": 'python = "../env/bin/python"'})

    def remove_the_interpreter(seen):
        (tmp_path / "env").unlink(missing_ok=True)
        for name in dask.workers:  # as if they shared the driver's home, where the task is known to be valid
            shutil.copytree(home / "keys", dask.folder / name / "home/keys", dirs_exist_ok=True)
        return Say("Done.")

    with Scripted(remove_the_interpreter) as server:
        said = refusal("eval", *server.flags("compat"), *dask.flags, "--tasks", task, "--max-rounds", 0)
    assert said.startswith("On the worker") and "is not valid there" in said


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_driver_stops_the_workers_and_loses_no_dollar(tmp_path, dask, signal_number):
    first = threading.Lock()

    def stall(seen):
        return Say(delay=600) if first.acquire(False) else Say(calls=[("bash", {"command": "sleep 55"})])

    tasks, run_dir = plain_suite(tmp_path), tmp_path / "run"
    with Scripted(stall) as server:
        flags = [*server.flags("compat"), *PRICE, *dask.flags, "--tasks", tasks, "--run-dir", run_dir]
        with started("evolve", *flags, "--policy", "dgm", "--budget", 6, "--workers", 2) as driver:
            wait_until(lambda: len(server.seen) == 2, 180)
            wait_until(lambda: ["sleep", "55"] in dask.commands())
            driver.send_signal(signal_number)
            said = driver.communicate()[1]
        wait_until(dask.is_idle, 45)
        assert len(server.seen) == 2
        settled, cut_off = calls_in(run_dir)
        assert (len(settled), len(cut_off)) == (1 + server.probes, 1)
        if signal_number == signal.SIGINT:
            assert said.endswith(f"--resume --run-dir {run_dir} --scheduler {dask.address}\n")
            return
        server.script = evolving()
        run = cli_json("evolve", "--resume", "--run-dir", run_dir, *dask.flags)
    assert run["dollars"] == pytest.approx(server.billed.total * PER_TOKEN)
    assert calls_in(run_dir)[1] == cut_off


def test_tls_and_each_fault_of_a_cluster(tmp_path, site, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "cert.pem")
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=cluster"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = {"CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        tls |= {f"{role}__KEY": key, f"{role}__CERT": certificate}
    tls = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": value for name, value in tls.items()}
    changed = shutil.copytree(site, tmp_path / "changed")
    with (changed / "cladewright/eval/grading.py").open("a") as file:
        file.write("# another release\n")

    with Dask(tmp_path / "dask", site, "tls", **tls) as dask, Scripted(solver) as server:
        command = ["eval", *server.flags("compat"), *dask.flags, "--tasks", make_task(tmp_path / "task")]
        assert "distributed.comm.tls" in refusal(*command)
        for name, value in tls.items():
            monkeypatch.setenv(name, value)
        assert "has no workers" in refusal(*command, env=os.environ | {WAIT: "8s"})

        for name, env, complaint in [
            ("other", {"PYTHONPATH": str(changed)}, "Install the same there"),
            ("dead", {}, "On the worker tls://127.0.0.1"),
        ]:
            dask.add_worker(name, **env)
            assert complaint in refusal(*command)
            dask.workers.pop(name).kill()
        assert not server.seen

        dask.add_worker("good")
        assert cli_json(*command)["passed"] == 1

        server.script = lambda seen: dask.scheduler.kill() or Say(delay=600)
        assert "Lost the scheduler" in refusal(*command, env=os.environ | {WAIT: "8s"})


def test_a_missing_scheduler_or_extra_gets_one_message(tmp_path, monkeypatch):
    command = ["eval", "--tasks", make_task(tmp_path / "task"), "--scheduler"]
    assert "tcp://HOST:PORT" in refusal(*command, "")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert "Cannot reach a Dask scheduler" in refusal(*command, address, env=os.environ | {WAIT: "0.2s"})
        write_files(tmp_path / "bare", {"distributed.py": "raise ImportError"})
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "bare"))
        assert "[cluster]" in refusal(*command, address)
