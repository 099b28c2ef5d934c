"""The tokens that the seed and mini-swe-agent send on repository tasks, with one scripted model.

The model knows each task's fix. It makes one reply for each of these steps, and skips any of the first three
whose result the conversation already holds:

1. run the failing test, if a visible one fails;
2. search for each function to change;
3. read those functions;
4. edit them;
5. run the tests;
6. finish.

Every system gets the same commands. It reads with `sed` unless it has a tool that takes a range.
"""

import argparse
import difflib
import json
import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from harness import scratch, scripted, support, timed
from overhead import SUBMIT, laid_out

from cladewright.agent.editing.statements import Function, span, statements
from cladewright.eval.dataset import load_tasks

NEARBY = 20  # lines that are read on each side of a change, unless its function ends sooner
PYTEST = "python -m pytest -q --tb=short"
COUNT_TOKENS = """
import json, sys, litellm
print(json.dumps([len(litellm.encode(text=text)) for text in json.load(sys.stdin)]))
"""


class Change(NamedTuple):
    """One hunk of a fix. Ranges hold the indices of lines in the file as given."""

    path: str
    lines: list[str]
    replaced: range
    new: list[str]
    to_read: range
    search: str

    def text(self, indices: range) -> str:
        return "".join(self.lines[indices.start : indices.stop])

    def is_shown(self, conversation: str) -> bool:
        return self.text(self.to_read).strip() in conversation

    def is_located(self, conversation: str) -> bool:
        numbers = re.findall(re.escape(self.path) + r":(\d+)", conversation)
        return any(int(number) - 1 in self.to_read for number in numbers)


def changes_of(task):
    for path, fixed in task.solution.items():
        lines = task.project[path].read_text().splitlines(True) if path in task.project else []
        after = fixed.read_text().splitlines(True)
        functions = [s for s in statements("".join(lines)) if isinstance(s.node, Function)]
        for group in difflib.SequenceMatcher(None, lines, after, autojunk=False).get_grouped_opcodes(1):
            hunk = [opcode for opcode in group if opcode[0] != "equal"]
            replaced = range(hunk[0][1], hunk[-1][2])
            first, last = max(replaced.start - NEARBY, 0), replaced.stop + NEARBY
            search = next((line.strip() for line in lines[replaced.start :: -1] if line.strip()), "")
            for function in functions:
                whole = span(function.node)
                if whole.start <= replaced.start and replaced.stop <= whole.stop:
                    first, last = max(first, whole.start), min(last, whole.stop)
                    search = f"def {function.name}("
            yield Change(path, lines, replaced, after[hunk[0][3] : hunk[-1][4]], range(first, last), search)


def bash(command):
    return "bash", {"command": command}


def read_call(change, seen):
    first, last = change.to_read.start + 1, change.to_read.stop
    if '"end"' in json.dumps(seen.body["tools"]):
        return "read", {"path": change.path, "line": first, "end": last}
    return bash(f"sed -n {first},{last}p {change.path}")


def edit_call(change, seen):
    start, stop, new = change.replaced.start, change.replaced.stop, "".join(change.new)
    heredoc = f"<<'EOF'\n{new}".removesuffix("\n") + "\nEOF"  # a file may lack its last newline
    if not change.lines:
        return bash(f"cat > {change.path} {heredoc}")
    if "edit" not in seen.tools:
        delete = f"-e {start + 1},{stop}d " if stop > start else ""
        return bash(f"sed -i -e '{stop}r /dev/stdin' {delete}{change.path} {heredoc}")
    # `old` takes in the lines above until it is unique. Those below may have been edited already.
    while start and "".join(change.lines).count(change.text(range(start, stop))) != 1:
        start -= 1
    above = change.text(range(start, change.replaced.start))
    return "edit", {"path": change.path, "old": change.text(range(start, stop)), "new": above + new}


class Model:
    """Plays the steps on each task, and keeps the requests that it was sent."""

    def __init__(self, task, skips):
        self.task, self.skips = task, skips
        self.changes = list(changes_of(task))
        self.requests = []
        self.replies = self.steps()

    def __call__(self, seen):
        self.requests.append(seen)
        calls = next(self.replies)
        return scripted.Say("" if calls else "Done.", calls)

    def known(self):
        """Return the conversation as plain text, without mini-swe-agent's JSON quoting."""
        texts = [message["content"] for message in self.requests[-1].messages] if self.skips else []
        return "\n".join(texts).replace("\\n", "\n")

    def steps(self):
        failing = re.match(r"`(\S+::.+?)` used to pass", self.task.issue)
        check = self.task.visible_check()
        files = sorted({test.partition("::")[0] for test in check.tests}) if check else []
        run_tests = bash(f"{PYTEST} {shlex.join([failing[1]] if failing else files)}")
        if failing and not re.search(r"(?m)^E  ", self.known()):
            yield [run_tests]
        unseen = [change for change in self.changes if change.lines and not change.is_shown(self.known())]
        if lost := {change.search for change in unseen if not change.is_located(self.known())}:
            yield [bash(f"grep -rnF --include='*.py' -e {shlex.quote(text)} .") for text in sorted(lost)]
        if places := {(change.path, change.to_read): change for change in unseen}:
            yield [read_call(change, self.requests[-1]) for change in places.values()]
        yield [edit_call(change, self.requests[-1]) for change in reversed(self.changes)]
        if files:
            yield [run_tests]
        while True:
            yield [] if "edit" in self.requests[-1].tools else [bash(SUBMIT)]


def play(tasks, skips, run):
    """Have `run` take a system through the tasks, and return each task's model."""
    models = [Model(task, skips) for task in tasks]

    def script(seen):
        issues = [task.issue for task in tasks if task.issue.strip() in seen.messages[0]["content"]]
        if not issues:
            return scripted.Say("OK.")  # a check that the model answers
        same_issue = [model for model in models if model.task.issue == max(issues, key=len)]
        if support.turn(seen):
            return [model for model in same_issue if model.requests][-1](seen)
        return next(model for model in same_issue if not model.requests)(seen)

    with scripted.Scripted(script) as server:
        run(server)
    return models


def run_agent(server, tasks, agent):
    flags = [*server.flags("compat"), *(word for task in tasks for word in ("--tasks", task.folder))]
    result = timed(*support.COMMAND, "eval", *flags, "--agent", agent, "--workers", 1, "--json").json
    assert result["passed"] == len(tasks), [t for t in result["trials"] if t["outcome"] != "pass"]


def run_peer(server, tasks, python, folder):
    jobs = laid_out(folder, tasks)
    order = {"url": server.url("compat"), "tools": True, "steps": 10, "confine": [], "jobs": jobs}
    env = os.environ | {"PATH": f"{python.parent}:{os.environ['PATH']}", "PYTHONPATH": "src"}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    result = timed(python, Path(__file__).with_name("peer.py"), input=json.dumps(order), env=env).json
    assert set(result["endings"]) == {"Submitted"}
    for task in tasks:
        for path, fixed in task.solution.items():
            edited = (folder / task.name / path).read_text()
            assert edited.rstrip("\n") == fixed.read_text().rstrip("\n"), (task.name, path)


def tokens_sent(models, python):
    """Return the tokens of all requests for each task, with the tools' schemas, by the peer's tokenizer."""
    texts = ["\n".join(seen.text + json.dumps(seen.body["tools"]) for seen in m.requests) for m in models]
    env = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    output = subprocess.check_output(
        [python, "-c", COUNT_TOKENS], input=json.dumps(texts), text=True, env=env
    )
    return json.loads(output.splitlines()[-1])


def report(name, models, tokens):
    print(f"{name}\n  {'tasks':<24} tokens  requests  first message holds all code to change, or some")
    for suite in [*dict.fromkeys(model.task.folder.parent.name for model in models), "all"]:
        rows = [
            (m, n) for m, n in zip(models, tokens, strict=True) if suite in (m.task.folder.parent.name, "all")
        ]
        shown = [
            [change.is_shown(m.requests[0].text) for change in m.changes if change.lines] for m, _ in rows
        ]
        mean = sum(count for _, count in rows) / len(rows)
        requests = sum(len(model.requests) for model, _ in rows) / len(rows)
        held = f"{sum(map(all, shown))}, {sum(map(any, shown))} of {len(rows)}"
        print(f"  {suite:<24} {mean:>6,.0f}  {requests:>8.1f}  {held}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="+", type=Path, help="folders made by `tasks mutate` and `tasks mine`")
    parser.add_argument("--peer", type=Path, required=True, help="a Python with mini-swe-agent and pytest")
    parser.add_argument("--agent", action="append", default=[], help="another agent to measure")
    parser.add_argument("--no-skips", action="store_true", help="take every step, whatever has been shown")
    options = parser.parse_args()
    skips = not options.no_skips
    with scratch() as folder:
        tasks = load_tasks(options.tasks)
        for agent in ["seed", *options.agent]:
            models = play(tasks, skips, lambda server, agent=agent: run_agent(server, tasks, agent))
            report(agent, models, tokens_sent(models, options.peer))
        models = play(tasks, skips, lambda server: run_peer(server, tasks, options.peer, folder / "peer"))
        report("mini-swe-agent", models, tokens_sent(models, options.peer))


if __name__ == "__main__":
    main()
