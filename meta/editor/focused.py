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


def drafts(bench: Runtime, order: EditRequest, proposal: Proposal) -> Generator[None]:
    """Fill in the proposal and yield. Resumed with `proposal.rejection` set, it makes one repair."""
    talk = Conversation(bench.editor, bench.settings, bench.watcher)
    talk.record = proposal.record
    system = STABLE_PROMPT
    if order.own_prompt:
        system = load_genome(bench.sandbox, bench.settings, order.editor).prompt
    part = components_of(order.parent)[order.target]
    room = room_in(talk.window)
    messages: list[Message] = []

    def ask(question: str) -> str:
        messages.append({"role": "user", "content": question})
        messages.append(talk.ask(system, messages, temperature=TEMPERATURE))
        return messages[-1]["content"]

    try:
        diagnosis = first_paragraph(ask(_briefing(order, room)))
        aim = f"Fewer failures of the kind: {order.evidence.causes[0]}" if order.evidence.causes else ""
        question, read = _request(order, part, room), PARSERS[part.kind]
        while True:
            try:
                source = read(part, ask(question))
                if part.kind == "prompt":
                    _refuse_echo(order, source, messages)
                proposal.genome, proposal.rejection = swap(order.parent, part, source), ""
            except Unusable as reason:
                source, proposal.rejection = part.source, str(reason)
            change = f"Rewrite {part.name}" if part.kind == "function" else f"Set {source}"
            proposal.notes = Notes(diagnosis, one_line(change), aim or "The same passes on fewer tokens")
            yield
            if easier := _easier_request(part):
                del messages[0 if part.kind == "prompt" else -2 :]
                question, read = easier
            else:
                question = f"That cannot be used: {proposal.rejection}\n\n{_request(order, part, room)}"
    except (LimitsExceeded, ContextWindowExceeded, BadRequestError) as reason:
        proposal.rejection = proposal.rejection or f"the editor could not finish: {reason}"


def _briefing(order: EditRequest, room: int) -> str:
    evidence = order.evidence
    question = "Why does the agent fail?" if evidence.failures else "Where does the agent waste effort?"
    form = 'Answer in one general sentence that begins "The agent tends to".'
    return "\n\n".join([evidence.overview, *examples(evidence, room), f"{question} {form}"])


def _request(order: EditRequest, part: Component, room: int) -> str:
    earlier = [edit for edit in order.evidence.earlier_edits if part.name in edit.partition("\n")[0]][:3]
    if part.kind != "function":  # the first line has the new value, so the diff would add nothing
        earlier = [edit.partition("\n")[0] for edit in earlier]
    tried = "".join(f"\n- {clip(edit, max(300, room // 10))}" for edit in earlier)
    preface = f"Already tried, so do something else:{tried}\n\n" if tried else ""
    purpose = f" {part.purpose}" if part.purpose else ""
    if part.kind == "prompt":
        return (
            f'{preface}The agent is given this instruction on every task.{purpose}\n\n"{part.value}"\n\n'
            "Write a better instruction, in other words, that suits any task. Reply with only the new "
            "instruction, in double quotes."
        )
    if part.kind == "constant":
        wanted = "True or False" if isinstance(part.value, bool) else "the new number"
        return (
            f"{preface}The agent has a setting, {part.name}.{purpose} It is now {part.value}. "
            f"Choose a different value that would help. Reply with only {wanted}."
        )
    return (
        f"{preface}This function is part of the agent, in {part.file}:\n\n```python\n{part.source}\n```\n\n"
        f"Change it so that the agent does better on any task. Keep its name and its parameters. Reply with "
        f"only the new `{part.name}`, in a ```python code block."
    )


def _easier_request(part: Component) -> tuple[str, Parser] | None:
    """A small model's usual fault is to copy what it was shown, so its repair is shown nothing to copy."""
    if part.kind == "prompt":
        return 'Write one short rule for fixing a wrong function. Begin with "Always".', read_rule
    if part.kind == "constant" and not isinstance(part.value, bool):
        question = f"The agent has a setting, {part.name}. {part.purpose} Should it be higher or lower?"
        return question, read_direction
    return None


def _refuse_echo(order: EditRequest, prompt: str, messages: list[Message]) -> None:
    """A prompt can be about one task, or parrot the question, in fewer words than the screen looks for."""
    shown = "\n".join(message["content"] for message in messages if message["role"] == "user")
    own = "\n".join(order.parent.values())
    new, given, old = ({*ngrams(text, ECHO_WORDS)} for text in (prompt, shown, own))
    if copied := (new & given) - old:
        raise Unusable(f"the instruction copies from what the editor was shown: {' '.join(min(copied))}")
