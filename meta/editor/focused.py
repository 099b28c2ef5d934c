"""The edit for small models and windows: from a little evidence, change a component, technique or note."""

from dataclasses import replace

from ...agent.host.conversation import Conversation
from ...agent.host.episode import load_genome
from ...agent.host.runtime import Runtime
from ...agent.types import Message
from ..proposal import STABLE_PROMPT, EditRequest, Notes, Proposal, one_line, with_hint
from ..store.notes import notes_of, with_more_notes
from .brief import GOOD_NOTES, notes_advice
from .components import Component, components_of, swap
from .evidence import clip, examples, room_in
from .menu import TECHNIQUES, owner_of
from .parsers import (
    PARSERS,
    Parser,
    Unusable,
    first_paragraph,
    read_choice,
    read_direction,
    read_note,
    read_rule,
)
from .screen import ngrams

TEMPERATURE = 0.7  # two edits of one parent should differ
ECHO_WORDS = 5
RULE_QUESTION = 'Write one short rule for fixing a wrong function. Begin with "Always".'
DIRECTION_QUESTION = "The agent has a setting, {name}. {purpose} Should it be higher or lower?"
CHOICE_QUESTION = (
    "The agent can be given one of these techniques:\n\n{menu}\n\n"
    "Which one would most help it to {goal}? Reply with only its number."
)
NOTE_QUESTION = "Which one fact about this project did the agent lack? Reply with only that, in one sentence."
GOALS = {"pass": "pass more tasks", "cost": "use fewer tokens", "utility": "pass more tasks on fewer tokens"}


class _ToolFreeEditor:
    """Puts short questions to the model, starting with one for a diagnosis."""

    def __init__(self, runtime: Runtime, conversation: Conversation) -> None:
        self._runtime, self._conversation = runtime, conversation
        self._room = room_in(conversation.window)
        self._system = STABLE_PROMPT
        self._messages: list[Message] = []

    def _diagnose(self, request: EditRequest) -> Proposal:
        """Return the parent unchanged, with the model's diagnosis."""
        self._request = request
        if request.own_prompt:
            self._system = load_genome(self._runtime.sandboxes, self._runtime.settings, request.editor).prompt
        diagnosis = first_paragraph(self._ask(_diagnosis_question(request, self._room)))
        causes = request.evidence.causes
        aim = f"Fewer failures of the kind: {causes[0]}" if causes else "The same passes on fewer tokens"
        return request.proposal(request.parent, Notes(diagnosis, "", aim))

    def _ask(self, question: str) -> str:
        self._messages.append({"role": "user", "content": question})
        system = with_hint(self._system, self._runtime.settings.hint)
        reply = self._conversation.ask(system, self._messages, temperature=TEMPERATURE)
        self._messages.append(reply)
        return reply["content"]


class TechniqueEditor(_ToolFreeEditor):
    """Asks the model to choose one of the supplied techniques, and applies that."""

    def propose(self, request: EditRequest) -> Proposal:
        self._menu, self._unchanged = list(request.menu), self._diagnose(request)
        return self._choose()

    def repair(self, reason: str) -> Proposal:
        """Ask again, with only the diagnosis to read, and without a choice that the screen rejected."""
        if not self._menu:
            return replace(self._last, rejection=reason)
        self._messages.clear()
        return self._choose(f"{self._unchanged.notes.diagnosis}\n\n".lstrip())

    def _choose(self, preface: str = "") -> Proposal:
        request, unchanged = self._request, self._unchanged
        items = [f"{number}. {name}: {TECHNIQUES[name].summary}" for number, name in enumerate(self._menu, 1)]
        question = CHOICE_QUESTION.format(menu="\n".join(items), goal=GOALS[request.objective])
        try:
            technique = TECHNIQUES[read_choice(self._menu, self._ask(preface + question))]
        except Unusable as reason:
            return replace(unchanged, rejection=str(reason))
        self._menu.remove(technique.name)
        change = f"Add the supplied technique `{technique.name}`. {technique.summary}"
        genome, notes = technique.applied_to(request.parent), replace(unchanged.notes, change=change)
        self._last: Proposal = replace(unchanged, target=technique.name, genome=genome, notes=notes)
        return self._last


class NotesEditor(_ToolFreeEditor):
    """Asks the model for one fact about the project, and adds that to the notes."""

    def propose(self, request: EditRequest) -> Proposal:
        self._unchanged = self._diagnose(request)
        known = notes_of(request.parent)
        advice = notes_advice(request, self._runtime, self._room // 2)
        return self._add(advice + (f"\n\nThe notes so far:\n{known}" if known else ""))

    def repair(self, reason: str) -> Proposal:
        return self._add(f"That cannot be used: {reason}")

    def _add(self, preface: str) -> Proposal:
        reply, unchanged = self._ask(f"{preface}\n\n{NOTE_QUESTION}"), self._unchanged
        fact = read_note(reply)
        is_echo = {*ngrams(fact, ECHO_WORDS)} & {*ngrams(f"{GOOD_NOTES} {NOTE_QUESTION}", ECHO_WORDS)}
        if not fact or is_echo or self._messages[-1].get("cut_off"):
            return replace(unchanged, rejection="the reply held no whole fact about the project")
        notes = replace(unchanged.notes, change=one_line(f"Add the note: {fact}"))
        return replace(unchanged, genome=with_more_notes(unchanged.genome, [f"- {fact}"]), notes=notes)


class FocusedEditor(_ToolFreeEditor):
    """Asks the model for one component's new source."""

    def propose(self, request: EditRequest) -> Proposal:
        self._component = components_of(request.parent)[request.target]
        unchanged = self._diagnose(request)
        self._question = _rewrite_question(request, self._component, self._room)
        self._last = self._rewrite(self._question, PARSERS[self._component.kind], unchanged)
        return self._last

    def repair(self, reason: str) -> Proposal:
        """Ask again. A small model tends to copy what it is shown, so a value's repair shows it less."""
        component = self._component
        if component.kind == "prompt":
            self._messages.clear()
            return self._rewrite(RULE_QUESTION, read_rule, self._last)
        if component.kind == "constant" and not isinstance(component.value, bool):
            del self._messages[-2:]
            question = DIRECTION_QUESTION.format(name=component.name, purpose=component.purpose)
            return self._rewrite(question, read_direction, self._last)
        question = f"That cannot be used: {reason}\n\n{self._question}"
        return self._rewrite(question, PARSERS[component.kind], self._last)

    def _rewrite(self, question: str, parser: Parser, earlier: Proposal) -> Proposal:
        """Ask for the component's new source, and return the parent with that swapped in."""
        component = self._component
        try:
            reply = self._ask(question)
            if self._messages[-1].get("cut_off"):
                finished_at = "\n```\n" if component.kind == "function" else "\n\n"
                reply = reply.rpartition(finished_at)[0]
            source = parser(component, reply)
            if component.kind == "prompt":
                _refuse_echo(self._request, source, self._messages)
            proposal = replace(earlier, genome=swap(self._request.parent, component, source), rejection="")
        except Unusable as reason:
            source = component.source
            proposal = replace(earlier, rejection=str(reason))
        change = f"Rewrite {component.name}" if component.kind == "function" else f"Set {source}"
        if technique := owner_of(component.name):
            change = f"Tune the supplied technique `{technique}`. {change}"
        return replace(proposal, notes=replace(earlier.notes, change=one_line(change)))


def _diagnosis_question(request: EditRequest, room: int) -> str:
    evidence = request.evidence
    question = "Why does the agent fail?" if evidence.failures else "Where does the agent waste effort?"
    form = 'Answer in one general sentence that begins "The agent tends to".'
    return "\n\n".join([evidence.overview, *examples(evidence, room), f"{question} {form}"])


def _rewrite_question(request: EditRequest, component: Component, room: int) -> str:
    edits = request.evidence.earlier_edits
    earlier = [edit for edit in edits if component.name in edit.partition("\n")[0]][:3]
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


def _refuse_echo(request: EditRequest, prompt: str, messages: list[Message]) -> None:
    """Raise Unusable if the prompt copies what the editor was shown, even too briefly for the screen."""
    shown = "\n".join(message["content"] for message in messages if message["role"] == "user")
    own = "\n".join(request.parent.values())
    new, given, old = ({*ngrams(text, ECHO_WORDS)} for text in (prompt, shown, own))
    if copied := (new & given) - old:
        raise Unusable(f"the instruction copies from what the editor was shown: {' '.join(min(copied))}")
