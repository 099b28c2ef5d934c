"""The edit for small models and windows: from a little evidence, rewrite one prompt, constant or function."""

import ast
import re
import textwrap
from collections.abc import Callable, Generator
from contextlib import suppress

from ...agent.conversation import Conversation, OutOfBudget
from ...agent.messages import Message
from ...agent.models.base import Malformed, Overflow
from ...eval.bench import Bench
from ...eval.syntax import parse
from .evidence import clip
from .order import STABLE_PROMPT, Notes, Order, Proposal, one_line
from .parts import UNPARSABLE, Part, assignment, parts_of, swap
from .screen import stretches

TEMPERATURE = 0.7  # two edits of one parent should differ
CHARS_PER_WINDOW_TOKEN = 0.4  # about an eighth of the window goes on evidence
MOST_EVIDENCE = 40_000
ECHO_WORDS = 5
Reader = Callable[[Part, str], str]  # from a reply to the part's new source


class Unusable(Exception):
    """The reply held no new value."""


def drafts(bench: Bench, order: Order, proposal: Proposal) -> Generator[None]:
    """Fill in the proposal and yield. Resumed with `proposal.rejection` set, it makes one repair."""
    talk = Conversation(bench.editor, bench.settings, bench.watcher)
    talk.record = proposal.record
    own = parts_of(order.editor).get("SYSTEM_PROMPT") if order.own_prompt else None
    system, part = str(own.value) if own else STABLE_PROMPT, parts_of(order.parent)[order.target]
    messages: list[Message] = []

    def ask(question: str) -> str:
        messages.append({"role": "user", "content": question})
        messages.append(talk.ask(system, messages, temperature=TEMPERATURE))
        return messages[-1]["content"]

    try:
        diagnosis = _first_sentences(ask(_briefing(order, talk.window)))
        aim = f"Fewer failures of the kind: {order.evidence.causes[0]}" if order.evidence.causes else ""
        question, read = _request(order, part), _READERS[part.kind]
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
                question = f"That cannot be used: {proposal.rejection}\n\n{_request(order, part)}"
    except (OutOfBudget, Overflow, Malformed) as reason:
        proposal.rejection = proposal.rejection or f"the editor could not finish: {reason}"


def _briefing(order: Order, window: int) -> str:
    evidence, room = order.evidence, min(MOST_EVIDENCE, int(window * CHARS_PER_WINDOW_TOKEN))
    shown = [*list(evidence.failures.values())[: 1 + room // 10_000], *list(evidence.passes.values())[:1]]
    examples = [clip(transcript, room // len(shown)) for transcript in shown]
    question = "Why does the agent fail?" if evidence.failures else "Where does the agent waste effort?"
    form = 'Answer in one general sentence that begins "The agent tends to".'
    return "\n\n".join([evidence.overview, *examples, f"{question} {form}"])


def _request(order: Order, part: Part) -> str:
    earlier = [edit.partition("\n")[0] for edit in order.evidence.earlier_edits]
    tried = "".join(f"\n- {clip(line, 300)}" for line in [line for line in earlier if part.name in line][:3])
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


def _easier_request(part: Part) -> tuple[str, Reader] | None:
    """A small model's usual fault is to copy what it was shown, so its repair is shown nothing to copy."""
    if part.kind == "prompt":
        return 'Write one short rule for fixing a wrong function. Begin with "Always".', _read_rule
    if part.kind == "constant" and not isinstance(part.value, bool):
        question = f"The agent has a setting, {part.name}. {part.purpose} Should it be higher or lower?"
        return question, _read_direction
    return None


def _refuse_echo(order: Order, prompt: str, messages: list[Message]) -> None:
    """A prompt can be about one task, or parrot the question, in fewer words than the screen looks for."""
    shown = "\n".join(message["content"] for message in messages if message["role"] == "user")
    own = "\n".join(order.parent.values())
    new, given, old = ({*stretches(text, ECHO_WORDS)} for text in (prompt, shown, own))
    if copied := (new & given) - old:
        raise Unusable(f"the instruction copies from what the editor was shown: {' '.join(min(copied))}")


def _read_rule(part: Part, reply: str) -> str:
    if not (rule := re.search(r'(?i)\balways( [^".!?\n]+)', reply)):
        raise Unusable("the reply held no rule")
    return assignment(part, f"{part.value} Always{rule[1].rstrip()}.".strip())


def _read_direction(part: Part, reply: str) -> str:
    assert isinstance(part.value, int | float)
    if not (word := re.search(r"(?i)(high|increas|rais)|low|decreas|reduc", reply)):
        raise Unusable("the reply said neither higher nor lower")
    value = (part.value * 2 or 1) if word[1] else part.value / 2
    return assignment(part, type(part.value)(value))


def _read_prompt(part: Part, reply: str) -> str:
    quoted = re.match(r'[^"]{0,200}"+(.+?)"+(\n\n|[^"]*\Z)', reply.strip(), re.DOTALL)
    text = (quoted[1] if quoted else reply).strip()
    if not text:
        raise Unusable("the reply held no instruction")
    return assignment(part, text)


def _read_constant(part: Part, reply: str) -> str:
    pattern = r"\b(?:true|false)\b" if isinstance(part.value, bool) else r"(?<![\w.])\d{1,9}(?:\.\d+)?"
    for word in re.findall(pattern, re.sub(r"(?<=\d),(?=\d{3})", "", reply), re.IGNORECASE):
        value = word.lower() == "true" if isinstance(part.value, bool) else float(word)
        value = round(value) if type(part.value) is int else value
        if value != part.value:
            return assignment(part, value)
    raise Unusable(f"the reply held no value other than {part.value}")


def _read_function(part: Part, reply: str) -> str:
    for block in re.findall(r"^ *```\w*\n(.*?)(?:^ *```|\Z)", reply, re.DOTALL | re.MULTILINE) or [reply]:
        with suppress(*UNPARSABLE):
            code = textwrap.dedent(block)
            body, lines = parse(code).body, code.split("\n")
            if any(isinstance(node, ast.FunctionDef) and node.name == part.name for node in body):
                kept = [node for node in body if _belongs(node, part.name)]
                return "\n\n\n".join("\n".join(lines[node.lineno - 1 : node.end_lineno]) for node in kept)
    raise Unusable(f"the reply held no valid Python function called {part.name}")


def _belongs(node: ast.stmt, name: str) -> bool:
    """The function with its imports and helpers, but no example of its use."""
    if isinstance(node, ast.FunctionDef):
        return node.name == name or node.name.startswith("_")
    return isinstance(node, ast.Import | ast.ImportFrom)


def _first_sentences(text: str) -> str:
    return one_line(text.strip().partition("\n\n")[0].partition("```")[0])


_READERS: dict[str, Reader] = {"prompt": _read_prompt, "constant": _read_constant, "function": _read_function}
