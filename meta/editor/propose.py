"""Run one edit: get a proposal from an editor, screen it, and allow one repair."""

from dataclasses import replace

from ...agent.host.conversation import Conversation, LimitsExceeded
from ...agent.host.runtime import Runtime
from ...agent.models.errors import BadRequestError, ContextWindowExceeded
from ...utils.diffs import readable_diff
from ..proposal import Editor, EditRequest, Notes, Proposal
from .agentic import AgenticEditor, agentic_limits
from .focused import FocusedEditor, NotesEditor, TechniqueEditor
from .screen import screen


def run_edit(runtime: Runtime, request: EditRequest) -> Proposal:
    """Return the edit's last proposal, accepted or rejected, with its diff and all that the edit used."""
    limits = agentic_limits(runtime.settings) if request.mode == "agentic" else runtime.settings
    conversation = Conversation(runtime.editor_model, limits, runtime.callbacks)

    def screened(proposal: Proposal) -> Proposal:
        runtime.callbacks.on_status("screening the child")
        if not proposal.rejection:
            rejection, usage = screen(runtime, request, proposal.genome)
            conversation.trajectory.absorb(usage)
            proposal = replace(proposal, rejection=rejection)
        if proposal.rejection:
            conversation.trajectory.note(f"The screen rejected this draft: {proposal.rejection}")
        return proposal

    def ask(editor: Editor) -> Proposal:
        proposal = request.proposal(request.parent, Notes())
        try:
            proposal = screened(editor.propose(request))
            return screened(editor.repair(proposal.rejection)) if proposal.rejection else proposal
        except (LimitsExceeded, ContextWindowExceeded, BadRequestError) as error:
            return replace(proposal, rejection=proposal.rejection or f"the editor could not finish: {error}")

    if request.graft:
        proposal = screened(request.graft)
    elif request.mode == "technique":
        proposal = ask(TechniqueEditor(runtime, conversation))
    elif request.mode == "focused" and runtime.settings.scope == "notes":
        proposal = ask(NotesEditor(runtime, conversation))
    elif request.mode == "focused":
        proposal = ask(FocusedEditor(runtime, conversation))
    else:
        with runtime.sandboxes.folder() as folder:
            proposal = ask(AgenticEditor(runtime, conversation, folder))
    return replace(_described(request, proposal), trajectory=conversation.trajectory)


def _described(request: EditRequest, proposal: Proposal) -> Proposal:
    """Add the diff, and a note of the change if the editor gave none."""
    before = {name: text.encode() for name, text in request.parent.items()}
    after = {name: text.encode() for name, text in proposal.genome.items()}
    touched = " and ".join(name for name in after if after[name] != before[name])
    notes = replace(proposal.notes, change=proposal.notes.change or f"Change {touched or 'nothing'}")
    return replace(proposal, notes=notes, diff=readable_diff(before, after))
