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


def run_edit(runtime: Runtime, request: EditRequest) -> Proposal:
    proposal = Proposal(request.mode, request.target, request.parent)
    writer = {"agentic": agentic.drafts, "focused": focused.drafts, "graft": _graft}[request.mode]
    with closing(writer(runtime, request, proposal)) as drafts:
        for _ in islice(drafts, DRAFTS):
            runtime.callbacks.on_status("screening the child")
            proposal.rejection = proposal.rejection or screen(
                runtime, request, proposal.genome, proposal.trajectory
            )
            if not proposal.rejection:
                break
            proposal.trajectory.note(f"The screen rejected this draft: {proposal.rejection}")
    before = {name: text.encode() for name, text in request.parent.items()}
    proposal.diff = readable_diff(before, {name: text.encode() for name, text in proposal.genome.items()})
    touched = [name for name, text in proposal.genome.items() if text != request.parent[name]]
    if not proposal.notes.change:
        proposal.notes = replace(proposal.notes, change=f"Change {' and '.join(touched) or 'nothing'}")
    return proposal


def _graft(runtime: Runtime, request: EditRequest, proposal: Proposal) -> Generator[None]:
    assert request.graft
    proposal.genome, proposal.notes = request.graft.genome, request.graft.notes
    yield
