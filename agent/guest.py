"""The first code that runs in a sandbox. It takes one request from the host, and answers it."""

import functools
import os
import random
import socket
import tempfile
import traceback
from pathlib import Path
from typing import Any, cast

from . import approval, checks, dry_run, genome, kit, loop, repeatable, rpc
from .protocol import EpisodeRequest, HostRequest
from .rpc import GUEST_FD, Channel
from .types import Check, Job


def main() -> None:
    tempfile.tempdir = os.environ["TMPDIR"]
    random.seed()
    os.set_inheritable(GUEST_FD, False)  # on macOS it came through an exec, and must go no further
    channel = Channel(socket.socket(fileno=GUEST_FD))
    channel.send({"op": "ready"})
    request = cast(HostRequest, channel.receive())
    if request["op"] == "load":
        channel.send(_try_loading(request["genome"]))
    elif request["op"] == "check":
        channel.send(vars(checks.run(Check(**request["check"]), **request["options"])))
    elif request["op"] == "serve":
        checks.become_warm_runner(request["python"], request["tmp"], request["libraries"])
    else:
        channel.send({"op": "done", **_run_episode(channel, request), "reads": sorted(rpc.current().reads)})


def _try_loading(files: dict[str, str]) -> dict[str, str]:
    try:
        return {"problem": "", "prompt": genome.load(files).prompt}
    except (Exception, SystemExit) as error:
        return {"problem": _explain(error), "prompt": ""}


def _run_episode(channel: Channel, request: EpisodeRequest) -> dict[str, Any]:
    mode, history = request["mode"], request["history"]
    job = Job(**request["job"])
    if job.check:
        job.check = Check(**request["job"]["check"])
        if request["warm_runner"]:
            checks.leave_to_host(job.check)
    rpc.attach(channel, mode, job)
    if mode == "interactive":
        approval.require(job.check)
    elif mode == "trial":
        repeatable.enable()
    try:
        agent = genome.load(
            request["genome"], request["prompt"], rpc.current().reads if mode == "trial" else None
        )
        for schema in request["host_tools"]:
            agent.schemas[schema["name"]] = schema
            agent.tools[schema["name"]] = functools.partial(_host_tool, schema["name"], request["attached"])
        if mode == "dry run":
            dry_run.check_contract(agent, job)
        else:
            history = loop.AgentRun(agent, job, history).run()
    except rpc.OutOfBudget:
        return {"ending": "stopped"}
    except rpc.ContextOverflow:
        return {"ending": "overflowed", "detail": "the conversation did not fit the model's window"}
    except (Exception, SystemExit) as error:
        return {"ending": "crashed", "detail": _explain(error)}
    return {"ending": "finished", "history": history if mode in ("edit", "interactive") else []}


def _host_tool(name: str, files: list[str], /, **arguments: object) -> str:
    """Call a tool of the host's. Files go with the call, since the host reads no running workspace."""
    attached = {file: Path(file).read_text("utf-8-sig", "replace") for file in files}
    return str(rpc.request("host_tool", call=kit.action(name, **arguments), attached=attached)["result"])


def _explain(error: BaseException) -> str:
    """Return the error and the genome's own frames, which is what an editor needs to repair it."""
    if isinstance(error, genome.GenomeError):
        return str(error)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(genome.PACKAGE)]
    lines = [*traceback.format_list(frames[-3:]), *traceback.format_exception_only(error)]
    return "".join(lines).replace(f"{genome.PACKAGE}/", "").strip()[-2000:]
