"""The embedded back end, with a real 135M model. The first run downloads it (270 MB)."""

import os
import select
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from cladewright.agent.models import connect, embedded
from cladewright.agent.models.base import ModelSpec, Request
from cladewright.agent.models.errors import ContextWindowExceeded, FatalModelError

TINY = "embedded/HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """Other tests may take the idle cores at any moment."""
    monkeypatch.setenv("CANDLE_NUM_THREADS", "1")


def question(text, max_tokens=12):
    return Request("Be brief.", [{"role": "user", "content": text}], [], max_tokens)


def test_a_real_model_answers_in_silence_and_survives_trouble(capfd):
    def give_up(text):
        raise KeyError("mine")

    model, streamed = connect(ModelSpec(TINY, window=512)), []
    with pytest.raises(ContextWindowExceeded):
        model.complete(question("word " * 600), len)
    with pytest.raises(KeyError, match="mine"):
        model.complete(question("Write a very long story.", 400), give_up)
    reply = model.complete(question("What is the capital of France?"), streamed.append)
    assert "Paris" in reply.message["content"] == "".join(streamed)
    assert reply.usage.input > reply.usage.output > 0
    assert (model.local, model.native_tools, model.window) == (True, False, 512)

    worker = model._model._worker._process
    worker.kill()
    worker.wait()
    assert model.complete(question("Count to ten.", 1), len).stop == "length"
    assert capfd.readouterr() == ("", "")


def test_the_worker_is_replaced_before_its_cache_grows_large(monkeypatch):
    monkeypatch.setattr(embedded, "_MOST_CACHED_TOKENS", 1000)
    model, workers = connect(ModelSpec(TINY)), []
    for _ in range(3):
        model.complete(question("Hi", 1), len)
        workers.append(model._model._worker)
    assert [worker.running for worker in workers] == [False, False, True]
    assert workers[0] is workers[1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs pidfd")
def test_a_busy_worker_dies_with_its_parent():
    code = f"""
from cladewright.agent.models import connect
from cladewright.agent.models.base import ModelSpec, Request
model = connect(ModelSpec({TINY!r}))
worker = model._model._worker
worker.send = lambda job, send=worker.send: (send(job), print(worker._process.pid, flush=True))
model.complete(Request("", [dict(role="user", content="word " * 8000)], [], 9), len)
"""
    with subprocess.Popen([sys.executable, "-P", "-c", code], stdout=subprocess.PIPE) as parent:
        worker = os.pidfd_open(int(parent.stdout.readline()))
        parent.send_signal(signal.SIGKILL)
    assert select.select([worker], [], [], 20)[0]
    os.close(worker)


@pytest.mark.parametrize(
    ("name", "files", "complaint"),
    [
        ("nobody/nothing", [], "Cannot download"),
        ("{folder}/missing", [], "no folder"),
        ("{folder}", ["config.json"], "no tokenizer.json"),
        ("{folder}", ["config.json", "tokenizer.json", "model.safetensors"], "could not be loaded"),
    ],
)
def test_a_model_that_cannot_load_is_fatal(name, files, complaint, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
    for file in files:
        (tmp_path / file).write_text("{}")
    with pytest.raises(FatalModelError, match=complaint):
        connect(ModelSpec("embedded/" + name.format(folder=tmp_path)))
    assert not list(tmp_path.glob("assets/**/Q4K-*"))


@pytest.mark.parametrize(
    ("load", "chosen", "threads"), [(3, None, None), (75, None, "2"), (100, None, "1"), (100, "3", "3")]
)
def test_the_engine_gets_only_idle_cores_unless_the_user_chooses(monkeypatch, load, chosen, threads):
    monkeypatch.setattr(psutil, "cpu_count", lambda logical=True: 8 if logical else 4)
    monkeypatch.setattr(psutil, "cpu_percent", lambda seconds: load)
    monkeypatch.delenv("RAYON_NUM_THREADS", raising=False)
    monkeypatch.delenv("CANDLE_NUM_THREADS")
    if chosen:
        monkeypatch.setenv("CANDLE_NUM_THREADS", chosen)
    echo = "import os, sys, multiprocessing.connection as c\n"
    echo += "c.Connection(int(sys.argv[3])).send([0, dict(os.environ)])"
    monkeypatch.setattr(embedded, "call_main", lambda module, *arguments: ["-c", echo, *map(str, arguments)])
    with closing(embedded._Worker("serve", "")) as worker:
        variables = worker.receive()[1]
    assert variables.get("CANDLE_NUM_THREADS") == threads
    assert variables["CANDLE_BARRIER_POOL_SPIN_LIMIT"] == "0"
