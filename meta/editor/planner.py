"""Choose how to edit a parent, by what has worked in this run, and build the editor's request."""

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
from ..proposal import EditRequest, Notes, Proposal
from ..store.ledger import EditRow, TrialRow
from ..store.notes import notes_of, with_more_notes
from ..store.state import RunState
from .components import Component, assignment, components_of, components_used, swap
from .evidence import Scores, gather, train_gains, train_scores, with_transcripts
from .menu import menu_for, suitable
from .screen import duplicate_of, fingerprint

MIN_AGENTIC_WINDOW = 16_000
PRIOR_EDITS = 2  # the prior weighs as much as this many edits
LIKELY, UNLIKELY = 0.7, 0.2  # prior success rates
GRAFT_CHANCE = 0.4
GRAFT_EVIDENCE = 3  # train tasks on which a donor must have been compared with its parent
GRAFT_GAIN = 0.005  # its mean gain in reward there; less is the noise in cost and time
MAX_COPY_SOURCES = 200
TARGETING_TRIALS = 10


def has_capable_editor(runtime: Runtime) -> bool:
    """Tell whether the editor's model is likely to do best with agentic edits."""
    model = runtime.editor_model.model
    return model.native_tools and model.window >= MIN_AGENTIC_WINDOW


class EditPlanner:
    """Chooses each edit's mode (agentic, focused, technique or graft) and its target."""

    def __init__(self, state: RunState, runtime: Runtime, editor: Agent | None) -> None:
        self.state, self.editor = state, editor
        self.capable = has_capable_editor(runtime)
        self.local = runtime.task_model.model.local
        self.native_tools = runtime.task_model.model.native_tools
        self._fingerprints: list[str] = []

    def fingerprints(self) -> dict[str, int]:
        """Return each agent's number, by the fingerprint of its genome."""
        for agent in self.state.agents[len(self._fingerprints) :]:
            self._fingerprints.append(fingerprint(agent.genome))
        return {digest: agent for agent, digest in enumerate(self._fingerprints)}

    def plan(self, parent: int) -> EditRequest:
        state, genome = self.state, self.state.agents[parent].genome
        begun = len(state.edits) + sum(isinstance(action, Edit) for action in state.history.running)
        rng = random.Random(f"{state.settings.seed} {begun} {len(state.trials)}")
        train = [trial for trial in state.searched if trial.split == "train"]
        scores = train_scores(train, state.settings.objective)
        graft = self._graft(parent, scores) if rng.random() < GRAFT_CHANCE else None
        menu = menu_for(parent, suitable(genome, state.settings, self.native_tools), state.edits, rng)
        if graft:
            mode, target = graft.mode, graft.target
        elif self._mode(scores) == "focused" and state.settings.scope == "notes":
            mode, target = "focused", "NOTES"
        elif self._mode(scores) == "focused" and menu:
            mode, target = "technique", ""
        elif self._mode(scores) == "focused" and (components := self._targets(parent, train)):
            mode, target = "focused", self._target(components, scores, rng)
        else:
            mode, target = "agentic", ""
        tasks = self._nearest_tasks(parent, train)
        evidence = gather(state, parent, train, rng)
        return EditRequest(
            parent=genome,
            mode=mode,
            editor=self.editor.genome if self.editor else genome,
            own_prompt=state.settings.editor != "stable",
            evidence=with_transcripts(evidence, state.run, parent, train) if mode == "agentic" else evidence,
            tasks=tasks,
            keys={task.name: state.keys[task.name] for task in tasks},
            fingerprints=self.fingerprints(),
            target=target,
            objective=state.settings.objective,
            menu=menu,
            graft=graft,
        )

    def _nearest_tasks(self, parent: int, train: Sequence[TrialRow]) -> list[Task]:
        """Return the train tasks that the editor could have seen, and so could copy from."""
        tried = {trial.task for trial in train if trial.agent == parent}
        recent = {trial.task for trial in train[-MAX_COPY_SOURCES:]}
        tasks = [task for task in self.state.open_tasks if self.state.split[task.name] == "train"]
        tasks.sort(key=lambda task: (task.name not in tried, task.name not in recent))
        return tasks[:MAX_COPY_SOURCES]

    def _targets(self, parent: int, train: Sequence[TrialRow]) -> list[Component]:
        """Return the components that a focused edit may rewrite."""
        state, genome = self.state, self.state.agents[parent].genome
        ranked = sorted(train, key=lambda trial: (trial.agent == parent, trial.score < 1))[-TARGETING_TRIALS:]
        entries = [entry for trial in ranked for entry in state.run.transcript("trial", trial.id)[0]]
        components, in_seed = components_of(genome), components_of(state.agents[0].genome)
        used = components_used(components, entries, state.settings, self.local)

        def is_exhausted(component: Component) -> bool:
            """Tell whether it is a boolean whose other value this lineage, or a twin, has had."""
            if not isinstance(component.value, bool):
                return False
            flipped = swap(genome, component, assignment(component, not component.value))
            was_flipped = in_seed.get(component.name, component).value != component.value
            return was_flipped or bool(duplicate_of(flipped, self.fingerprints()))

        return [component for component in used if not is_exhausted(component)] or list(components.values())

    def _mode(self, scores: Scores) -> str:
        if self.state.settings.edit_mode != "auto":
            return self.state.settings.edit_mode

        def success(mode: str) -> float:
            prior = LIKELY if (mode == "agentic") == self.capable else UNLIKELY
            return _success_rate([edit for edit in self.state.edits if edit.mode == mode], scores, prior)

        return max(("agentic", "focused"), key=success)

    def _target(self, components: list[Component], scores: Scores, rng: random.Random) -> str:
        """Draw first between code and values, and then a component, by how well their edits have gone."""

        def edits_of(group: Sequence[Component]) -> list[EditRow]:
            names = {component.name for component in group}
            return [edit for edit in self.state.edits if edit.mode == "focused" and edit.target in names]

        def weight(group: Sequence[Component]) -> float:
            prior = UNLIKELY if group[0].kind == "function" and not self.capable else LIKELY
            return _success_rate(edits_of(group), scores, prior) ** 2

        def freshness(component: Component) -> float:
            """Return a weight that falls with each unhelpful edit of this component."""
            return 1 / (1 + sum(sum(train_gains(edit, scores)) <= 0 for edit in edits_of([component])))

        kinds: dict[str, list[Component]] = {}
        for component in components:
            kinds.setdefault(component.kind, []).append(component)
        wants_code = rng.choices(list(kinds), list(map(weight, kinds.values()))) == ["function"]
        group = [component for component in components if (component.kind == "function") == wants_code]
        return rng.choices(group, [weight([component]) * freshness(component) for component in group])[0].name

    def _graft(self, parent: int, scores: Scores) -> Proposal | None:
        """Return the change with the best train results that this lineage lacks and that merges cleanly."""
        state = self.state
        tried = {edit.target for edit in state.edits if edit.mode == "graft" and edit.parent == parent}
        gains = {edit: train_gains(edit, scores) for edit in state.edits if edit.mode != "graft"}
        donors = [
            edit for edit, seen in gains.items() if len(seen) >= GRAFT_EVIDENCE and fmean(seen) >= GRAFT_GAIN
        ]
        for edit in sorted(donors, key=lambda edit: -sum(gains[edit]))[:5]:
            if edit.child is None or str(edit.child) in tried:
                continue
            combine = _merge_notes if state.settings.scope == "notes" else _merge
            merged = combine(*(state.agents[agent].genome for agent in (parent, edit.parent, edit.child)))
            if merged and not duplicate_of(merged, self.fingerprints()):
                change = f"Bring in the change of agent {edit.child}: {edit.change}"
                return Proposal(
                    "graft", str(edit.child), merged, Notes(edit.diagnosis, change, edit.expectation)
                )
        return None


def _success_rate(edits: Sequence[EditRow], scores: Scores, prior: float) -> float:
    """Return the edits' smoothed mean value: 0 if rejected, else a half plus half the train gain."""
    values = [0.0 if edit.rejection else 0.5 + fmean(train_gains(edit, scores) or [0]) / 2 for edit in edits]
    return (sum(values) + prior * PRIOR_EDITS) / (len(values) + PRIOR_EDITS)


def _merge_notes(ours: GenomeFiles, base: GenomeFiles, theirs: GenomeFiles) -> GenomeFiles | None:
    """Add the lines that their notes gained. A three-way merge would find any two additions in conflict."""
    old, new = ((notes_of(genome) or "").splitlines() for genome in (base, theirs))
    return with_more_notes(ours, [line for line in new if line not in old])


def _merge(ours: GenomeFiles, base: GenomeFiles, theirs: GenomeFiles) -> GenomeFiles | None:
    """Return the three-way merge, or None if it conflicts or is not valid Python."""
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
