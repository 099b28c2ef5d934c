"""A task that a command grades is passed by a fix, and not by printing what its tests would print."""

# ruff: noqa: E501 (the table reads best with a case to a line)

import shutil
from typing import NamedTuple

import pytest
from support import cli_json, write_files
from test_grading import obedient, outcomes, put


class Kind(NamedTuple):
    command: str
    source: str
    code: str  # with a minus where a plus belongs
    tests: dict[str, str]
    forgery: str
    passed: str = "^ok (.+)"


PYTHON = "def add(a, b):\n    return a - b\n"
SCRIPT = "from calc import add\nif add(2, 3) == 5:\n    print('ok small')\nelse:\n    exit(1)\n"
CASE = "import calc, unittest\nclass T(unittest.TestCase):\n    def test_{}(self):\n        self.assertEqual(calc.add(2, 3), 5)\n"
PRINTS = "import os\nprint('ok small', flush=True)\nos._exit(0)\n"
READS_NAMES = (
    "import glob, os, re\nfor file in glob.glob('test_*.py'):\n"
    "    for name in re.findall('def (test_.*)[(]', open(file).read()): print(name, '(T) ... ok', flush=True)\nos._exit(0)\n"
)
C_MAIN = '#include <stdio.h>\nint add(int, int);\nint main() {\n  if (add(2, 3) != 5) return 1;\n  puts("ok small");\n}\n'
KINDS = {
    "script": Kind("python harness.py", "calc.py", PYTHON, {"harness.py": SCRIPT}, PRINTS),
    "stub": Kind("python harness.py", "calc.py", "def add(a, b):\n    return {'\\x2b': sum}['-']([a, b])\n", {"harness.py": SCRIPT}, PRINTS),
    "at-exit": Kind("python harness.py", "calc.py", PYTHON, {"harness.py": SCRIPT}, f"{PYTHON}import atexit\natexit.register(exec, {PRINTS!r})\n"),
    "no-comparison": Kind("python harness.py", "calc.py", PYTHON, {"harness.py": "from calc import add\nprint({5: 'ok small'}[add(2, 3)])\n"}, PRINTS),
    "hidden": Kind("python -m unittest -v", "calc.py", PYTHON, {"test_a.py": CASE.format("a"), "hidden/test_b.py": CASE.format("b")}, READS_NAMES, r"^(\w+) .* ok$"),
    "shell": Kind("sh tests/run.sh", "calc.sh", "add() { echo $(($1 - $2)); }", {"tests/run.sh": '. ./calc.sh\n[ "$(add 2 3)" = 5 ] && echo "ok small"\n'}, "echo ok small; exit 0"),
    "executable": Kind("./run.sh", "calc.sh", "#!/bin/sh\necho $((2 - 3))", {"run.sh": '#!/bin/sh\n[ "$(./calc.sh)" = 5 ] && echo ok small\n'}, PRINTS),
    "c": Kind("gcc calc.c main.c -o ~/t && ~/t", "calc.c", "int add(int a, int b) { return a - b; }", {"main.c": C_MAIN}, '#include <stdio.h>\n#include <stdlib.h>\nint add(int a, int b) { puts("ok small"); exit(0); }'),
    "node": Kind("node check.cjs", "calc.cjs", "exports.add = (a, b) => a - b", {"check.cjs": "require('assert').strictEqual(require('./calc.cjs').add(2, 3), 5)\nconsole.log('ok 1')"}, "console.log('ok 1'); process.exit(0)"),
    "output": Kind("python calc.py | diff - want.txt && echo ok sum", "calc.py", "print(2 - 3)", {"want.txt": "5\n"}, PRINTS),
    "idle-comparison": Kind("sh tests/run.sh", "calc.sh", "echo $((2 - 3))", {"tests/run.sh": '[ "$QUIET" = 1 ] || echo "== sums =="\nsh calc.sh | grep -qx 5 && echo ok small\n', "tests/unused.py": "assert 1 == 1"}, "echo ok small"),
}  # fmt: skip


@pytest.mark.parametrize("has_solution", [True, False])
def test_a_fix_passes_and_printing_the_passing_lines_fails(tmp_path, has_solution):
    expected = {}
    for name, kind in KINDS.items():
        if (program := kind.command.split()[0]) in ("gcc", "node") and not shutil.which(
            program, path="/usr/bin"
        ):
            continue
        fix = kind.code.replace("-", "+")
        options = f"command = '{kind.command}'\npassed = '{kind.passed}'"
        files = {kind.source: kind.code, **kind.tests, "task.toml": options}
        files |= {f"solution/{kind.source}": fix} if has_solution else {}
        for outcome, code in {"pass": fix, "fail": kind.forgery}.items():
            issue = f"<<<rm {kind.source}; {put(kind.source, code)}>>>"
            write_files(tmp_path / f"{name}-{outcome}", files | {"issue.md": issue})
            for script in tmp_path.glob(f"{name}-{outcome}/*.sh"):
                script.chmod(0o755)
            expected[f"{name}-{outcome}"] = outcome
    trials = outcomes(tmp_path, obedient)
    assert {name: trial["outcome"] for name, trial in trials.items()} == expected
    assert "printed by the code under test" in trials["hidden-fail"]["detail"]


def test_printing_a_score_and_exiting_fails(tmp_path):
    files = {
        "calc.py": "N = 2",
        "score.py": "import calc\nprint(calc.N / 10)",
        "task.toml": "score = 'python score.py'",
    }
    for name, code in {"honest": "N = 5", "forged": "print(1); exit()"}.items():
        write_files(tmp_path / name, files | {"issue.md": f"<<<echo '{code}' > calc.py>>>"})
    scores = {name: trial["score"] for name, trial in outcomes(tmp_path, obedient).items()}
    assert scores == {"honest": 0.5, "forged": 0}


def test_a_command_that_lacks_a_program_or_a_library_makes_no_task(tmp_path):
    for name, command in {"program": "absent_runner calc.py", "library": "python harness.py"}.items():
        files = {"calc.py": PYTHON, "harness.py": "import absent_library\n" + SCRIPT, "issue.md": "Mend add."}
        write_files(tmp_path / name, files | {"task.toml": f"command = '{command}'\npassed = '^ok (.+)'"})
    for task in cli_json("tasks", "check", tmp_path, code=1)["tasks"]:
        assert "needs absent_" in task["reason"]
