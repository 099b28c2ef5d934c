"""The HTML report, in headless Chromium wherever a browser matters."""

import importlib.util
import json
import random
import shutil

import pytest
from scripted import Say, Scripted
from selenium.webdriver import ActionChains
from support import CURING, ROOT, cli, cli_json, evolving, make_suite, refusal, solver, turn, wait_until

from cladewright.config import Settings
from cladewright.meta.report import transcripts
from cladewright.meta.report.page import write_report
from cladewright.meta.startup import initial_metadata
from cladewright.meta.store.ledger import AgentRow, TrialRow
from cladewright.meta.store.runs import Run
from cladewright.meta.verdict import not_shown

spec = importlib.util.spec_from_file_location("report_benchmark", ROOT / "benchmarks/report.py")
benchmark = importlib.util.module_from_spec(spec)
spec.loader.exec_module(benchmark)

MARKUP = "so </script><!--<script>window.ran=1</script><img src=x onerror=window.ran=1>[bold]{{7*7}}"
NASTY, AS_TEXT = MARKUP + "\x1b[2J\u202e", MARKUP + r"\x1b[2J\u202e"
ENTER, ESCAPE, TAB, LEFT, RIGHT, DOWN = "\ue007", "\ue00c", "\ue004", "\ue012", "\ue014", "\ue015"


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, run_dir, width=1280, theme="light"):
        """Write the run's report, and open it."""
        with Run.open(run_dir) as run:
            self.visit(write_report(run), width, theme)

    def visit(self, path, width=1280, theme="light"):
        screen = {"width": width, "height": 850, "deviceScaleFactor": 1, "mobile": False}
        scheme = {"features": [{"name": "prefers-color-scheme", "value": theme}]}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", scheme)
        self.browser.get(f"file://{path}")

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector="body"):
        return self.all(selector)[0].text

    def value(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def click_square(self, row, column):
        self.value("byId('grid').scrollIntoView()")
        box = self.value("document.querySelector('#grid svg').getBoundingClientRect()")
        size = self.all("#grid .agents div")[0].size["height"]
        mouse = ActionChains(self.browser, duration=0)
        place = (box["left"] + (column + 0.5) * size, box["top"] + (row + 0.5) * size)
        mouse.w3c_actions.pointer_action.move_to_location(*place).click()
        mouse.perform()

    def contents(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map((found) => found.textContent)")

    def reader(self):
        wait_until(lambda: self.all("dialog[open] .transcript:not([aria-busy])"))
        return self.text("dialog")

    def fits_its_width(self):
        return self.value("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := benchmark.open_browser()):
        pytest.skip("chromium and chromedriver are not on PATH")
    with chromium:
        yield chromium


@pytest.fixture
def page(browser):
    yield Page(browser)
    assert browser.get_log("browser") == []


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    return benchmark.make_run(tmp_path_factory.mktemp("made-up"), agents=12, trials=150, tasks=30)


@pytest.fixture
def run_dir(made_up, tmp_path):
    return shutil.copytree(made_up, tmp_path / "run")


def amend(run_dir, *rows, **facts):
    with Run.open(run_dir) as run:
        run.ledger.add(*rows)
        run.ledger.set(**facts)


def test_a_finished_run_with_the_mouse(page, run_dir):
    run = cli_json("show", run_dir)
    page.visit(cli_json("report", run_dir)["report"])
    verdict = page.text("main > :first-child")
    assert f"Verdict: {run['verdict']['result']}" in verdict
    assert f"95% interval {run['verdict']['low']:+.1f} to {run['verdict']['high']:+.1f}" in verdict
    assert f"${run['dollars']:.2f}" in verdict
    assert len(page.all(".node")) == 12
    assert f"Agent {run['selected']}\nwinner" in page.text("#agent")
    assert page.all("#progress .line")
    assert len(page.all("#change .added")) == len(page.all("#steps li")) > 0
    assert "unexpected indent" in page.text("#rejected")
    assert "eval/grading.py" in page.text("#restored")

    edit = run["edits"][run["agents"][3]["edit"] - 1]
    page.all("[data-agent='3']")[0].click()
    assert edit["diagnosis"] in page.text("#agent")
    assert page.text("#agent .added") == f'+SYSTEM_PROMPT += " Rule {edit["id"]}."'
    page.all("#rejected .link")[0].click()
    assert "Rejected: context.py is not valid Python" in page.reader()
    page.all("#reader-close")[0].click()

    names = page.contents("#grid .tasks span")
    trial = next(t for t in run["trials"] if t["agent"] == 0 and t["split"] == "sealed")
    page.click_square(1, names.index(trial["task"]) + 2)  # past the two gaps between splits
    assert f"Agent 0 on {trial['task']} (sealed)" in page.reader()
    stored = json.loads((run_dir / f"transcripts/trial-{trial['id']}.json").read_text())["entries"]
    shown = page.contents(".entry.assistant > div > pre")
    assert shown == [entry["content"].rstrip() for entry in stored if entry["role"] == "assistant"]


def test_the_keyboard_reaches_agents_and_transcripts(page, run_dir):
    page.open(run_dir)
    page.press(TAB, LEFT * 12)
    assert page.text("#agent").startswith("Agent 0\nseed")
    page.press(RIGHT)
    assert "From agent 0" in page.text("#agent")
    page.press(TAB * 4)  # past the agent's panel and its two links, to the grid
    page.press(DOWN, RIGHT * 32, ENTER)
    assert "Agent 0 on" in page.reader()
    page.press(ESCAPE)
    assert not page.all("dialog[open]")
    assert page.value("document.activeElement.getAttribute('role')") == "application"


def test_both_themes_and_a_phone(page, run_dir):
    amend(run_dir, promotion="x" * 300)
    colours = set()
    for theme in ("light", "dark"):
        page.open(run_dir, 360, theme)
        assert page.fits_its_width()
        colours.add(page.value("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2


def test_the_page_may_fetch_nothing(page, run_dir):
    page.open(run_dir)
    assert page.value("performance.getEntriesByType('resource').length") == 0
    assert page.value("fetch('data:,').then(() => 'fetched', () => 'refused')") == "refused"
    assert "Content Security Policy" in str(page.browser.get_log("browser"))


def test_evolve_writes_a_report_in_which_model_text_stays_text(page, tmp_path):
    def editor(seen):
        if seen.messages[-1]["role"] == "tool":
            return Say(f"Diagnosis: {NASTY}\nChange: {NASTY}\nExpectation: {NASTY}")
        return Say(NASTY, [("bash", {"command": f"{CURING}; echo '# {NASTY}' >> tools.py"})])

    def worker(seen):
        calls = [("read", {NASTY: NASTY, "path": float("nan")}), *solver(seen).calls]
        return Say("Done.") if turn(seen) else Say(NASTY, calls)

    tasks, run_dir = make_suite(tmp_path / "tasks", (1, 2, 1)), tmp_path / "<img src=x>"
    with Scripted(evolving(editor, worker)) as server:
        flags = [*server.flags("compat"), "--tasks", tasks, "--run-dir", run_dir, "--max-rounds", 0]
        done = cli("evolve", *flags, "--budget", 11, "--policy", "hill", "--quick", "--workers", 2)
    assert done.stdout.endswith(f"Report: {run_dir / 'report.html'}\n")

    page.visit(run_dir / "report.html")
    assert str(run_dir) in page.text()
    page.all("[data-agent='1']")[0].click()
    assert AS_TEXT in page.text("#agent .facts")
    assert AS_TEXT in page.text("#agent .diff")
    page.click_square(0, 0)
    assert page.reader().count(AS_TEXT) >= 3
    assert "NaN" in page.reader()
    assert not page.all("img")
    assert page.value("window.ran") is None
    assert not {"\x1b", "\u202e"} & set(page.value("document.body.textContent"))


def test_task_names_and_reasons_stay_text(page, run_dir):
    trial = TrialRow(999, 0, NASTY, "train", "search", 0, 0, "unscored", 0, NASTY, NASTY, 0, 0, 0, 0)
    amend(run_dir, trial, left_out={NASTY: NASTY}, model=NASTY, ending=NASTY)
    page.open(run_dir)
    assert AS_TEXT in page.text("header")
    assert AS_TEXT in page.text("#verdict")
    names = page.contents("#grid .tasks span")
    page.click_square(1, names.index(AS_TEXT))
    assert page.reader().count(AS_TEXT) == 3
    assert "This transcript is missing" in page.reader()
    assert not page.all("img")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"result": "improved"}, "is better than the seed."),
        ({"result": "improved", "objective": "cost"}, "is cheaper than the seed."),
        ({"result": "not shown"}, "was not shown to be better than the seed."),
        ({"result": "worse"}, "is worse than the seed."),
    ],
)
def test_each_verdict_is_plain_even_without_scripts(run_dir, changes, words):
    with Run.open(run_dir) as run:
        run.ledger.set(verdict=run.ledger.metadata()["verdict"] | changes)
        assert f"{words}</h1>" in write_report(run).read_text()


def test_a_run_that_kept_the_seed(page, run_dir):
    amend(run_dir, selected=0, verdict=not_shown(0, "The sealed tasks stay closed."))
    page.open(run_dir)
    assert page.text("h1") == "No better agent was found."
    assert "The sealed tasks stay closed." in page.text("#verdict")
    assert not page.all(".interval, #change")


def test_a_run_in_progress_and_then_stopped(page, run_dir):
    amend(run_dir, stage="search", standings=[])
    with Run.open(run_dir) as run:
        run.lock()
        page.open(run_dir)
    assert page.text("h1") == "This run is still going."
    assert "leader" in page.text("#agent")
    page.open(run_dir)
    assert f"cladewright evolve --resume --run-dir {run_dir}" in page.text("#verdict")


@pytest.mark.parametrize("agents", [0, 1])
def test_a_run_with_no_trials_yet(page, tmp_path, agents):
    with Run.create(tmp_path / "run", initial_metadata(Settings(), "seed")) as run:
        run.ledger.add(*[AgentRow(0, None, "", "")] * agents)
        page.open(run.folder)
    assert "No trial has finished yet." in page.text("#verdict")
    assert len(page.all(".node")) == agents


def test_the_size_is_bounded_and_the_page_says_what_is_left_out(page, run_dir, monkeypatch):
    monkeypatch.setattr(transcripts, "MAX_PACKED_BYTES", 900_000)
    noise = [{"role": "tool", "content": random.Random(n).randbytes(20_000).hex()} for n in range(100)]
    with Run.open(run_dir) as run:
        for edit in (5, 10):  # the rejected ones
            run.save_transcript("edit", edit, noise, "")
        path = write_report(run)
    assert path.stat().st_size < 1_100_000
    page.visit(path)
    page.all("#rejected .link")[0].click()
    assert "more entries are left out" in page.reader()
    page.all(".entry .link")[0].click()
    assert "20,000 characters are left out" in page.text(".entry")
    page.press(ESCAPE)
    page.all("#rejected .link")[1].click()
    assert f"cladewright show {run_dir} --edit 10" in page.reader()


def test_report_replaces_only_a_report(run_dir, tmp_path):
    out = tmp_path / "new" / "page.html"
    cli("report", run_dir, "--out", out)
    assert cli_json("report", run_dir, "--out", out)["bytes"] == out.stat().st_size
    assert not (run_dir / "report.html").exists()
    assert "is not a report" in refusal("report", run_dir, "--out", run_dir / "ledger.sqlite")
    assert "Cannot write" in refusal("report", run_dir, "--out", out / "below.html")


def test_a_report_that_cannot_be_written_does_not_lose_the_verdict(tmp_path):
    tasks, run_dir = make_suite(tmp_path / "tasks", (1, 1, 1)), tmp_path / "run"

    def worker(seen):
        (run_dir / "report.html").mkdir(exist_ok=True)
        return solver(seen)

    with Scripted(evolving(worker=worker)) as server:
        flags = [*server.flags("compat"), "--tasks", tasks, "--run-dir", run_dir]
        done = cli("evolve", *flags, "--budget", 2, "--json")
    assert json.loads(done.stdout)["verdict"]["result"] == "not shown"
    assert "The run has no report" in done.stderr
