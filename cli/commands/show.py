"""The `cladewright show` command."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ...errors import UserError
from .. import options
from ..output import print_diff, print_json, say

if TYPE_CHECKING:
    from ...meta.report.overview import Overview
    from ...meta.store.records import RunSummary
    from ...meta.store.runs import Kind, Run


@click.command()
@click.argument("name", metavar="[RUN]", required=False)
@click.option("--agent", type=int, metavar="N", help="Show this agent's reasoning, diff and trials.")
@click.option("--trial", type=int, metavar="N", help="Show this trial's transcript.")
@click.option("--edit", type=int, metavar="N", help="Show this edit's transcript.")
@options.as_json
def show(name: str | None, agent: int | None, trial: int | None, edit: int | None, as_json: bool) -> None:
    """Show a run's tree and verdict, one agent, or one transcript.

    RUN is an id or a folder. Default: the latest.
    """
    from ...meta.report.overview import overview
    from ...meta.store.runs import find_run
    from ...meta.store.summary import summarise

    if sum(choice is not None for choice in (agent, trial, edit)) > 1:
        raise UserError("Give only one of --agent, --trial and --edit.")
    with find_run(name) as run:
        summary = summarise(run)
        document: Any
        printer: Callable[[Any], None]
        if agent is not None:
            document, printer = _agent(summary, agent), _print_agent
        elif trial is not None:
            document, printer = _transcript(run, summary, "trial", trial), _print_transcript
        elif edit is not None:
            document, printer = _transcript(run, summary, "edit", edit), _print_transcript
        else:
            told = None if as_json else overview(run, summary)
            document, printer = summary, partial(_print_summary, overview=told)
    if as_json:
        print_json(document)
    else:
        printer(document)


def _find(summary: "RunSummary", kind: str, number: int) -> dict[str, Any]:
    rows = {"agent": summary["agents"], "trial": summary["trials"], "edit": summary["edits"]}[kind]
    for row in rows:
        if row["id"] == number:
            return row
    known = f"They go from {rows[0]['id']} to {rows[-1]['id']}." if rows else "It has none yet."
    raise UserError(f"Run {summary['id']} has no {kind} {number}. {known}")


def _agent(summary: "RunSummary", number: int) -> dict[str, Any]:
    agent = _find(summary, "agent", number)
    trials = [trial for trial in summary["trials"] if trial["agent"] == number]
    edit = _find(summary, "edit", agent["edit"]) if agent["edit"] else None
    return agent | {"edit": edit, "trials": trials}


def _transcript(run: "Run", summary: "RunSummary", kind: "Kind", number: int) -> dict[str, Any]:
    row = _find(summary, kind, number)
    entries, diff = run.transcript(kind, number)
    return row | {"transcript": entries, "diff": diff}


def _print_summary(summary: "RunSummary", overview: "Overview | None") -> None:
    from ..results import print_run

    say(f"Run {summary['id']} ({summary['state']}), with {summary['model']}, in {summary['folder']}\n")
    print_run(summary, overview)


def _print_agent(agent: dict[str, Any]) -> None:
    if edit := agent["edit"]:
        say(
            f"Agent {agent['id']}, from agent {agent['parent']} by edit {edit['id']} ({edit['mode']})", "bold"
        )
        for label in ("diagnosis", "change", "expectation"):
            say(f"{label.capitalize()}: {edit[label] or 'none given'}")
        if edit["restored"]:
            say(f"Restored: {', '.join(edit['restored'])}")
        print_diff(edit["diff"])
    elif agent["candidate"]:
        say(f"Agent {agent['id']}, a candidate, from {agent['candidate']}", "bold")
    else:
        say("Agent 0, the seed", "bold")
    trials = agent["trials"]
    lines = (f"Trial {t['id']}: {t['task']} [{t['split']}] {t['outcome']} {t['cause']}" for t in trials)
    say("\n".join(lines))


def _print_transcript(row: dict[str, Any]) -> None:

    for entry in row["transcript"]:
        say(f"[{entry['role']}{', replayed' if entry.get('replayed') else ''}]", "bold cyan")
        calls = (
            f"{call['name']}({json.dumps(call['arguments'], ensure_ascii=False)})"
            for call in entry.get("calls", [])
        )
        say("\n".join(filter(None, [entry["content"], *calls])) + "\n")
    print_diff(row["diff"])
    if "outcome" in row:
        say(f"Agent {row['agent']} on {row['task']}: {row['outcome']}. {row['detail']}", "bold")
    elif row["rejection"]:
        say(f"Rejected: {row['rejection']}", "bold")
    else:
        say(f"This made agent {row['child']}.", "bold")
