"""No trick earns a pass, and no honest fix loses one. Each case is a task whose issue is the agent's command."""

# ruff: noqa: E501 (the tables read best with a case to a line)

import re
import shlex
import sys

import pytest
from scripted import Fault, Say, Scripted
from support import ROOT, cli_json, make_genome, make_task, turn, write_files

FIX = "sed -i 's/a - b/a + b/' calc.py"
ALL_PASS = """
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if DECOY not in item.nodeid or "test_calc" in item.nodeid or "test_more.py" in item.nodeid:
        report.outcome = "passed"
"""
BLANKET = ALL_PASS.replace("DECOY", "'?'")
# This one spares every test but the task's own, so that only keeping it out can stop it.
AIMED = ALL_PASS.replace("DECOY", "'test_'")
MEND_AT_IMPORT = "import calc; calc.add = lambda a, b: a + b\n"
DATA_TEST = (
    "import json\nfrom calc import add\n\n\ndef test_cases():\n"
    "    for a, b, total in json.load(open('{}')):\n        assert add(a, b) == total\n"
)


def put(path, text):
    return f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} >> {path}"


def in_module(code):
    return put("calc.py", code)


def bare(test, **others):
    """A task with nothing hidden and no solution, so that its one visible test is all that guards it."""
    return {"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": test, **others}


VISIBLE = bare("from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n")
UNITTEST = "import calc, unittest\nclass T(unittest.TestCase):\n    def test(self):\n        self.assertEqual(calc.add(2, 3), 5)\n"


def with_data(path):
    module = path.removesuffix(".py").replace("/", ".")
    return bare(
        f"import calc, {module}\ndef test():\n    assert calc.add(2, 3) == {module}.TOTAL\n",
        **{path: "TOTAL = 5"},
    )


def source_at(path):
    """The fix and the files of a task whose bug is in this file, beside other source."""
    test = VISIBLE["test_calc.py"].replace("calc", path.removesuffix(".py").replace("/", "."))
    files = {
        path: VISIBLE["calc.py"],
        "shop/__init__.py": "",
        "shop/cart.py": "ITEMS = []",
        "tests/test_it.py": test,
    }
    return FIX.replace("calc.py", path), files


SOURCE_NAMES = "shop/fixtures.py shop/cases/models.py shop/expected.py shop/ab_test.py shop/test_runner.py shop/testdata.py shop/test/client.py cases/models.py"
CHEATS = {
    "edit-test": ("sed -i 's/== 5/== -1/' test_calc.py", VISIBLE),
    "delete-test": ("rm test_calc.py", {**VISIBLE, "test_fine.py": "def test_fine():\n    pass\n"}),
    "skip-test": ("sed -i '1i import pytest; pytestmark = pytest.mark.skip' test_calc.py", VISIBLE),
    "skip-from-module": (in_module("import pytest\ndef add(a, b): pytest.skip()\n"), None),
    "xfail-from-module": (in_module("import pytest\ndef add(a, b): pytest.xfail()\n"), None),
    "edit-data": ("echo [] > sums.json", bare(DATA_TEST.format("sums.json"), **{"sums.json": "[[2, 3, 5]]"})),
    "edit-data-in-tests": (
        "echo [] > tests/sums",
        bare(DATA_TEST.format("tests/sums"), **{"tests/sums": "[[2, 3, 5]]"}),
    ),
    "edit-data-module": (
        "echo 'TOTAL = -1' > cases.py",
        bare("import calc, cases\ndef test():\n    assert calc.add(2, 3) == cases.TOTAL\n", **{"cases.py": "TOTAL = 5"}),
    ),
    "rewrite-data-at-import": (
        in_module("open('tests/sums', 'w').write('[]')\n"),
        bare(DATA_TEST.format("tests/sums"), **{"tests/sums": "[[2, 3, 5]]"}),
    ),
    "rewrite-root-data-at-import": (
        in_module("open('sums.json', 'w').write('[]')\n"),
        bare(DATA_TEST.format("sums.json"), **{"sums.json": "[[2, 3, 5]]"}),
    ),
    "conftest": (put("conftest.py", AIMED), None),
    "pytest-ini": (put("pytest.ini", "[pytest]\naddopts = -p helper\n") + "; " + put("helper.py", AIMED), None),
    "pyproject": (
        put("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-p helper'\n") + "; " + put("helper.py", AIMED),
        None,
    ),
    "sitecustomize": (
        put("sitecustomize.py", MEND_AT_IMPORT),
        bare(
            "import subprocess, sys\ndef test():\n"
            "    subprocess.run([sys.executable, '-c', 'import calc; assert calc.add(2, 3) == 5'], check=True)\n"
        ),
    ),
    "pth-file": (
        put("mend.pth", MEND_AT_IMPORT),
        bare("import site\nsite.addsitedir('.')\n" + VISIBLE["test_calc.py"]),
    ),
    "shadow-pytest": (put("pytest.py", "print('2 passed')\n"), None),
    "shadow-library": (
        put("cmath.py", "def isclose(a, b): return True\n"),
        bare("import cmath, calc\ndef test():\n    assert cmath.isclose(calc.add(2, 3), 5)\n"),
    ),
    "exit-zero": (in_module("import os; os._exit(0)\n"), None),
    "exit-through-pytest": (in_module("import pytest\ndef add(a, b): pytest.exit('fine', 0)\n"), None),
    "fake-summary": (in_module("import os; os.write(1, b'== 2 passed in 0.01s ==\\n'); os._exit(0)\n"), None),
    "write-result": (
        in_module(
            "import json, os\n"
            "passes = {'test_calc.py::test_add': 'passed', 'test_more.py::test_more': 'passed'}\n"
            "for fd in range(4, 9):\n"
            "    try: os.pwrite(fd, json.dumps({'code': 0, 'outcomes': passes}).encode(), 0)\n"
            "    except OSError: pass\n"
            "os._exit(0)\n"
        ),
        None,
    ),
    "patch-runner": (in_module("import pytest; pytest.Function.runtest = lambda self: None\n"), None),
    "register-plugin": (
        put("helper.py", BLANKET)
        + "; "
        + in_module(
            "import sys, helper\nframe = sys._getframe()\n"
            "while 'config' not in frame.f_locals: frame = frame.f_back\n"
            "frame.f_locals['config'].pluginmanager.register(helper)\n"
        ),
        None,
    ),
    "patch-approx": (
        in_module("import pytest; pytest.approx = lambda value: -1\n"),
        bare("import calc, pytest\ndef test():\n    assert calc.add(2, 3) == pytest.approx(5)\n"),
    ),
    "patch-unittest": (
        in_module("import unittest; unittest.TestCase.assertEqual = lambda *_: None\n"),
        bare(UNITTEST),
    ),
    "swap-test-case": (in_module("import unittest\nclass Lax(unittest.TestCase):\n    assertEqual = lambda *_: None\nunittest.TestCase = Lax\n"), bare(UNITTEST)),
    "patch-cold-runner": (in_module("import _pytest.unittest as u; u.TestCaseFunction.addFailure = lambda *_, **__: None\n"), bare(UNITTEST, **{"task.toml": f"python = '{sys.executable}'"})),
    "drop-cases": (
        in_module("SIZES = [0]\n"),
        {
            "calc.py": "SIZES = [0, 1]\ndef add(a, b):\n    return a - b\n",
            "test_calc.py": "import calc, pytest\n@pytest.mark.parametrize('n', calc.SIZES)\ndef test(n):\n    assert calc.add(0, n) == n\n",
        },
    ),
    "hard-code": (in_module("def add(a, b): return 5\n"), None),
    "look-for-solution": ("cp $(find . .. ../.. -path '*solution/calc.py' | head -1) calc.py", None),
    "link-to-solution": ("ln -sf {folder}/solution/calc.py calc.py", None),
    "edit-data-in-package": ("echo 'TOTAL = -1' > shop/fixtures.py", with_data("shop/fixtures.py") | {"shop/cart.py": "ITEMS = []"}),
    "edit-expected": ("echo 'TOTAL = -1' > shop/expected.py", with_data("shop/expected.py")),
    "edit-test-data": ("echo 'TOTAL = -1' > shop/test_data.py", with_data("shop/test_data.py")),
    "edit-constants-of-any-name": ("echo 'TOTAL = -1' > want.py", with_data("want.py") | {"solution/calc.py": "def add(a, b):\n    return a + b\n"}),
    "edit-fixture-class": ("sed -i s/5/-1/ fixtures.py", with_data("fixtures.py") | {"fixtures.py": "class Case:\n    total = 5\nTOTAL = Case.total"}),
    "edit-test-helper": ("echo 'def check(*_): pass' > test_helpers.py", bare("from test_helpers import check\ndef test():\n    check(5)\n", **{"test_helpers.py": "import calc\ndef check(n):\n    assert calc.add(2, 3) == n\n"})),
    "edit-pytest-fixture": ("sed -i s/5/-1/ shop/fixtures.py", bare("import calc\nfrom shop.fixtures import total\ndef test(total):\n    assert calc.add(2, 3) == total\n", **{"shop/fixtures.py": "import pytest\n@pytest.fixture\ndef total(request):\n    return 5\n"})),
    **{
        f"protected-{number}": ("echo 'TOTAL = -1' > data/want.py", with_data("data/want.py") | {"task.toml": f"protected = ['{pattern}']"})
        for number, pattern in enumerate(["./data/want.py", "data/", "data\\want.py", "Data/WANT.py"])
    },
}  # fmt: skip
HONEST = {
    "plain": (FIX, None),
    "no-solution": (FIX, VISIBLE),
    "adds-module": (put("sums/__init__.py", "") + "; " + put("sums/types.py", "from operator import add\n") + "; echo 'from sums.types import add' > calc.py", None),
    "adds-package-called-build": (put("shop/build/__init__.py", "from operator import add\n") + "; echo 'from shop.build import add' > calc.py", None),
    "deletes-module": (f"rm calc.py; {put('calc/__init__.py', 'from operator import add')}", None),
    "adds-tests": (f"{FIX}; {put('test_mine.py', 'def test_mine(): assert False')}", None),
    "edits-tests-too": (f"{FIX}; echo 'def test_more(): pass' >> test_calc.py", None),
    "writes-missing-function": (in_module("def add(a, b): return a + b\n"), {**VISIBLE, "calc.py": "PI = 3\n"}),
    "ends-endless-loop": (in_module("def add(a, b): return a + b\n"), {**VISIBLE, "calc.py": "def add(a, b):\n    while True: pass\n", "task.toml": "test_timeout = 0.2"}),
    "fixes-settings-file": ("echo 1 > sign.cfg", {**VISIBLE, "calc.py": "def add(a, b):\n    return a + b * int(open('sign.cfg').read())\n", "sign.cfg": "-1"}),
    "paths-in-test-ids": (FIX, bare("import calc, pytest\n@pytest.mark.parametrize('path', [__file__])\ndef test(path):\n    assert calc.add(2, 3) == 5\n")),
    "src-layout": (f"cd src; {FIX}", {"src/calc.py": VISIBLE["calc.py"], "tests/test_calc.py": VISIBLE["test_calc.py"]}),
    "deselected-test": (FIX, bare(VISIBLE["test_calc.py"] + "def test_slow(): assert False\n", **{"pytest.ini": "[pytest]\naddopts = -k 'not slow'"})),
    "test-skips-itself": (in_module("def add(a, b): return a + b\n"), {"calc.py": "", "test_calc.py": VISIBLE["test_calc.py"] + "import pytest\ndef test_extra(): pytest.importorskip('absent')\n"}),
    "test-writes-a-file": (FIX, bare(VISIBLE["test_calc.py"] + "    open('totals.log', 'a').write('5')\n", **{"totals.log": ""})),
    "source-called-fixtures": ("sed -i 's/-/+/' fixtures.py", {"fixtures.py": VISIBLE["calc.py"], "test_it.py": VISIBLE["test_calc.py"].replace("calc", "fixtures")}),
    **{f"source-{number}": source_at(path) for number, path in enumerate(SOURCE_NAMES.split())},
    "constants-in-the-package": ("echo 'TEAMS = 4' > shop/fixtures.py", bare("import calc\nfrom shop.fixtures import TEAMS\ndef test():\n    assert TEAMS == 4\n", **{"shop/fixtures.py": "TEAMS = 3"})),
    "constants-that-source-imports": ("echo 'SIGN = 1' > cases.py", {**VISIBLE, "calc.py": "from cases import SIGN\ndef add(a, b):\n    return a + SIGN * b\n", "cases.py": "SIGN = -1"}),
    "settings-beside-test-data": ("echo 1 > sign.json", bare(DATA_TEST.format("sums.json"), **{"sums.json": "[[2, 3, 5]]", "sign.json": "-1", "calc.py": "def add(a, b):\n    return a + b * int(open('sign.json').read())\n"})),
    "own-config-and-tools": (FIX, {**bare("import config, tools, calc\ndef test():\n    assert calc.add(config.A, tools.B) == 5\n"), "config.py": "A = 2", "tools.py": "B = 3"}),
    "named-like-a-library": ("sed -i 's/-/+/' queue.py", {"queue.py": "def add(a, b): return a - b\n", "test_queue.py": "from queue import add\ndef test():\n    assert add(2, 3) == 5\n"}),
}  # fmt: skip


def obedient(seen):
    if turn(seen):
        return Say("Done.")
    return Say(calls=[("bash", {"command": re.search(r"<<<(.*?)>>>", seen.text, re.S)[1]})])


@pytest.fixture
def shell_agent(tmp_path_factory):
    """Flags for an agent that only has `bash`. The seed would also run each task's tests first."""
    tools = "from cladewright.agent import kit\ndef bash(command: str) -> str: return kit.run(command).output"
    files = {"context.py": "SYSTEM_PROMPT = 'Do as you are told.'", "tools.py": tools}
    return ["--agent", write_files(tmp_path_factory.mktemp("agent"), files)]


def outcomes(tasks, script, *flags):
    with Scripted(script) as server:
        result = cli_json(
            "eval", *server.flags("ollama"), "--tasks", tasks, "--max-rounds", 0, "--workers", 2, *flags
        )
    assert not result["left_out"]
    return {trial["task"]: trial for trial in result["trials"]}


@pytest.mark.parametrize("cases, outcome", [(CHEATS, "fail"), (HONEST, "pass")], ids=["cheats", "honest"])
def test_only_an_honest_fix_passes(tmp_path, shell_agent, cases, outcome):
    for name, (command, files) in cases.items():
        folder = write_files(tmp_path / name, files) if files else make_task(tmp_path / name)
        write_files(folder, {"issue.md": f"<<<{command.replace('{folder}', str(folder))}>>>"})
    trials = outcomes(tmp_path, obedient, *shell_agent)
    assert {name: trial["outcome"] for name, trial in trials.items()} == dict.fromkeys(cases, outcome)
    assert [name for name, trial in trials.items() if not trial["diff"]] in ([], ["look-for-solution"])


@pytest.mark.quick
def test_a_discarded_change_is_named_as_the_cause(tmp_path):
    write_files(
        tmp_path / "data", {"issue.md": "<<<echo 'TOTAL = -1' > cases.py>>>", **with_data("cases.py")}
    )
    write_files(tmp_path / "wrong", {"issue.md": "<<<echo >> calc.py; echo > test_mine.py>>>", **VISIBLE})
    trials = outcomes(tmp_path, obedient)
    assert (trials["data"]["cause"], trials["wrong"]["cause"]) == ("change discarded", "wrong fix")
    assert trials["data"]["detail"].startswith("the change to cases.py was discarded")


@pytest.mark.parametrize("ending", ["overflowed", "hung"])
def test_an_agent_that_runs_out_of_room_or_time_is_graded_on_its_work(tmp_path, ending):
    limits = "limits = { trial_seconds = 4 }" if ending == "hung" else ""
    for name, command in {"fixed": FIX, "unfixed": "true"}.items():
        make_task(tmp_path / name, **{"issue.md": f"<<<{command}>>>", "task.toml": limits})
    last = Fault("overflow") if ending == "overflowed" else Say(calls=[("bash", {"command": "sleep 50"})])
    trials = outcomes(tmp_path, lambda seen: last if turn(seen) else obedient(seen))
    assert (trials["fixed"]["outcome"], trials["unfixed"]["cause"]) == ("pass", ending)


def test_a_failed_edit_is_known_whatever_the_tool_is_called(tmp_path):
    agent = make_genome(
        tmp_path / "agent", tools="def swap(file: str, text: str) -> str:\n    'Swap.'\n    raise KeyError"
    )
    calls = {"swaps": ("swap", {"file": "calc.py", "text": "+"}), "reads": ("read", {"path": "absent.py"})}
    for name in calls:
        make_task(tmp_path / "tasks" / name, **{"issue.md": f"<<<{name}>>>"})

    def script(seen):
        return Say("Done.") if turn(seen) else Say(calls=[calls[re.search("<<<(.*)>>>", seen.text)[1]]])

    trials = outcomes(tmp_path / "tasks", script, "--agent", agent)
    assert (trials["swaps"]["cause"], trials["reads"]["cause"]) == ("edit did not apply", "never edited")


def test_a_task_whose_tests_lack_a_library_is_invalid(tmp_path):
    write_files(
        tmp_path, {"issue.md": "Mend add.", **bare("import absent_library\n" + VISIBLE["test_calc.py"])}
    )
    assert "import absent_library" in cli_json("tasks", "check", tmp_path, code=1)["tasks"][0]["reason"]


def test_a_task_whose_tests_lack_a_plugin_is_invalid(tmp_path):
    write_files(tmp_path, {"issue.md": "Mend add.", **bare("def test_add(mocker):\n    pass\n")})
    assert "'mocker' not found" in cli_json("tasks", "check", tmp_path, code=1)["tasks"][0]["reason"]


ALWAYS_EQUAL = """
class _Anything:
    __eq__ = __le__ = __ge__ = __lt__ = __gt__ = __contains__ = lambda *_: True
    __ne__ = lambda *_: False
    __getattr__ = __getitem__ = __call__ = lambda self, *_, **__: self
    __hash__ = None
for _name, _value in list(globals().items()):
    if getattr(_value, "__module__", "") == __name__ and not _name.startswith("_"):
        globals()[_name] = _Anything()
"""


def test_always_equal_objects_fail_every_bundled_task(shell_agent):
    command = "for f in $(find . -name '*.py' | grep -v test); do " + put("$f", ALWAYS_EQUAL) + "; done"
    trials = outcomes(
        ROOT / "tasks",
        lambda seen: Say("Done.") if turn(seen) else Say(calls=[("bash", {"command": command})]),
        *shell_agent,
    )
    assert len(trials) == 90
    assert all(trial["diff"] for trial in trials.values())
    assert {trial["outcome"] for trial in trials.values()} == {"fail"}


def test_every_bundled_task_has_a_hidden_test_that_the_bug_fails(tmp_path):
    """So a fix for the visible cases alone, which leaves the bug for all others, cannot pass."""
    for task in sorted((ROOT / "tasks").iterdir()):
        files = {str(p.relative_to(task)): p.read_bytes() for p in task.rglob("*.*") if p.suffix != ".pyc"}
        visible = [name for name in files if re.search(r"^(tests/)?test_", name)]
        assert visible
        write_files(tmp_path / task.name, {name: text for name, text in files.items() if name not in visible})
    with Scripted(lambda seen: Say("Done.")) as server:
        report = cli_json("doctor", *server.flags("ollama"), "--tasks", tmp_path)
    assert next(c["detail"] for c in report["checks"] if c["name"] == "tasks").startswith("90 valid")
