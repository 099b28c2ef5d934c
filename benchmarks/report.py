"""How long the report of a large, made-up run takes to build, to open and to filter.

python benchmarks/report.py [--agents 200] [--trials 8000] [--keep DIR]
"""

import argparse
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from cladewright.config import Settings
from cladewright.eval.task import BUNDLED
from cladewright.meta.policies.base import EDIT_COST, Result, ScoreEstimate, SearchHistory
from cladewright.meta.policies.bounds import clopper_pearson
from cladewright.meta.policies.counts import Counts
from cladewright.meta.startup import initial_metadata
from cladewright.meta.stats.objectives import Comparison, Metrics, comparison_data, decide
from cladewright.meta.store.ledger import AgentRow, EditRow, ProgressRow, TaskRow, TrialRow
from cladewright.meta.store.runs import Run
from cladewright.utils.diffs import readable_diff

SPLITS = ("train", "holdout", "sealed")
TOKENS, DOLLARS, SECONDS = 14_000, 0.004, 20.0  # of each trial and edit
REPEATS = 5
BROWSER_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900"
)


def make_run(folder, agents=200, trials=8000, tasks=120):
    """A finished run with this many agents and search trials. The same arguments give the same run."""
    metadata = initial_metadata(Settings(model="claude-haiku-4-5", budget=trials + 7 * agents), "seed")
    with Run.create(folder, metadata, listed=False) as run:
        story = _Story(run, metadata["seed"], tasks)
        for turn in range(trials):
            while len(story.skills) < min(agents, 1 + 1.2 * agents * turn / trials):
                story.edit()
            story.trial(story.promising_agent(), story.chance.choice(story.open_tasks))
            if turn % max(1, trials // 500) == 0:
                story.take_stock()
        story.conclude()
    return folder


class _Story:
    def __init__(self, run, seed, tasks):
        self.run, self.chance = run, random.Random(0)
        self.code = "".join(path.read_text() for path in sorted(BUNDLED.rglob("*.py")))
        self.tasks = [TaskRow(f"task-{n}", f"family-{n}", SPLITS[n % 3], "") for n in range(tasks)]
        self.open_tasks = [task for task in self.tasks if task.split != "sealed"]
        self.difficulty = {task: self.chance.gauss(0, 1) for task in self.tasks}
        self.genomes, self.skills, self.trials, self.edits = [seed], [-0.5], 0, 0
        self.history = SearchHistory([task.split == "holdout" for task in self.open_tasks], [], 0)
        self.counts = Counts()
        run.ledger.add(*self.tasks, AgentRow.of(0, None, seed))

    def promising_agent(self):
        agents = range(len(self.skills))
        return max(self.chance.choices(agents, k=3), key=self.skills.__getitem__)

    def edit(self):
        self.edits += 1
        parent, rejected = self.promising_agent(), self.edits % 5 == 0
        before, child = self.genomes[parent], None if rejected else len(self.skills)
        change = f"Remind the model of rule {self.edits} before it edits a file"
        genome = before | {"context.py": f'{before["context.py"]}SYSTEM_PROMPT += " Rule {self.edits}."\n'}
        diff = readable_diff(*({name: text.encode() for name, text in g.items()} for g in (before, genome)))
        rejection = "context.py is not valid Python: unexpected indent" * rejected
        notes = ("Most failures edit a file without reading it.", change, "Fewer edits that do not apply.")
        restored = "eval/grading.py" * (self.edits % 7 == 3)
        used = (TOKENS, DOLLARS, SECONDS)
        self.run.save_transcript("edit", self.edits, self._transcript(), diff)
        self.run.ledger.add(
            EditRow(self.edits, parent, child, "agentic", "", rejection, *notes, restored, diff, *used)
        )
        (self.history.rejected if rejected else self.history.parents).append(parent)
        if not rejected:
            self.run.ledger.add(AgentRow.of(child, parent, genome))
            self.genomes.append(genome)
            self.skills.append(self.skills[parent] + self.chance.gauss(0.05, 0.25))

    def trial(self, agent, task):
        self.trials += 1
        score = float(self.chance.gauss(self.skills[agent], 0.7) > self.difficulty[task])
        result = ("pass", score, "", "") if score else ("fail", score, "wrong fix", self._text(200))
        phase = ("verdict", 1) if task.split == "sealed" else ("search", 0)
        diff = readable_diff({"main.py": self._text(150).encode()}, {"main.py": self._text(150).encode()})
        self.run.save_transcript("trial", self.trials, self._transcript(), diff)
        self.run.ledger.add(
            TrialRow(
                self.trials, agent, task.name, task.split, *phase, 0, *result, 6, TOKENS, DOLLARS, SECONDS
            )
        )
        if task.split != "sealed":
            self.history.results.append(Result(agent, self.open_tasks.index(task), score))
        return Metrics(score, DOLLARS, SECONDS)

    def take_stock(self):
        counts = self.counts.read(self.history)
        bounds = clopper_pearson(counts.holdout_means, (counts.counts[:, counts.holdout] > 0).sum(axis=1))
        standings = list(map(ScoreEstimate, counts.holdout_means.tolist(), bounds.tolist()))
        leader = max(range(len(standings)), key=lambda agent: standings[agent].bound)
        spent = self.trials + EDIT_COST * self.edits
        self.run.ledger.add(
            ProgressRow(spent, DOLLARS * (self.trials + self.edits), leader, standings[leader].bound)
        )
        self.run.ledger.set(standings=standings, leader=leader, outdated_progress_rows=0)
        return leader

    def conclude(self):
        winner, ledger = self.take_stock(), self.run.ledger
        sealed = (task for task in self.tasks if task.split == "sealed")
        pairs = {task.family: [(self.trial(0, task), self.trial(winner, task))] for task in sealed}
        means = [
            Metrics(statistics.fmean(rows[0][side].score for rows in pairs.values()), DOLLARS, SECONDS)
            for side in (0, 1)
        ]
        verdict = comparison_data(
            Comparison(decide("pass", pairs), len(pairs), *means), "pass", ("the seed", f"agent {winner}")
        )
        ledger.close_call(ledger.open_call(0), DOLLARS * (self.trials + self.edits))
        ledger.set(
            stage="finished",
            selected=winner,
            verdict=verdict | {"winner": winner},
            seconds=self.trials * SECONDS / 4,
        )

    def _text(self, size):
        """Real code from a random place, so transcripts share less, and compress worse, than real ones."""
        start = self.chance.randrange(len(self.code) - size)
        return self.code[start : start + size]

    def _transcript(self):
        entries = [
            {"role": "system", "content": self._text(500)},
            {"role": "user", "content": self._text(1000)},
        ]
        for step in map(str, range(self.chance.randint(3, 8))):
            call = {"id": step, "name": "read", "arguments": {"path": f"module_{step}.py"}}
            entries.append(
                {"role": "assistant", "content": self._text(120), "calls": [call], "tokens": [900, 40]}
            )
            entries.append(
                {"role": "tool", "content": self._text(self.chance.randint(100, 1500)), "call_id": step}
            )
        return entries


def open_browser():
    """Headless Chromium from PATH, or None. With both paths given, Selenium downloads nothing."""
    chromium, driver = (
        shutil.which("chromium") or shutil.which("chromium-browser"),
        shutil.which("chromedriver"),
    )
    if not (chromium and driver):
        return None
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in BROWSER_FLAGS.split() + ["--no-sandbox"] * (
        os.geteuid() == 0
    ):  # as root it cannot start otherwise
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def time_building(folder):
    started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", "cladewright", "report", folder], check=True, stdout=subprocess.DEVNULL
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, sum(after[:2]) - sum(before[:2])


@contextmanager
def thread_cpu(browser):
    """Yield a list, which gets the seconds of CPU that the page's thread used inside the block."""

    def so_far():
        metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return next(row["value"] for row in metrics if row["name"] == "TaskDuration")

    browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    used, before = [], so_far() if browser.current_url != "about:blank" else 0  # a new page counts anew
    yield used
    used.append(so_far() - before)
    browser.execute_cdp_cmd("Performance.disable", {})


def time_opening(browser, page):
    """Seconds until all is read and drawn, the CPU time of that, and seconds to unpack a transcript."""
    browser.get("about:blank")
    with thread_cpu(browser) as cpu:
        browser.get(page.as_uri())
        drawn = browser.execute_async_script(
            "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"
        )
    unpacking = browser.execute_async_script(
        "const t = performance.now(); unpack('trial-1').then(() => arguments[0](performance.now() - t))"
    )
    return drawn / 1000, *cpu, unpacking / 1000


def time_filtering(browser):
    """Seconds from a change of the filter until the page is drawn, and CPU time, for the slowest change."""
    script = """
        const [name, value, done] = arguments;
        const field = byId("filter").elements[name];
        const started = performance.now();
        field.value = value;
        field.dispatchEvent(new Event(name === "words" ? "input" : "change"));
        requestAnimationFrame(() => setTimeout(() => done(performance.now() - started)));
    """
    browser.execute_script("byId('filter').scrollIntoView()")
    changes = {"words": "task-1", "agent": "7", "outcome": "fail", "cause": "wrong fix", "split": "holdout"}
    times = []
    for name, value in changes.items():
        for given in (value, ""):
            with thread_cpu(browser) as cpu:
                wall = browser.execute_async_script(script, name, given) / 1000
            times.append((wall, *cpu))
    return tuple(map(max, zip(*times, strict=True)))


def medians(measure, *arguments):
    return map(statistics.median, zip(*(measure(*arguments) for _ in range(REPEATS)), strict=True))


def megabytes(paths):
    return f"{sum(path.stat().st_size for path in paths) / 1e6:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--trials", type=int, default=8000)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the run here, or reuse it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        page = folder / "report.html"
        if not (folder / "transcripts").exists():
            make_run(folder, arguments.agents, arguments.trials)
        wall, cpu = medians(time_building, folder)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        peak /= 1e6 if sys.platform == "darwin" else 1e3
        print(f"{megabytes(folder.glob('transcripts/*'))} of transcripts make {megabytes([page])} of HTML.")
        print(f"Build: {wall:.2f} s, {cpu:.2f} s of CPU, {peak:.0f} MB of memory at most")
        if not (browser := open_browser()):
            sys.exit("Install chromium and chromedriver to time the opening too.")
        with browser:
            wall, cpu, unpacking = medians(time_opening, browser, page)
            filtering, filtering_cpu = medians(time_filtering, browser)
        print(f"The slowest filter: {filtering:.3f} s, {filtering_cpu:.3f} s of CPU on the page's thread")
        print(f"Open: {wall:.2f} s, {cpu:.2f} s of CPU on the page's thread")
        print(f"Unpack a transcript: {unpacking:.3f} s. Times are medians of {REPEATS}.")


if __name__ == "__main__":
    main()
