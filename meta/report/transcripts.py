"""Transcripts, compressed in bundles that the page unpacks only when one of them is opened."""

import base64
import json
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from markupsafe import Markup

from ..store.records import RunSummary
from ..store.runs import Kind, Run

BUNDLE_BYTES = 500_000  # before compression
MAX_PACKED_BYTES = 40_000_000  # of all bundles; beyond it a page is slow to open
MAX_TEXT, MAX_TRANSCRIPT = 20_000, 1_000_000
COMPRESSION = 2  # the default of 6 takes nearly three times as long, to save a sixth


class Bundle(NamedTuple):
    names: str  # such as "edit-1 trial-7"
    packed: Markup  # one line of JSON per name, deflated, in base64


def bundles(run: Run, summary: RunSummary) -> Iterator[Bundle]:
    """Yield the transcripts in bundles, the most useful first, until the page is full."""
    room = MAX_PACKED_BYTES
    for batch in _batches(run, summary):
        packed = base64.b64encode(zlib.compress("\n".join(batch.values()).encode(), COMPRESSION))
        room -= len(packed)
        if room < 0:
            return
        yield Bundle(" ".join(batch), Markup(packed.decode()))


def _batches(run: Run, summary: RunSummary) -> Iterator[dict[str, str]]:
    batch = {}
    size = 0
    for kind, number in _by_importance(summary):
        line = json.dumps(_readable(*run.transcript(kind, number)))
        batch[f"{kind}-{number}"] = line
        size += len(line)
        if size > BUNDLE_BYTES:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _by_importance(summary: RunSummary) -> Iterator[tuple[Kind, int]]:
    """Yield edits, then the seed's and the winner's trials. Sorted, they compress well."""
    yield from (("edit", edit["id"]) for edit in summary["edits"])
    foremost = (0, summary["selected"])
    trials = sorted(summary["trials"], key=lambda trial: (trial["agent"] not in foremost, trial["task"]))
    yield from (("trial", trial["id"]) for trial in trials)


def _readable(entries: list[dict[str, Any]], diff: str) -> dict[str, Any]:
    """Return a transcript as strings of bounded size, since a browser may reject a model's raw arguments."""
    room = MAX_TRANSCRIPT

    def clip(value: object) -> str:
        nonlocal room
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if len(text) > MAX_TEXT:
            cut = f"\n[{len(text) - MAX_TEXT:,} characters are left out of this report]\n"
            text = text[: MAX_TEXT // 2] + cut + text[-MAX_TEXT // 2 :]
        room -= len(text)
        return text

    def call(name: str, arguments: dict[str, Any] | str) -> list[object]:
        named = arguments if isinstance(arguments, dict) else {"arguments": arguments}
        return [clip(name), [[clip(key), clip(value)] for key, value in named.items()]]

    shown: list[list[object]] = []
    for entry in entries:
        if room < 0:
            note = f"{len(entries) - len(shown):,} more entries are left out of this report."
            shown.append(["note", note, []])
            break
        calls = [call(made["name"], made["arguments"]) for made in entry.get("calls", ())]
        marks = [True] if entry.get("replayed") else []
        shown.append([entry["role"], clip(entry["content"]), calls, *marks])
    return {"entries": shown, "diff": diff}
