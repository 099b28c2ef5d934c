"""The edit for small models and windows: from a little evidence, rewrite one prompt, constant or function."""

from collections.abc import Generator

from ...agent.host.conversation import Conversation, LimitsExceeded
from ...agent.host.episode import load_genome
from ...agent.host.runtime import Runtime
from ...agent.models.errors import BadRequestError, ContextWindowExceeded
from ...agent.types import Message
from ..proposal import STABLE_PROMPT, EditRequest, Notes, Proposal, one_line
from .components import Component, components_of, swap
from .evidence import clip, examples, room_in
from .parsers import PARSERS, Parser, Unusable, first_paragraph, read_direction, read_rule
from .screen import ngrams

TEMPERATURE = 0.7  # two edits of one parent should differ
ECHO_WORDS = 5


def drafts(runtime: Runtime, request: EditRequest, proposal: Proposal) -> Generator[None]:
    """Fill in the proposal and yield. Resumed with `proposal.rejection` set, it makes one repair."""
    conversation = Conversation(runtime.editor_model, runtime.settings, runtime.callbacks)
    conversation.trajectory = proposal.trajectory
    system = STABLE_PROMPT
    if request.own_prompt:
        system = load_genome(runtime.sandboxes, runtime.settings, request.editor).prompt
    component = components_of(request.parent)[request.target]
    room = room_in(conversation.window)
    messages: list[Message] = []

    def ask(question: str) -> str:
        messages.append({"role": "user", "content": question})
        messages.append(conversation.ask(system, messages, temperature=TEMPERATURE))
        return messages[-1]["content"]

    try:
        diagnosis = first_paragraph(ask(_briefing(request, room)))
        aim = f"Fewer failures of the kind: {request.evidence.causes[0]}" if request.evidence.causes else ""
        question, read = _request(request, component, room), PARSERS[component.kind]
        while True:
            try:
                source = read(component, ask(question))
                if component.kind == "prompt":
                    _refuse_echo(request, source, messages)
                proposal.genome, proposal.rejection = swap(request.parent, component, source), ""
            except Unusable as reason:
                source, proposal.rejection = component.source, str(reason)
            change = f"Rewrite {component.name}" if component.kind == "function" else f"Set {source}"
            proposal.notes = Notes(diagnosis, one_line(change), aim or "The same passes on fewer tokens")
            yield
            if easier := _easier_request(component):
                del messages[0 if component.kind == "prompt" else -2 :]
                question, read = easier
            else:
                question = (
                    f"That cannot be used: {proposal.rejection}\n\n{_request(request, component, room)}"
                )
    except (LimitsExceeded, ContextWindowExceeded, BadRequestError) as reason:
        proposal.rejection = proposal.rejection or f"the editor could not finish: {reason}"


def _briefing(request: EditRequest, room: int) -> str:
    evidence = request.evidence
    question = "Why does the agent fail?" if evidence.failures else "Where does the agent waste effort?"
    form = 'Answer in one general sentence that begins "The agent tends to".'
    return "\n\n".join([evidence.overview, *examples(evidence, room), f"{question} {form}"])


def _request(request: EditRequest, component: Component, room: int) -> str:
    earlier = [edit for edit in request.evidence.earlier_edits if component.name in edit.partition("\n")[0]][
        :3
    ]
    if component.kind != "function":  # the first line has the new value, so the diff would add nothing
        earlier = [edit.partition("\n")[0] for edit in earlier]
    tried = "".join(f"\n- {clip(edit, max(300, room // 10))}" for edit in earlier)
    preface = f"Already tried, so do something else:{tried}\n\n" if tried else ""
    purpose = f" {component.purpose}" if component.purpose else ""
    if component.kind == "prompt":
        return (
            f'{preface}The agent is given this instruction on every task.{purpose}\n\n"{component.value}"\n\n'
            "Write a better instruction, in other words, that suits any task. Reply with only the new "
            "instruction, in double quotes."
        )
    if component.kind == "constant":
        wanted = "True or False" if isinstance(component.value, bool) else "the new number"
        return (
            f"{preface}The agent has a setting, {component.name}.{purpose} It is now {component.value}. "
            f"Choose a different value that would help. Reply with only {wanted}."
        )
    return (
        f"{preface}This function is part of the agent, "
        f"in {component.file}:\n\n```python\n{component.source}\n```\n\n"
        f"Change it so that the agent does better on any task. Keep its name and its parameters. Reply with "
        f"only the new `{component.name}`, in a ```python code block."
    )


def _easier_request(component: Component) -> tuple[str, Parser] | None:
    """A small model's usual fault is to copy what it was shown, so its repair is shown nothing to copy."""
    if component.kind == "prompt":
        return 'Write one short rule for fixing a wrong function. Begin with "Always".', read_rule
    if component.kind == "constant" and not isinstance(component.value, bool):
        question = (
            f"The agent has a setting, {component.name}. {component.purpose} Should it be higher or lower?"
        )
        return question, read_direction
    return None


def _refuse_echo(request: EditRequest, prompt: str, messages: list[Message]) -> None:
    """A prompt can be about one task, or parrot the question, in fewer words than the screen looks for."""
    shown = "\n".join(message["content"] for message in messages if message["role"] == "user")
    own = "\n".join(request.parent.values())
    new, given, old = ({*ngrams(text, ECHO_WORDS)} for text in (prompt, shown, own))
    if copied := (new & given) - old:
        raise Unusable(f"the instruction copies from what the editor was shown: {' '.join(min(copied))}")
