"""The HTML report, in headless Chromium wherever a browser matters, and each ending in Firefox too."""

import importlib.util
import json
import random
import shutil

import firefox
import pytest
from endings import ENDINGS, PROMOTED, WIN, task_name, write_run
from scripted import Say, Scripted
from selenium.webdriver import ActionChains
from support import CURING, ROOT, cli, cli_json, evolving, make_suite, refusal, solver, turn, wait_until

from cladewright.config import Settings
from cladewright.meta.report import transcripts
from cladewright.meta.report.overview import overview
from cladewright.meta.report.page import write_report
from cladewright.meta.startup import initial_metadata
from cladewright.meta.store.ledger import AgentRow, TaskRow, TrialRow
from cladewright.meta.store.runs import Run
from cladewright.meta.store.summary import summarise
from cladewright.meta.verdict import not_shown

spec = importlib.util.spec_from_file_location("report_benchmark", ROOT / "benchmarks/report.py")
benchmark = importlib.util.module_from_spec(spec)
spec.loader.exec_module(benchmark)

MARKUP = "so </script><!--<script>window.ran=1</script><img src=x onerror=window.ran=1>[bold]{{7*7}}"
NASTY, AS_TEXT = MARKUP + "\x1b[2J\u202e", MARKUP + r"\x1b[2J\u202e"
ENTER, ESCAPE, TAB, LEFT, RIGHT, DOWN = "\ue007", "\ue00c", "\ue004", "\ue012", "\ue014", "\ue015"

# Text needs a contrast of 4.5 with what is behind it, and a square or a branch needs 3.
LOW_CONTRASTS = """(() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((value) => value / 255)
    .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4))
    .reduce((sum, value, at) => sum + value * [0.2126, 0.7152, 0.0722][at], 0.05);
  const ratio = (a, b) => Math.max(light(a), light(b)) / Math.min(light(a), light(b));
  const style = getComputedStyle, all = (selector) => [...document.querySelectorAll(selector)];
  const behind = (at) => style(at).backgroundColor.startsWith("rgba") ? behind(at.parentElement)
    : style(at).backgroundColor;
  const [pass, fail] = all("#grid path.pass, #grid path.fail").map((path) => style(path).fill);
  const card = behind(byId("grid"));
  return [
    ...all("main *:not(svg *, option, i)").map((at) => [at, style(at).color, behind(at), 4.5]),
    ...all(".disc + text:not(.role)").map((at) => [at, style(at).fill, style(at.previousSibling).fill, 4.5]),
    ...all(".branches, .disc, path.unscored").map((at) => [at, style(at).stroke, behind(at), 3]),
    ...[[pass, fail], [pass, card], [fail, card]].map((two) => [0, ...two, 3]),
  ].filter(([, a, b, least]) => ratio(a, b) < least).map(([at, a, b]) => `${at.tagName} ${a} on ${b}`);
})()"""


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

    def close_reader(self):
        self.all("#reader-close")[0].click()
        wait_until(lambda: self.value("history.state") is None)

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


@pytest.fixture(scope="module")
def firefox_browser(tmp_path_factory):
    if not firefox.PROGRAM:
        pytest.skip("Firefox is not on PATH")
    with firefox.open_firefox(tmp_path_factory.mktemp("profile")) as opened:
        yield opened
        assert opened.errors == []


@pytest.fixture(params=["page", "firefox_browser"], ids=["chromium", "firefox"])
def either(request):
    return request.getfixturevalue(request.param)


def amend(run_dir, *rows, **facts):
    with Run.open(run_dir) as run:
        run.ledger.add(*rows)
        run.ledger.set(**facts)


def texts(browser, selector):
    return browser.value(f"[...document.querySelectorAll({selector!r})].map((found) => found.textContent)")


def test_each_ending_says_what_happened_why_and_what_next_on_a_phones_first_screen(either, tmp_path):
    """One test, and not one for each ending, so that only one worker starts Firefox."""
    for name, (how, *_) in ENDINGS.items():
        with Run.open(write_run(tmp_path / name, **how)) as run:
            told = overview(run, summarise(run))
            either.visit(write_report(run), 390)
        assert texts(either, "h1, .lead") == [told.headline, " ".join(told.reasons)]
        assert texts(either, "#next :is(p, pre)") == [part for step in told.steps for part in step]
        assert either.value("document.querySelector('#next pre').getBoundingClientRect().bottom") < 850, name
        assert either.value("document.documentElement.scrollWidth <= innerWidth"), name
        terms = texts(either, ".terms dt")
        assert len(terms) == len(set(terms))
        assert {"verdict", "trial"} <= set(texts(either, "#verdict .terms dt"))
        assert {"seed", "sealed", "holdout", "train", "edit", "budget"} <= set(terms)
        assert texts(either, ".node .role")[0] == "seed"

    either.visit(tmp_path / "not-shown/report.html")
    assert texts(either, "#shifts h3") == ["Gained 13 tasks", "Lost 1 task"]
    assert texts(either, ".kind strong") == ["On mined tasks: +40.0 points", "On stubbed tasks: +0.0 points"]
    either.value("document.querySelector('#lost .link').click()")
    wait_until(lambda: len(texts(either, "dialog[open] .entry.note")) == 2)
    assert texts(either, "#reader-title") == [task_name("sealed", 9)]
    assert texts(either, ".sides > div > h3") == ["Agent 0, the seed", "Agent 1, the winner"]
    assert texts(either, ".sides dd:first-of-type")[0] == "pass"
    assert either.value("[...document.querySelector('.sides').children].map((s) => s.offsetTop)")[1] < 200
    either.value("history.back()")
    wait_until(lambda: not either.value("document.querySelector('dialog').open"))
    assert either.value("location.pathname").endswith("not-shown/report.html")


def test_a_winners_only_edit_is_credited_by_the_verdict(page, tmp_path):
    page.open(write_run(tmp_path, (1, 2), [WIN] * 10, promotion=PROMOTED))
    assert page.contents("#steps .badge") == ["Helped"]
    assert "+100.0 points against its parent" in page.text("[data-step='1']")


def test_only_the_two_edits_of_eleven_that_have_an_effect_are_credited(page, tmp_path):
    # The others gain or lose a task or two, as by luck, and the fifth changes nothing at all.
    solved = (1, 3, 2, 15, 17, 17, 16, 17, 29, 30, 28, 30)
    page.open(write_run(tmp_path, solved, [WIN] * 10, inert=[5], promotion=PROMOTED))
    findings = dict(enumerate(page.contents("#steps .badge"), 1))
    assert findings == dict.fromkeys(range(1, 12), "No effect shown") | {3: "Helped", 5: "Inert", 8: "Helped"}
    assert "+43.3 points against its parent" in page.text("[data-step='3']")
    assert "Rule 3." in page.text("[data-step='3']")
    assert "which saved 3,000 tokens, $0.30" in page.text("#replayed")
    assert page.value("byId('tree').scrollLeft") == 0
    page.all("#next pre")[1].click()  # one click selects a whole command, ready to be copied
    assert page.value("getSelection().toString()").strip() == page.contents("#next pre")[1]


def test_trials_are_found_by_task_agent_outcome_and_cause(page, tmp_path):
    page.open(write_run(tmp_path, sealed=[WIN] * 10))
    assert len(set(page.contents("#grid .tasks span"))) == 40
    assert max(map(len, page.contents("#grid .tasks span"))) <= 25
    assert page.contents("#agent summary")[1] == "2 × looped (it kept repeating a step)"  # noqa: RUF001
    for name, value, matches in [("agent", 0, 40), ("outcome", "fail", 30), ("cause", "looped", 6)]:
        page.all(f"[name={name}] [value='{value}']")[0].click()
        assert page.text("#matches") == f"{matches} of 80 trials"
    page.all("[name=words]")[0].send_keys("HOLDOUT 0f")
    assert len(page.all("#found li")) == len(page.all("#grid .tasks span")) == 1
    page.all("#found .link")[0].click()
    assert f"Agent 0 on {task_name('holdout', 15)}" in page.reader()
    page.all("#both .link")[0].click()
    assert "Agent 1, the winner" in page.reader()
    page.close_reader()
    page.all("[name=words]")[0].send_keys("z")
    assert page.text("#matches") == "0 of 80 trials"
    page.all("#clear .link")[0].click()
    assert page.text("#matches") == "80 of 80 trials"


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
    assert len(page.all("#steps .added")) == len(page.all("#steps > li")) > 0
    totals = page.contents("#tokens tr:last-child td")
    assert len(totals) == 2 and all(3 * 940 <= int(total.replace(",", "")) <= 8 * 940 for total in totals)
    assert "unexpected indent" in page.text("#rejected")
    assert "eval/grading.py" in page.text("#restored")

    edit = run["edits"][run["agents"][3]["edit"] - 1]
    page.all("[data-agent='3']")[0].click()
    assert edit["diagnosis"] in page.text("#agent")
    assert page.text("#agent .added") == f'+SYSTEM_PROMPT += " Rule {edit["id"]}."'
    page.all("#rejected .link")[0].click()
    assert "Rejected: context.py is not valid Python" in page.reader()
    page.close_reader()

    names = page.contents("#grid .tasks span")
    trial = next(t for t in run["trials"] if t["agent"] == 0 and t["split"] == "sealed")
    page.click_square(1, names.index(trial["task"]) + 2)  # past the two gaps between splits
    assert f"Agent 0 on {trial['task']} (sealed)" in page.reader()
    stored = json.loads((run_dir / f"transcripts/trial-{trial['id']}.json").read_text())["entries"]
    shown = page.contents(".entry.assistant > div > pre")
    assert shown == [entry["content"].rstrip() for entry in stored if entry["role"] == "assistant"]


def test_the_keyboard_reaches_agents_and_transcripts(page, run_dir):
    page.open(run_dir)
    assert page.value("document.querySelectorAll('.node[tabindex=\"0\"]').length") == 1
    page.value("document.querySelector('.node[tabindex=\"0\"]').focus()")
    page.press(LEFT * 12)
    assert page.text("#agent").startswith("Agent 0\nseed")
    page.press(RIGHT)
    assert "From agent 0" in page.text("#agent")
    page.value("document.querySelector('#clear button').focus()")
    page.press(TAB)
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
        assert page.value(LOW_CONTRASTS) == []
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
    assert all(AS_TEXT in step for step in page.contents("#steps > li"))
    page.click_square(0, 0)
    assert page.reader().count(AS_TEXT) >= 3
    assert "NaN" in page.reader()
    assert not page.all("img")
    assert page.value("window.ran") is None
    assert not {"\x1b", "\u202e"} & set(page.value("document.body.textContent"))


def test_task_names_and_reasons_stay_text(page, run_dir):
    trial = TrialRow(999, 0, NASTY, "train", "search", 0, 0, "unscored", 0, NASTY, NASTY, 0, 0, 0, 0)
    amend(
        run_dir, trial, TaskRow(NASTY, NASTY, "train", ""), left_out={NASTY: NASTY}, model=NASTY, ending=NASTY
    )
    page.open(run_dir)
    assert AS_TEXT in page.text("header")
    assert AS_TEXT in page.text("#verdict")
    names = page.contents("#grid .tasks span")
    page.click_square(1, next(at for at, name in enumerate(names) if name.endswith(AS_TEXT[-10:])))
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
        baseline = {"objective": changes.get("objective", "pass"), "trials": 1, "explanation": ""}
        run.ledger.set(verdict=run.ledger.metadata()["verdict"] | changes, baseline=baseline)
        assert f"{words}</h1>" in write_report(run).read_text()


def test_a_run_that_kept_the_seed(page, run_dir):
    amend(run_dir, selected=0, verdict=not_shown(0, "The sealed tasks stay closed."))
    page.open(run_dir)
    assert page.text("h1") == "No better agent was found, so the run kept its seed."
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
    page.close_reader()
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
