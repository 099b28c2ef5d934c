"""Running the product as a user does, on small tasks, against a scripted model."""

import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scripted import Say

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-m", "cladewright"]
PROVIDER_VARIABLES = (
    "ANTHROPIC_",
    "OPENAI_",
    "OLLAMA_",
    "GEMINI_",
    "GOOGLE_",
    "DEEPSEEK_",
    "OPENROUTER_",
    "CLADEWRIGHT_",
)
SPLITS = ("train", "holdout", "sealed")
CURE = "Mind the sign."  # the scripted model solves hard tasks only with this in its prompt


def cli(*arguments, code=0, command=COMMAND, **options):
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stdout + done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def refusal(*arguments, **options):
    """The one message that bad input gets."""
    done = cli(*arguments, code=1, **options)
    assert len(re.findall("^Error: ", done.stderr, re.M)) == 1
    return done.stderr.partition("Error: ")[2]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def cut_at(positions, whole):
    """Return the pieces of a string or bytes. Positions past its end wrap around."""
    cuts = sorted(position % (len(whole) + 1) for position in positions)
    return [whole[start:end] for start, end in itertools.pairwise([0, *cuts, len(whole)])]


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def make_task(folder, split=None, hard=False, note="", **more_files):
    """`add` subtracts. `note` goes into every one of its files."""
    test = "# {}\nfrom calc import add\n\n\ndef test_{}():\n    assert {}\n"
    files = {
        "issue.md": f"A {'hard' if hard else 'plain'} one: add() gives wrong sums. {note}",
        "calc.py": f"# {note}\ndef add(a, b):\n    return a - b\n",
        "test_calc.py": test.format(note, "add", "add(2, 3) == 5"),
        "hidden/test_more.py": test.format(note, "more", "repr(add(10, 7)) == '17'"),
        "solution/calc.py": f"# {note}\ndef add(a, b):\n    return a + b\n",
    }
    return write_files(folder, files | ({"task.toml": f'split = "{split}"\n'} if split else {}) | more_files)


def make_suite(folder, sizes=(3, 3, 8)):
    """The first task of each split is plain, and the others are hard."""
    for split, size in zip(SPLITS, sizes, strict=True):
        for number in range(size):
            make_task(folder / f"{split}-{number}", split, hard=number > 0, note=f"mark{split}{number}")
    return folder


def make_genome(folder, context="", tools=""):
    """The seed, with more code at the end of each file."""
    extra = {"context.py": context, "tools.py": tools}
    return write_files(
        folder, {name: f"{(ROOT / name).read_text()}\n{code}\n" for name, code in extra.items()}
    )


def is_editor(seen):
    return "improve a coding agent" in seen.system or "Improve the coding agent" in seen.text


def turn(seen):
    return sum(message["role"] == "assistant" for message in seen.messages)


def solver(seen):
    if turn(seen) or ("A hard one" in seen.text and CURE not in seen.system):
        return Say("Done.")
    if not seen.tools:
        return Say("```python\ndef add(a, b):\n    return a + b\n```")
    return Say(calls=[("edit", {"path": "calc.py", "old": "a - b", "new": "a + b"})])


def shell_editor(command, repair="true"):
    """An editor that runs one command, and another if it is asked for a repair."""

    def edit(seen):
        if seen.messages[-1]["role"] == "tool":
            return Say("Diagnosis: signs are missed\nChange: remind it of signs\nExpectation: more passes")
        return Say(calls=[("bash", {"command": repair if "cannot be used" in seen.text else command})])

    return edit


def focused_editor(seen):
    question = seen.messages[-1]["content"]
    if name := re.search(r"only the new `(\w+)`", question):
        source = re.search(r"```python\n(.*)\n```", question, re.S)[1]
        return Say(f"```python\n{source}\n    return {name[1]!r}\n```")
    answers = {
        "higher or lower": "Higher.",
        "only its number": "1",
        "has a setting": "7",
        "instruction": f'"{CURE}"',
        "rule": f"So: always {CURE}",
    }
    return Say(next((answer for cue, answer in answers.items() if cue in question[-400:]), "Signs."))


CURING = f"echo \"SYSTEM_PROMPT += ' {CURE} $RANDOM$RANDOM'\" >> context.py"


def evolving(editor=None, worker=solver):
    """A script for a whole run. By default, every edit cures the agent."""
    editor = editor or shell_editor(CURING)
    return lambda seen: (editor if seen.tools else focused_editor)(seen) if is_editor(seen) else worker(seen)


def stray_processes(marker):
    """The command lines that hold the marker."""
    listing = subprocess.check_output(["ps", "-axww", "-o", "args="], text=True)
    return [line for line in listing.splitlines() if marker in line]


def launch(*arguments, **options):
    """Start a command. Its messages go to `process.log`, a file, so that it never waits for a reader."""
    log = tempfile.TemporaryFile("w+")  # noqa: SIM115
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=log, stderr=log, **options)
    process.log = log
    return process


def log_of(process):
    process.wait(60)
    with process.log:
        process.log.seek(0)
        return process.log.read()


def archive_git(run_dir, *arguments):
    return subprocess.check_output(["git", "-C", run_dir / "archive", *arguments], text=True)


def assert_consistent(run, run_dir):
    """The ledger agrees with itself, the archive and the transcripts."""
    agents, trials = run["agents"], run["trials"]
    assert [trial["id"] for trial in trials] == list(range(1, len(trials) + 1))
    children = [agent["id"] for agent in agents[1:] if not agent["candidate"]]
    assert sorted(edit["child"] for edit in run["edits"] if edit["child"]) == children
    assert run["spent"] <= run["settings"]["budget"]
    sealed = [(t["opening"], t["phase"], t["agent"], t["task"], t["repeat"]) for t in trials if t["opening"]]
    assert len(sealed) == len(set(sealed))
    archive_git(run_dir, "fsck", "--no-dangling")
    listing = archive_git(run_dir, "for-each-ref", "--format=%(refname:short) %(objectname) %(parent)")
    commits = {branch: hashes for branch, *hashes in map(str.split, listing.splitlines())}
    assert commits.pop("best") == commits[f"agent/{run['selected']}"]
    assert set(commits) == {agent["branch"] for agent in agents}
    for agent in agents[1:]:
        assert commits[agent["branch"]][1] == commits[f"agent/{agent['parent']}"][0]
    wanted = {f"{kind}-{row['id']}.json" for kind in ("trial", "edit") for row in run[f"{kind}s"]}
    assert {path.name for path in (run_dir / "transcripts").iterdir()} == wanted
