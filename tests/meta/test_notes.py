"""Notes on a project: those in its AGENTS.md, and those that a run writes and exports."""

import shutil
import subprocess

import pytest
from scripted import Say, Scripted
from support import (
    CURE,
    cli,
    cli_json,
    evolving,
    is_editor,
    make_genome,
    make_suite,
    make_task,
    refusal,
    shell_editor,
    solver,
    write_files,
)

import cladewright
from cladewright.eval.generate.repository import present_files
from cladewright.meta.editor.planner import _merge_notes
from cladewright.meta.store.notes import notes_of, other_change
from cladewright.utils.files import content

NOTE = f"NOTES = '- {CURE}'"


def test_trials_get_the_projects_notes_however_they_were_saved(tmp_path):
    text = f"Café.\r\n{CURE}\r\n"
    repository = write_files(tmp_path / ".repository", {"CLAUDE.md": text, "calc/README": "Sums."})
    for command in ("init", "add .", "-c user.name=A -c user.email=a@example.com commit -m First"):
        subprocess.run(["git", *command.split()], cwd=repository, check=True, capture_output=True)
    saved = {
        "bom": {"Agents.MD": f"\ufeff{text}", "CLAUDE.md": "Unread."},
        "utf16": {"claude.md": text.encode("utf-16")},
        "nested": {"docs/AGENTS.md": text},
        "package": {name: content(file) for name, file in present_files(repository / "calc").items()},
    }
    for name, files in saved.items():
        make_task(tmp_path / name, hard=True, note=name, **files)
    with Scripted(solver) as server:
        result = cli_json("eval", "--tasks", tmp_path, *server.flags("ollama"), "--max-rounds", 0)
    outcomes = {trial["task"]: trial["outcome"] for trial in result["trials"]}
    assert outcomes == {"bom": "pass", "utf16": "pass", "nested": "fail", "package": "pass"}
    assert {seen.system.partition("says:\n")[2] for seen in server.seen} == {"", f"Café.\n{CURE}"}


def test_a_note_wins_a_run_and_is_exported_with_its_verdict(tmp_path):
    tasks = make_suite(tmp_path / "tasks", (2, 3, 8))
    for task in tasks.iterdir():
        write_files(task, {"AGENTS.md": "Prefer tabs."})
    editor = shell_editor(
        f"echo \"SYSTEM_PROMPT += ' {CURE}'\" >> context.py",
        repair=f'git checkout -q context.py; echo "{NOTE}" >> context.py',
    )
    with Scripted(evolving(editor)) as server:
        flags = [*server.flags("ollama"), "--tasks", tasks, "--max-rounds", 0, "--edit-mode", "agentic"]
        run = cli_json("evolve", *flags, "--scope", "Notes", "--policy=hill", "--quick", "--generations=1")
    assert (run["settings"]["scope"], run["verdict"]["result"]) == ("notes", "improved")
    assert "this verdict is about them" in run["verdict"]["explanation"]
    told = [seen.text for seen in server.seen if is_editor(seen)][-1]
    assert "no task's answer" in told and "Prefer tabs." in told and "it changes code in context.py" in told
    assert "began with scope = notes, not all" in refusal("evolve", "--resume", "--scope", "all")

    own = "\ufeff# Café\r\nMine.".encode()
    write_files(tmp_path, {"agents.md": own})
    for state in ("now", "already"):
        assert f"are {state} in" in cli("export", "latest:best", "--notes", tmp_path / "AGENTS.md").stdout
    markdown = cli("export", "latest:best", "--notes", "-").stdout
    assert (tmp_path / "agents.md").read_bytes() == own + f"\n\n{markdown}".replace("\n", "\r\n").encode()
    for words in (f"\n- {CURE}\n", "own agent only", "100% with them", run["verdict"]["summary"]):
        assert words in markdown

    skill = tmp_path / "skills/calc-notes"
    cli("export", "latest:best", "--skill", skill)
    _, front, body = (skill / "SKILL.md").read_text().split("---\n", 2)
    assert front.startswith('name: "calc-notes"\ndescription: Facts') and body == f"\n{markdown}"
    assert "is in use" in refusal("export", "latest:best", "--skill", skill)
    assert "my-notes" in refusal("export", "latest:best", "--skill", tmp_path / "My Notes")
    assert "has no notes" in refusal("export", "latest:0", "--notes", tmp_path / "new.md")
    assert not (tmp_path / "new.md").exists()
    assert "does not become the agent of all" in run["promotion"]
    assert cli_json("use", "--model", run["model"])["current"] == "seed"
    cli("use", "latest:best")
    shutil.rmtree(run["folder"])
    assert run["verdict"]["summary"] in cli("export", "--model", run["model"], "--notes", "-").stdout


def test_focused_edits_add_notes_and_a_candidate_may_differ_in_nothing_else(tmp_path):
    def script(seen):
        return Say(f'Here it is:\n\n- "{CURE}"') if is_editor(seen) else solver(seen)

    tasks = make_suite(tmp_path / "tasks", (1, 2, 1))
    start = make_genome(tmp_path / "start", 'NOTES = "- Sums matter."')
    rival = make_genome(tmp_path / "rival", NOTE, "LIMIT = 1")
    with Scripted(script) as server:
        _, model, _, url = server.flags("ollama")
        options = {"model": model, "base_url": url, "max_rounds": 0, "scope": "notes", "start_from": start}
        with pytest.raises(cladewright.UserError, match=r"cannot enter, since it changes code in tools\.py"):
            cladewright.evolve(tasks, candidates=rival, **options)
        run = cladewright.evolve(
            tasks, policy="hill", quick=True, generations=1, edit_mode="focused", **options
        )
    assert [(edit["change"], edit["child"]) for edit in run["edits"]] == [(f"Add the note: {CURE}", 1)]
    markdown = cli("export", "latest:1", "--notes", "-").stdout
    assert f"- Sums matter.\n- {CURE}\n" in markdown and "with its earlier notes" in markdown


def test_an_export_replaces_an_earlier_one_unless_that_was_edited(tmp_path):
    old, new = (make_genome(tmp_path / name, f"NOTES = '- {name} fact'") for name in ("old", "new"))
    file = write_files(tmp_path, {"AGENTS.md": "Mine.\r\n"}) / "AGENTS.md"
    cli("export", old, "--notes", file)
    file.write_bytes(first := file.read_bytes() + b"Also mine.")
    cli("export", new, "--notes", file)
    assert file.read_bytes().split(b"<!--")[0] == first.replace(b"old fact", b"new fact").split(b"<!--")[0]
    assert file.read_bytes().endswith(b"-->\r\nAlso mine.")
    file.write_bytes(edited := file.read_bytes().replace(b"new fact", b"my fact"))
    assert "have been edited" in refusal("export", old, "--notes", file) and file.read_bytes() == edited


def genome(code):
    return {"context.py": f"SYSTEM_PROMPT = 'Fix it.'\n{code}\n", "tools.py": ""}


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("NOTES: str = 'a'  # a comment\nNOTES += 'b'", ""),
        ("NOTES = 'a'; TEMPERATURE = 1", "changes code"),
        ("NOTES = SYSTEM_PROMPT = 'a'", "not plain text"),
        ("NOTES = f'{print()}'", "not plain text"),
        ("NOTES: print() = 'a'", "not plain text"),
    ],
)
def test_only_plain_text_counts_as_notes(code, problem):
    found = other_change(genome(""), genome(code))
    assert problem in found and bool(found) == bool(problem)


def test_a_graft_brings_in_the_notes_that_the_donor_added():
    ours, base, theirs = (genome(f"NOTES = {notes!r}") for notes in ("b", "a", "a\nc"))
    assert notes_of(_merge_notes(ours, base, theirs)) == "b\nc"
