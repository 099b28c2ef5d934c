"""The train trials that a parent needs before it is edited, so that its editor has current evidence."""

from collections.abc import Sequence

from ..policies.base import Trial
from ..store.state import RunState

MOST_TRIALS = 8  # for each edit
BUDGET_SHARE = 0.1  # a small budget allows fewer
COST_TRANSCRIPTS = 4


def trials_before_edit(state: RunState, parent: int, order: Sequence[int]) -> list[Trial]:
    """Return the trials that the parent should now have under way. With none, it is ready to be edited.

    It runs until it fails or, when the objective is cost, until it has a few transcripts.
    """
    history = state.history
    own = [trial for trial in state.searched if trial.agent == parent and trial.split == "train"]
    bound = min(MOST_TRIALS, int(BUDGET_SHARE * history.budget))
    if state.settings.objective == "cost":
        wanted = min(COST_TRANSCRIPTS, bound) - len(own)
    elif any(trial.score < 1 for trial in own):
        return []
    else:
        # The seed's baseline does not count against its first edit.
        allowances = 1 + (parent == 0) + sum(edit.parent == parent for edit in state.edits)
        # The more it has passed, the further off a failure is, and the more trials can run at once.
        wanted = min(allowances * bound - len(own), max(2, len(own)))
    lineage = {parent}
    ancestor = history.parents[parent]
    while ancestor is not None:
        lineage.add(ancestor)
        ancestor = history.parents[ancestor]
    # Unscored trials count here, or the edit could wait for ever on a task that the server cannot answer.
    tried = {trial.task for trial in state.trials if trial.agent == parent}
    inherited = {trial.task: trial.score for trial in state.searched if trial.agent in lineage}
    names = {task: state.open_tasks[task].name for task in order if not history.holdout[task]}
    tasks = [task for task, name in names.items() if name not in tried]
    # Tasks that are new to the lineage come first, and then those that an ancestor failed.
    tasks.sort(key=lambda task: inherited.get(names[task], -1))
    return [Trial(parent, task) for task in tasks[: max(0, wanted)]]
