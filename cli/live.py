"""Work in progress, on standard error: a live view in a terminal, and plain log lines anywhere else."""

import time
from typing import Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ..meta.events import Plan, Progress, RunCallbacks
from ..utils.formatting import duration, money, printable
from .output import console
from .results import BOUND_LEGEND, plan_text, tree_rows

LOG_SECONDS = 30
SIDE_BY_SIDE_WIDTH = 120


class LiveView(RunCallbacks):
    """Shows a run's events. Use it as a context manager."""

    def __init__(self, brief: bool = False) -> None:
        self._brief = brief  # a smoke test needs no estimates and no advice
        self.console = console(stderr=True)
        self._live = Live(console=self.console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._logged: dict[str, float] = {}
        self._drawn = 0.0

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.console.is_terminal:
            self._live.stop()

    def progress(self, label: str, done: int, total: int) -> None:
        count = f"{done}/{total}" if total else ""
        if total > 100_000:  # bytes of a download
            count = f"{100 * done // total}%"
        if not self.console.is_terminal:
            self._log_now_and_then(label, f"{label} {count}".strip())
        elif time.monotonic() > self._drawn + 0.1 or done >= total:
            self._drawn = time.monotonic()
            self._live.update(_bar(label, done, total, count), refresh=True)

    def planned(self, plan: Plan) -> None:
        text = f"Trying {plan.model}, in the {plan.sandbox} sandbox." if self._brief else plan_text(plan)
        self.console.print(printable(text), soft_wrap=not self.console.is_terminal)

    def note(self, text: str) -> None:
        line = Text.assemble((time.strftime("%H:%M:%S "), "dim"), printable(text))
        line.highlight_regex(r": pass$", "green")
        self.console.print(line, soft_wrap=True)

    def warn(self, text: str) -> None:
        self.note(text)

    def waiting(self, reason: str, seconds: float) -> None:
        self.note(f"Waiting {seconds:.1f} s to retry: {reason}")

    def refresh(self, progress: Progress) -> None:
        if self.console.is_terminal:
            self._live.update(_view(progress, *self.console.size), refresh=True)
        else:
            line = f"{progress.stage} {progress.done}/{progress.total}, {_figures(progress)}"
            self._log_now_and_then(progress.stage, f"{line}, agent {progress.leader} leads")

    def _log_now_and_then(self, topic: str, text: str) -> None:
        if time.monotonic() >= self._logged.get(topic, 0):
            self._logged[topic] = time.monotonic() + LOG_SECONDS
            self.note(text)


def _view(progress: Progress, width: int, height: int) -> RenderableType:
    figures = f"{progress.done}/{progress.total}  {_figures(progress)}"
    label = (
        "Baseline"
        if progress.objective == "auto"
        else f"{progress.stage.capitalize()} ({progress.objective})"
    )
    top = _bar(label, progress.done, progress.total, figures)
    legend = Text(BOUND_LEGEND, "dim", no_wrap=True, overflow="ellipsis")
    room = max(4, height - 11)
    if width < SIDE_BY_SIDE_WIDTH:
        workers = min(len(progress.activity), max(2, room // 3))
        return Group(Text(), top, _agents(progress, room - workers), legend, _workers(progress, workers))
    columns = Table.grid(padding=(0, 4), expand=True)
    columns.add_column()
    columns.add_column(ratio=1)
    columns.add_row(_agents(progress, room), _workers(progress, room))
    return Group(Text(), top, columns, legend)


def _figures(progress: Progress) -> str:
    left = f", about {duration(progress.seconds_left)} left" if progress.seconds_left else ""
    if progress.dollars is None:
        return f"cost unknown{left}"
    return f"{money(progress.dollars)} of {money(progress.max_cost)}{left}"


def _bar(label: str, done: int, total: int, figures: str) -> Table:
    row = Table.grid(padding=(0, 1), expand=True)
    for ratio in (None, 1, None):
        row.add_column(ratio=ratio, no_wrap=True)
    row.add_row(Text(printable(label), "bold"), ProgressBar(total or None, done), figures)
    return row


def _agents(progress: Progress, room: int) -> Table:
    standings = progress.standings
    ranked = sorted(range(len(standings)), key=lambda a: (a not in (0, progress.leader), -standings[a].bound))
    shown = ranked if len(ranked) <= room else ranked[: room - 1]
    table = _table("Agent", "Score", "Bound", "Trials", "")
    for agent, branches in tree_rows(progress.parents[: len(standings)], set(shown)):
        score, bound = standings[agent]
        cells = [f"{score:.0%}", f"{bound:.0%}", str(progress.trials[agent])]
        leads = agent == progress.leader
        role = " seed" if agent == 0 else " candidate" if agent in progress.candidates else ""
        name = Text.assemble((branches, "dim"), f"{agent}{role}")
        table.add_row(name, *cells, "leads" if leads else "", style="bold green" if leads else None)
    if len(shown) < len(ranked):
        table.add_row(f"and {len(ranked) - len(shown)} more", style="dim")
    for column in table.columns[1:4]:
        column.justify = "right"
    return table


def _workers(progress: Progress, room: int) -> Table:
    table, activity = _table("Workers"), progress.activity
    shown = activity if len(activity) <= room else activity[: room - 1]
    for label, doing in shown:
        state = (" ".join(printable(doing).split()), "yellow" if doing.startswith("waiting") else "dim")
        table.add_row(Text.assemble(printable(label), "  ", state))
    if len(shown) < len(activity):
        table.add_row(f"and {len(activity) - len(shown)} more", style="dim")
    return table


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, no_wrap=True, overflow="ellipsis")
    return table
