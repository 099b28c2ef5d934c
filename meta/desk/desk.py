"""One agent, one model and one conversation, at work in the user's folder."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from ...agent.gateway import Gateway, Outage
from ...agent.job import Check, Report
from ...agent.models import canonical
from ...agent.purse import OutOfMoney, Purse
from ...agent.sandbox.host import Access, Sandbox
from ...agent.session import Brief, run_agent
from ...config import Settings
from ...errors import UserError
from ...eval.bench import model_specs, open_gateways, open_sandbox
from ...eval.grading import run_check
from ..agents import find_agent
from . import chats, disk, guard, place, toolchain, undo, watchdog, window
from .background import Errand
from .privacy import Secrets
from .signals import interruptible_once
from .snapshots import Changes, Snapshots
from .turn import Attendant, Relay, Turn

CHECK_SECONDS = 900
MAX_HISTORY = 2**21  # bytes
MAX_TEXT = 10**6
MAX_PATH_WORDS = 8
MAX_COVERS = 200  # nested repositories that are mounted read-only; the guard covers all
# The usual limits suit a small task. These suit a real project, where the user has set none.
ROOMY = {
    "max_steps": 100,
    "max_tokens": 10**8,
    "trial_seconds": 3600,
    "memory_mb": max(2048, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 2**22),
    "processes": 4096,
    "file_mb": 2048,
    "patience_seconds": 120,
}


class Desk:
    """Making one is quick: the model, the sandbox and the first snapshot wait for `prepare`."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        attendant: Attendant,
        agent: str = "best",
        check: str = "",
        network: bool = False,
        resume: bool = False,
    ) -> None:
        self.folder, self.attendant, self.check = place.checked(folder), attendant, check.strip()
        roomy = {name: value for name, value in ROOMY.items() if name not in settings.model_fields_set}
        self.settings = settings.model_copy(update=roomy | {"editor_model": None, "editor_base_url": None})
        self.model = canonical(settings.model)
        self.choose_agent(agent)
        self.store = place.store_for(self.folder)
        self.chat = chats.latest(self.store) if resume else chats.Chat()
        self.purse, self.tokens = Purse(settings.max_cost), 0
        self.network, self.priced = network, True
        self._path = os.environ.get("PATH", os.defpath)  # whole, as the box gets it
        self._gateway = Errand(lambda: self._connect(self.settings))
        self._sandbox = Errand(lambda: open_sandbox(self.settings))
        self._snapshots = Errand(self._first_look)
        self._recovered: list[str] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._cleanup.enter_context(place.distrusting(self.folder))
        self._cleanup.callback(self._sandbox.finally_, Sandbox.close)
        self._cleanup.callback(self._snapshots.finally_, Snapshots.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def prepare(self) -> None:
        """Start all that is slow, without waiting for it."""
        for errand in (self._gateway, self._sandbox, self._snapshots):
            errand.start()

    @property
    def trouble(self) -> BaseException | None:
        return self._gateway.failure or self._sandbox.failure or self._snapshots.failure

    @property
    def sandbox(self) -> Sandbox:
        return self._sandbox.result()

    def choose_agent(self, given: str) -> None:
        self.agent, self._agent_choice = find_agent(given, self.model), given

    def choose_model(self, name: str, base_url: str | None = None) -> None:
        """Nothing changes unless the model can be reached."""
        # It is a second model beside the present one, as an editor's is, so the same rules give its address.
        second = {"editor_model": name, "editor_base_url": base_url, "editor_price": None}
        spec = model_specs(self.settings.model_copy(update=second))[1]
        wanted = {"model": spec.name, "base_url": spec.base_url, "window": spec.window, "price": spec.price}
        settings = self.settings.model_copy(update=wanted)
        agent = find_agent("best", spec.name) if self._agent_choice.lower() == "best" else self.agent
        (gateway := Errand(lambda: self._connect(settings))).result()
        self.settings, self.model, self.agent, self._gateway = settings, spec.name, agent, gateway

    def clear(self) -> None:
        """Forget what was said. Earlier turns can still be taken back."""
        self.chat = chats.Chat(turns=self.chat.turns)

    @contextmanager
    def snapshots(self) -> Iterator[Snapshots]:
        """Up to date, and ours alone."""
        with (snapshots := self._snapshots.result()).locked():
            self._catch_up(snapshots)
            yield snapshots

    def take_turn(self, text: str) -> Turn:
        """Ctrl-C ends it with what was done so far. Before the agent has started, it is raised."""
        if len(text) > MAX_TEXT:
            raise UserError(f"That is over {MAX_TEXT:,} characters. Put it in a file, and name the file.")
        self.prepare()
        self.attendant.status("getting ready")
        gateway, sandbox, spent = self._gateway.result(), self.sandbox, self.purse.spent
        self.priced = gateway.price is not None
        relay = Relay(self.attendant, turn := Turn(), self.check)
        with self.snapshots() as snapshots, sandbox.folder() as scratch:
            secrets = Secrets(snapshots)
            talk = window.FittedConversation(gateway, self.settings, relay, secrets, text)
            talk.notes = disk.read_inside(self.folder, "AGENTS.md", talk.window * 3 // 4) or ""
            brief, (access, terms) = self._brief(text, talk), self._confine(snapshots, secrets, scratch)
            with watchdog.watching(snapshots, scratch), interruptible_once() as hold_signals:
                step = snapshots.begin(terms)
                try:
                    self.chat.turns.append(
                        chats.Past(step=step, text=secrets.hide(text), check=secrets.hide(self.check))
                    )
                    self.chat.save(self.store)
                    self._work(turn, talk, relay, brief, access)
                    if brief.check:  # it runs the agent's code, so it is part of the turn
                        with interruptible_once() as hold_while_guarding:
                            hold_while_guarding()
                            turn.restored = guard.enforce(snapshots, step, **terms)
                        turn.check = self._run_check(brief.check, snapshots, scratch, secrets)
                    hold_signals()
                except KeyboardInterrupt:
                    turn.ending = "interrupted"
                finally:
                    hold_signals()
                    restored = self._recovered + turn.restored + watchdog.settle(snapshots)
                    turn.restored, self._recovered = [*dict.fromkeys(restored)], []
                    said = secrets.hide(relay.messages or [{"role": "user", "content": brief.text}])
                    self.chat.add(said, turn.ending)
                    self.chat.save(self.store)
                    self.tokens += talk.record.tokens
            changes = undo.visible(snapshots.changes(step))
            return replace(
                turn,
                reply=next((m["content"] for m in said[::-1] if m["role"] == "assistant"), ""),
                changed={name: undo.kind(change) for name, change in changes.items()},
                diff=secrets.hide(undo.diff(snapshots, changes)),
                steps=talk.record.steps,
                tokens=talk.record.tokens,
                dollars=self.purse.spent - spent,
            )

    def diff(self, everything: bool = False) -> str:
        """Of the last turn that changed anything, or of each such turn."""
        with self.snapshots() as snapshots:
            diffs = filter(None, (undo.diff(snapshots, changes) for _, changes in self._standing(snapshots)))
            return Secrets(snapshots).hide("".join([*diffs][::-1]) if everything else next(diffs, ""))

    def undo(self) -> tuple[str, undo.Undone]:
        """Take back the last turn that changed anything. Returns what the user had asked for in it."""
        with self.snapshots() as snapshots, interruptible_once() as hold_signals:
            hold_signals()
            for past, changes in self._standing(snapshots):
                undone, past.undone = undo.take_back(snapshots, past.step, changes), True
                self.chat.news += f"[The user took back your changes for {past.text[:200]!r}.]\n"
                self.chat.save(self.store)
                return past.text, undone
        raise UserError("There is nothing to undo: no turn in this conversation has changes left.")

    def _standing(self, snapshots: Snapshots) -> Iterator[tuple[chats.Past, Changes]]:
        """The turns that could be taken back, latest first."""
        for past in reversed(self.chat.turns):
            if not past.undone and undo.matters(changes := snapshots.changes(past.step)):
                yield past, changes

    def _work(
        self, turn: Turn, talk: window.FittedConversation, relay: Relay, brief: Brief, access: Access
    ) -> None:
        try:
            with self.sandbox.box(self.folder, self.settings, access) as box:
                episode = run_agent(box, talk, brief)
        except OutOfMoney:
            turn.ending = "out of money"
            turn.detail = f"the next call could pass the cap of ${self.purse.cap:g}. Raise --max-cost"
        except (Outage, UserError) as error:
            turn.ending, turn.detail = "failed", str(error)
        else:
            turn.ending, turn.detail = episode.ending, talk.secrets.hide(episode.detail)
            relay.messages = [*episode.history[len(brief.history or ()) :]] or relay.messages

    def _run_check(self, check: Check, snapshots: Snapshots, scratch: Path, secrets: Secrets) -> Report:
        """Its box is laid out afresh, since the agent may have moved what the last one covered."""
        self.attendant.status("running the check")
        access, _ = self._confine(snapshots, Secrets(snapshots), scratch)
        report = run_check(self.sandbox, self.folder, self.settings, access, check)
        return replace(report, output=secrets.hide(report.output))

    def _brief(self, text: str, talk: window.FittedConversation) -> Brief:
        parts = [self.chat.news + text]
        for name in dict.fromkeys(_mentions(text)):
            if (content := disk.read_inside(self.folder, name, talk.window)) is not None:
                parts.append(f"{name}:\n```\n{content.rstrip()}\n```")
        room = min(MAX_HISTORY, 4 * talk.window * window.BYTES_PER_TOKEN)
        if self.chat.messages:
            self.chat.messages = window.fit(self.chat.messages, room)
        check = Check(self.check, timeout=CHECK_SECONDS) if self.check else None
        whole = talk.secrets.hide("\n\n".join(parts))
        return Brief(self.agent.genome, whole, check, history=[*self.chat.messages], attended=True)

    def _confine(
        self, snapshots: Snapshots, secrets: Secrets, scratch: Path
    ) -> tuple[Access, dict[str, Any]]:
        """What the box may touch, and the terms that `guard.enforce` will hold it to."""
        git, covers = guard.GitFolders(snapshots.files), {}
        guarded = guard.guarded_paths(snapshots, git)
        for name in [*sorted(git.named, key=len)[:MAX_COVERS], *guarded]:
            if (version := snapshots.files.get(name)) and (version.is_file or version.is_folder):
                covers[str(self.folder / name)] = str(self.folder / name)
        sealed = self.sandbox.backend == "bubblewrap" and str(self.folder / ".git") in covers
        covers |= secrets.covers(self.folder, scratch)
        access = toolchain.access(self.folder, self._path, self.network)
        return replace(access, covers=tuple(covers.items())), {"guarded": guarded, "sealed": sealed}

    def _catch_up(self, snapshots: Snapshots) -> None:
        if pending := snapshots.pending():  # not even the watchdog outlived that turn
            self._recovered += watchdog.settle(snapshots)
            snapshots.forget(pending[0])  # its changes cannot be told from the user's since
        snapshots.look()

    def _connect(self, settings: Settings) -> Gateway:
        try:
            return open_gateways(settings, self.purse, self.attendant.progress)[0]
        finally:
            self.attendant.progress("", 0, 0)

    def _first_look(self) -> Snapshots:
        snapshots = Snapshots(self.folder, self.store)
        with snapshots.locked():
            self._catch_up(snapshots)
            snapshots.prune()
        return snapshots


def _mentions(text: str) -> Iterator[str]:
    """All that each `@` might name, since a path can have spaces in it."""
    for rest in re.findall(r"(?<!\S)@(?=(\S.{0,999}))", text):
        for word in [*re.finditer(r"\S+", rest)][:MAX_PATH_WORDS]:
            yield rest[: word.end()].rstrip(".,;:!?)")
