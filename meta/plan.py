"""What a run is about to do and what that should cost, worked out before anything is spent."""

from collections import Counter

from ..agent.host.runtime import Runtime
from ..eval import splits
from .estimate import Estimator
from .events import Plan
from .stats.paired import TAIL, smallest_gain
from .stats.sequential import LAST_TAIL
from .store.state import RunState


def make_plan(state: RunState, runtime: Runtime, estimator: Estimator, left_out: dict[str, str]) -> Plan:
    settings = state.settings
    rows = state.ledger.tasks()
    metadata = state.ledger.metadata()
    sealed, looks = estimator.verdict_tasks, estimator.verdict_looks
    families = len({task.family for task in sealed})
    return Plan(
        run=state.run.id,
        folder=state.run.folder,
        model=runtime.task_model.model.name,
        editor_model=runtime.editor_model.model.name,
        origin=metadata["origin"],
        candidates=[candidate["origin"] for candidate in metadata.get("candidates", [])],
        settings=settings,
        sandbox=f"the cluster at {settings.scheduler}" if settings.scheduler else runtime.sandboxes.backend,
        workers=estimator.pool.executor.size,
        busy_workers=estimator.busy_workers,
        tasks=dict(Counter(row.split for row in rows)),
        families=dict(Counter(split for split, _ in {(row.split, row.family) for row in rows})),
        left_out=left_out,
        budget_source=metadata.get("budget_source", ""),
        spent=state.history.spent,
        verdict_trials=estimator.verdict_trials,
        verdict_range=(2 * looks[0], 2 * looks[-1]),
        smallest_gain=smallest_gain(families, looks[-1] // families, LAST_TAIL if looks[1:] else TAIL),
        openings=splits.sealed_uses(sealed),
        estimate=estimator.estimate(),
    )
