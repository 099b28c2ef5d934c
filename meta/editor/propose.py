"""One edit: a draft, the screen, and one chance to repair."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from itertools import islice

from ...agent.host.runtime import Runtime
from ...utils.diffs import readable_diff
from ..proposal import EditRequest, Proposal
from . import agentic, focused
from .screen import screen

DRAFTS = 2


def run_edit(bench: Runtime, order: EditRequest) -> Proposal:
    proposal = Proposal(order.mode, order.target, order.parent)
    writer = {"agentic": agentic.drafts, "focused": focused.drafts, "graft": _graft}[order.mode]
    with closing(writer(bench, order, proposal)) as drafts:
        for _ in islice(drafts, DRAFTS):
            bench.watcher.status("screening the child")
            proposal.rejection = proposal.rejection or screen(bench, order, proposal.genome, proposal.record)
            if not proposal.rejection:
                break
            proposal.record.note(f"The screen rejected this draft: {proposal.rejection}")
    before = {name: text.encode() for name, text in order.parent.items()}
    proposal.diff = readable_diff(before, {name: text.encode() for name, text in proposal.genome.items()})
    touched = [name for name, text in proposal.genome.items() if text != order.parent[name]]
    if not proposal.notes.change:
        proposal.notes = replace(proposal.notes, change=f"Change {' and '.join(touched) or 'nothing'}")
    return proposal


def _graft(bench: Runtime, order: EditRequest, proposal: Proposal) -> Generator[None]:
    assert order.graft
    proposal.genome, proposal.notes = order.graft.genome, order.graft.notes
    yield
