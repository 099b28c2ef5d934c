"""Deciding how to edit a parent, by what has been working in this run, and packing the editor's order."""

import random
from collections.abc import Sequence
from statistics import fmean

from ...agent.host.agent_info import Agent
from ...agent.host.episode import GenomeFiles
from ...agent.host.runtime import Runtime
from ...eval.task import Task
from ...utils.git import merge
from ...utils.syntax import parse
from ..policies.base import Edit
from ..proposal import EditRequest, Graft, Notes
from ..store.ledger import EditRow, TrialRow
from ..store.state import RunState
from .components import Component, assignment, components_of, components_used, swap
from .evidence import Scores, gather, train_gains, train_scores
from .screen import duplicate_of, fingerprint

ROOMY_WINDOW = 16_000
PRIOR_EDITS = 2  # how many edits' worth of weight a prior belief has
LIKELY, UNLIKELY = 0.7, 0.2
GRAFT_CHANCE, GRAFT_EVIDENCE = 0.4, 3
MAX_COPY_SOURCES = 200
AIMING_TRIALS = 10


class EditPlanner:
    def __init__(self, state: RunState, runtime: Runtime, editor: Agent | None) -> None:
        self.state, self.editor = state, editor
        self.capable = (
            runtime.editor_model.model.native_tools and runtime.editor_model.model.window >= ROOMY_WINDOW
        )
        self.local = runtime.task_model.model.local
        self._fingerprints: list[str] = []

    def fingerprints(self) -> dict[str, int]:
        self._fingerprints += [
            fingerprint(agent.genome) for agent in self.state.agents[len(self._fingerprints) :]
        ]
        return {mark: agent for agent, mark in enumerate(self._fingerprints)}

    def plan(self, parent: int) -> EditRequest:
        state, genome = self.state, self.state.agents[parent].genome
        begun = len(state.edits) + sum(isinstance(action, Edit) for action in state.history.running)
        rng = random.Random(f"{state.settings.seed} {begun} {len(state.trials)}")
        train = [trial for trial in state.searched if trial.split == "train"]
        scores = train_scores(train)
        graft = self._graft(parent, scores) if rng.random() < GRAFT_CHANCE else None
        if graft:
            mode, target = "graft", str(graft.donor)
        elif self._mode(scores) == "focused" and (components := self._targets(parent, train)):
            mode, target = "focused", self._target(components, scores, rng)
        else:
            mode, target = "agentic", ""
        tasks = self._nearest_tasks(parent, train)
        return EditRequest(
            parent=genome,
            mode=mode,
            editor=self.editor.genome if self.editor else genome,
            own_prompt=state.settings.editor != "stable",
            evidence=gather(state.run, parent, train, state.edits, scores, rng),
            tasks=tasks,
            keys={task.name: state.keys[task.name] for task in tasks},
            fingerprints=self.fingerprints(),
            target=target,
            graft=graft,
        )

    def _nearest_tasks(self, parent: int, train: Sequence[TrialRow]) -> list[Task]:
        """The train tasks that the editor could have seen, and so could copy from."""
        tried = {trial.task for trial in train if trial.agent == parent}
        recent = {trial.task for trial in train[-MAX_COPY_SOURCES:]}
        tasks = [task for task in self.state.open_tasks if self.state.split[task.name] == "train"]
        tasks.sort(key=lambda task: (task.name not in tried, task.name not in recent))
        return tasks[:MAX_COPY_SOURCES]

    def _targets(self, parent: int, train: Sequence[TrialRow]) -> list[Component]:
        """The parts that a focused edit may rewrite."""
        state, genome = self.state, self.state.agents[parent].genome
        telling = sorted(train, key=lambda trial: (trial.agent == parent, trial.score < 1))[-AIMING_TRIALS:]
        entries = [entry for trial in telling for entry in state.run.transcript("trial", trial.id)[0]]
        components, at_first = components_of(genome), components_of(state.agents[0].genome)
        in_play = components_used(components, entries, state.settings, self.local)

        def is_spent(component: Component) -> bool:
            """A switch has only one other value, which its lineage or a twin may have had already."""
            if not isinstance(component.value, bool):
                return False
            flipped = swap(genome, component, assignment(component, not component.value))
            was_flipped = at_first.get(component.name, component).value != component.value
            return was_flipped or bool(duplicate_of(flipped, self.fingerprints()))

        return [component for component in in_play if not is_spent(component)] or list(components.values())

    def _mode(self, scores: Scores) -> str:
        if self.state.settings.edit_mode != "auto":
            return self.state.settings.edit_mode

        def promise(mode: str) -> float:
            prior = LIKELY if (mode == "agentic") == self.capable else UNLIKELY
            return _record([edit for edit in self.state.edits if edit.mode == mode], scores, prior)

        return max(("agentic", "focused"), key=promise)

    def _target(self, components: list[Component], scores: Scores, rng: random.Random) -> str:
        """First code or a value, and then a part, each by how well its edits have gone."""

        def edits_of(group: Sequence[Component]) -> list[EditRow]:
            names = {component.name for component in group}
            return [edit for edit in self.state.edits if edit.mode == "focused" and edit.target in names]

        def weight(group: Sequence[Component]) -> float:
            prior = UNLIKELY if group[0].kind == "function" and not self.capable else LIKELY
            return _record(edits_of(group), scores, prior) ** 2

        def freshness(component: Component) -> float:
            """Or one prompt is reworded all night, while other parts are never tried."""
            return 1 / (1 + sum(sum(train_gains(edit, scores)) <= 0 for edit in edits_of([component])))

        kinds = {
            component.kind: [other for other in components if other.kind == component.kind]
            for component in components
        }
        wants_code = rng.choices(list(kinds), list(map(weight, kinds.values()))) == ["function"]
        group = [component for component in components if (component.kind == "function") == wants_code]
        return rng.choices(group, [weight([component]) * freshness(component) for component in group])[0].name

    def _graft(self, parent: int, scores: Scores) -> Graft | None:
        """The change with the best train results that this lineage lacks and that merges cleanly."""
        state = self.state
        tried = {edit.target for edit in state.edits if edit.mode == "graft" and edit.parent == parent}
        gains = {edit: train_gains(edit, scores) for edit in state.edits if edit.mode != "graft"}
        donors = [edit for edit, seen in gains.items() if len(seen) >= GRAFT_EVIDENCE and sum(seen) > 0]
        for edit in sorted(donors, key=lambda edit: -sum(gains[edit]))[:5]:
            if edit.child is None or str(edit.child) in tried:
                continue
            merged = _merge(*(state.agents[agent].genome for agent in (parent, edit.parent, edit.child)))
            if merged and not duplicate_of(merged, self.fingerprints()):
                change = f"Bring in the change of agent {edit.child}: {edit.change}"
                return Graft(edit.child, merged, Notes(edit.diagnosis, change, edit.expectation))
        return None


def _record(edits: Sequence[EditRow], scores: Scores, prior: float) -> float:
    """From 0 to 1: nothing for a rejected edit, a half for a child, and more or less as it did on train."""
    worth = [0.0 if edit.rejection else 0.5 + fmean(train_gains(edit, scores) or [0]) / 2 for edit in edits]
    return (sum(worth) + prior * PRIOR_EDITS) / (len(worth) + PRIOR_EDITS)


def _merge(ours: GenomeFiles, base: GenomeFiles, theirs: GenomeFiles) -> GenomeFiles | None:
    merged = {}
    for name in ours:
        text = merge(ours[name].encode(), base[name].encode(), theirs[name].encode())
        if text is None:
            return None
        merged[name] = text.decode()
        try:
            parse(merged[name])
        except SyntaxError:
            return None
    return merged
