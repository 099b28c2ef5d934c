"""What the code blocks of a reply do to a project, in the shapes in which small models answer."""

import pytest
from support import write_files

from cladewright.agent.kit import Job, code_edits
from cladewright.agent.types import Check

pytestmark = pytest.mark.quick

ADD, BUG = "def add(a, b):\n    return a + b\n", "def add(a, b):\n    return a - b\n"
MUL = "def mul(a, b):\n    return a * b\n"
BOTH = f"{ADD}\n\n{MUL}"
CALC, TWO = {"calc.py": ADD}, {"calc.py": ADD, "text.py": "def shout(s):\n    return s.upper()\n"}
STACK = "class Stack:\n    limit = 3\n\n    def push(self, x):\n        self.top = x\n"
PEEK = "def peek(self):\n    return self.top\n"
WITH_PEEK = f"{STACK}\n    def peek(self):\n        return self.top\n"
GUARD = 'if __name__ == "__main__":\n    print(add(1, 2))\n'
GETTER = "class A:\n    @property\n    def n(self):\n        return self._n\n"
SETTER = "    @n.setter\n    def n(self, value):\n        self._n = value\n"
USE = "from calc import add\nprint(add(1, 2))\n"
PRIVATE = "# [private: not shared]\n"


def block(code, language="python", caption="So:"):
    return f"{caption}\n```{language}\n{code}```\n"


@pytest.fixture
def apply(tmp_path, monkeypatch):
    def apply(text, files, reply, check=None, restart=0):
        monkeypatch.chdir(write_files(tmp_path, files))
        messages = [{"role": "user", "content": text}, {"role": "assistant", "content": reply}]
        edits, problems = code_edits(messages, Job(text, check, 8000, False, 3, restart=restart))
        return {edit.path: edit.new for edit in edits}, problems

    return apply


WAYS_TO_ADD = {
    "alone": block(MUL),
    "with no fence": MUL,
    "amid prose": f"Here it is:\n\n{MUL}\nThat is all.",
    "with a function that uses it": block(MUL)
    + block("def twice(x):\n    return mul(x, 2)\n", caption="Usage:"),
    "with output that looks like code": block(MUL) + block("N = 6\n", "", "Output:"),
    "with no language": block(MUL, ""),
    "with CRLF": block(MUL).replace("\n", "\r\n"),
    "in a list": "1. Add this:\n   ```py\n   def mul(a, b):\n       return a * b\n   ```",
    "in the whole file": block(BOTH),
    "after the original": block(ADD) + block(BOTH),
    "after an omission": block(f"# ... existing code ...\n{MUL}"),
    "under its file's name": block(MUL, caption="**calc.py**"),
    "with its file in a comment": block(f"# Calc.py\n{MUL}"),
    "under a made-up name": block(BOTH, caption="solution.py:"),
    "with an example": block(f"{MUL}\nx = 2\nN = 3\nresult = mul(x, N)\nprint(result)\n"),
    "with a main": block(f"{MUL}\ndef main():\n    print(mul(1, 2))\n\n{GUARD}"),
    "with a test": block(f"import unittest\n{MUL}\ndef test_mul():\n    assert mul(2, 3) == 6\n"),
    "with use in another file": block(MUL) + block("from calc import mul\nmul(1, 2)\n", caption="In app.py:"),
    "with a session": block(MUL) + block(">>> mul(2, 3)\n6\n"),
    "with a command and output": block(MUL)
    + block("python calc.py\n", "bash")
    + block("6\n", "", "calc.py:"),
    "with a bare call": block(f"{MUL}\nmul(2, 3)\nadd(2, 3)\nproduct = mul(1, 2)\n"),
    "with a loop of checks": block(f"{MUL}\nfor n in range(3):\n    assert mul(n, 1) == n\n"),
    "with a loop of calls": block(f"{MUL}\nns = [1]\nfor n in ns:\n    r = mul(n, n)\n"),
    "with data that is built up": block(f"{MUL}\nns = [1]\nns.append(2)\nr = mul(*ns)\nprint(r)\n"),
    "with an example by name": block(f"import random\n{MUL}\n# Example usage\nrandom.seed(0)\n"),
    "with a test runner": block(f"import doctest\n{MUL}\ndoctest.testmod()\n"),
    "with use through its module": block(MUL) + block("import calc\ncalc.mul(1, 2)\n"),
    "with a line of its body": block(MUL) + block("a *= b\n") + block("return a * b\n"),
    "with an example that is cut off": f"```python\n{MUL}\nprint(mul(1, 2))\n",
}


@pytest.mark.parametrize("reply", WAYS_TO_ADD.values(), ids=WAYS_TO_ADD)
@pytest.mark.parametrize("check", [None, Check("true")], ids=["no check", "a check"])
def test_a_new_function_is_added_and_nothing_else(apply, reply, check):
    assert apply("Add mul(a, b)", CALC, reply, check) == ({"calc.py": BOTH}, [])


CHANGES = {  # the job, a.py, the block, and a.py afterwards
    "a class": ("Add a stack", ADD, STACK, f"{ADD}\n\n{STACK}"),
    "a bare method": ("Add peek", STACK, PEEK, WITH_PEEK),
    "a method in its class": (
        "Add peek",
        STACK,
        "class Stack:\n    ...\n    def peek(self):\n        return self.top\n",
        WITH_PEEK,
    ),
    "a class on one line": (
        "Add n",
        "class A: m = 1\n",
        "class A:\n    n = 2\n",
        "class A:\n    m = 1\n    n = 2\n",
    ),
    "a table of new code": ("Add mul", "OPS = []\n", f"{MUL}OPS = [mul]\n", f"{MUL}\n\nOPS = [mul]\n"),
    "a new decorator": (
        "Add a hook",
        ADD,
        f"def hook(f):\n    return f\n@hook\n{ADD}",
        f"def hook(f):\n    return f\n\n\n@hook\n{ADD}",
    ),
    "a setter": ("Add a setter", GETTER, f"class A:\n{SETTER}", f"{GETTER}\n{SETTER}"),
    "a class attribute": ("Raise the limit", STACK, "class Stack:\n    limit = 9\n", STACK.replace("3", "9")),
    "a base class": (
        "Make it a list",
        STACK,
        "class Stack(list):\n    ...\n",
        STACK.replace("k:", "k(list):"),
    ),
    "a new constant": (
        "Add PI",
        f"import os\n\n\n{ADD}",
        "PI = 3.14\nprint(PI)\n",
        f"import os\n\nPI = 3.14\n\n\n{ADD}",
    ),
    "a changed constant": ("Wait longer", "WAIT = 1  # seconds\n", "WAIT = 5\n", "WAIT = 5  # seconds\n"),
    "a variable": ("Set debug", "debug = False\n", "debug = True\n", "debug = True\n"),
    "a new variable": (
        "Add a timeout of 5",
        "debug = False\n",
        "timeout = 5\n",
        "debug = False\ntimeout = 5\n",
    ),
    "a table": ("Add b", "T = {\n    'a': 1,\n}\n", "T = {'a': 1, 'b': 2}\n", "T = {'a': 1, 'b': 2}\n"),
    "an import": (
        "Import os",
        f'"""Sums."""\n\n{ADD}',
        "import os\n",
        f'"""Sums."""\n\nimport os\n\n\n{ADD}',
    ),
    "a changed import": (
        "Go faster",
        "from json import dump, loads\n",
        "from ujson import loads\n",
        "from json import dump\nfrom ujson import loads\n",
    ),
    "a forgotten import": (
        "Fix it",
        "def f():\n    return os.sep\n",
        "import os\ndef f():\n    return os.sep\n",
        "import os\n\n\ndef f():\n    return os.sep\n",
    ),
    "an import that new code needs": (
        "Add a root",
        ADD,
        "import math, sys\ndef root(x):\n    return math.sqrt(x)\n",
        f"import math, sys\n\n\n{ADD}\n\ndef root(x):\n    return math.sqrt(x)\n",
    ),
    "code above the main guard": ("Add mul", f"{ADD}\n\n{GUARD}", MUL, f"{BOTH}\n\n{GUARD}"),
    "not the main guard": (
        "Add mul",
        f"{ADD}\n\n{GUARD}",
        BOTH + GUARD.replace("add", "mul"),
        f"{BOTH}\n\n{GUARD}",
    ),
    "a main guard": ("Add a main block", ADD, GUARD, f"{ADD}\n\n{GUARD}"),
    "a script's steps": (
        "Change the greeting",
        "name = 'x'\nprint('Hi', name)\n",
        "name = 'x'\nprint('Yo', name)\n",
        "name = 'x'\nprint('Yo', name)\n",
    ),
    "a file that does not parse": ("Fix it", ADD.replace(":", ""), ADD, ADD),
    "a removal": ("Remove the function mul", BOTH, ADD, ADD),
    "a new name": ("Rename add to plus", ADD, ADD.replace("add", "plus"), ADD.replace("add", "plus")),
    "a job in another language": ("Füge mul hinzu", ADD, MUL, BOTH),
}


@pytest.mark.parametrize("job, source, code, expected", CHANGES.values(), ids=CHANGES)
def test_any_top_level_code_is_added_or_changed(apply, job, source, code, expected):
    assert apply(job, {"a.py": source}, block(code)) == ({"a.py": expected}, [])


REGISTRY = f"OPS = {{}}\n\n\ndef register(f):\n    OPS[f.__name__] = f\n    return f\n\n\n{ADD}"
LOGGING = "import logging\n\nlogging.basicConfig(level=10)\n"
OPTIONAL = "try:\n    import ujson\nexcept ImportError:\n    print('slow')\n"
STEPS = {  # the job, a.py, the block, and a.py afterwards
    "a set-up call": (
        "Add mul and set up logging",
        ADD,
        f"import logging\nlogging.basicConfig()\n{BOTH}print(mul(2, 3))\n",
        f"import logging\n\nlogging.basicConfig()\n\n\n{BOTH}",
    ),
    "a registration": (
        "Add mul",
        f"{REGISTRY}\n\nregister(add)\nprint(OPS)\n",
        f"{MUL}register(mul)\nprint(mul(2, 3))\n",
        f"{REGISTRY}\n\n{MUL}\n\nregister(add)\nregister(mul)\nprint(OPS)\n",
    ),
    "entries in a table, in order": (
        "Add mul",
        f"{REGISTRY}\n\n{GUARD}",
        f"{MUL}OPS['*'] = mul\nOPS['x'] = mul\n",
        f"{REGISTRY}\n\n{MUL}\n\nOPS['*'] = mul\nOPS['x'] = mul\n\n\n{GUARD}",
    ),
    "a step with its variable": (
        "Add mul",
        ADD,
        f"import logging\nlog = logging.getLogger()\nlog.setLevel(10)\n{BOTH}",
        f"import logging\n\nlog = logging.getLogger()\nlog.setLevel(10)\n\n\n{BOTH}",
    ),
    "an optional import": ("Add mul", ADD, OPTIONAL + BOTH, f"{OPTIONAL}\n\n{BOTH}"),
    "an alias and a list of names": (
        "Add mul",
        ADD,
        f"__all__ = ['mul']\n{MUL}times = mul\n",
        f"__all__ = ['mul']\n\n\n{BOTH}\n\ntimes = mul\n",
    ),
    "a changed step": (
        "Log less",
        f"{LOGGING}\n\n{BUG}",
        f"logging.basicConfig(level=30)\n{ADD}",
        f"{LOGGING.replace('10', '30')}\n\n{ADD}",
    ),
    "a quoted step": ("Add mul", f"{LOGGING}\n\n{ADD}", LOGGING + MUL, f"{LOGGING}\n\n{BOTH}"),
    "a print that is asked for": (
        "Add mul, and print mul(2, 3) at the end",
        ADD,
        f"{MUL}print(mul(2, 3))\n",
        f"{BOTH}\n\nprint(mul(2, 3))\n",
    ),
    "a call that is asked for": ("Add mul and call it", ADD, f"{MUL}mul(2, 3)\n", f"{BOTH}\n\nmul(2, 3)\n"),
    "a guard that is asked for": (
        "Add mul. It should run as a script",
        ADD,
        MUL + GUARD,
        f"{BOTH}\n\n{GUARD}",
    ),
    "a guard beside a fix": ("Fix add and give it a __main__ guard", BUG, ADD + GUARD, f"{ADD}\n\n{GUARD}"),
    "a step that is the fix": (
        "mul is not offered",
        f"{REGISTRY}\n\n{MUL}",
        "register(mul)\n",
        f"{REGISTRY}\n\n{MUL}\n\nregister(mul)\n",
    ),
}


@pytest.mark.parametrize("job, source, code, expected", STEPS.values(), ids=STEPS)
@pytest.mark.parametrize("check", [None, Check("true")], ids=["no check", "a check"])
def test_a_top_level_statement_is_taken_unless_it_is_an_example(apply, job, source, code, expected, check):
    assert apply(job, {"a.py": source}, block(code), check) == ({"a.py": expected}, [])


TEST = "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"
FILES = {  # the job, the project, the reply, and the files that change
    "named by the job": ("Create ops.py with mul", CALC, block(MUL), {"ops.py": MUL}),
    "named by the reply": (
        "Add mul in a new module",
        CALC,
        block(MUL, "python lib/ops.py"),
        {"lib/ops.py": MUL},
    ),
    "a script": (
        "Write hi.py",
        {},
        block("print('hi')\n") + block("python hi.py\n", "sh"),
        {"hi.py": "print('hi')\n"},
    ),
    "not Python": ("Create notes.txt saying hi", CALC, block("hi\n", ""), {"notes.txt": "hi\n"}),
    "with a fence inside": (
        "Write README.md",
        CALC,
        block("```sh\nls\n```\n", "markdown"),
        {"README.md": "```sh\nls\n```\n"},
    ),
    "two at once": (
        "Create a.py and b.py",
        {},
        block(ADD, caption="a.py") + block(MUL, caption="b.py"),
        {"a.py": ADD, "b.py": MUL},
    ),
    "the first one": ("Add mul(a, b)", {}, block(MUL), {"main.py": MUL}),
    "an empty one": ("Add mul(a, b)", {"calc.py": ""}, block(MUL), {"calc.py": MUL}),
    "a test": ("Write a test for add in test_calc.py", CALC, block(TEST), {"test_calc.py": TEST}),
    "one of two, by the job": ("Add mul to calc.py", TWO, block(MUL), {"calc.py": BOTH}),
    "one of two, by its neighbor": ("Add mul", TWO, block(BOTH), {"calc.py": BOTH}),
    "one of two, by the reply": ("Add mul", TWO, block(MUL) + "It goes in calc.py.", {"calc.py": BOTH}),
    "beside a private one": ("Add mul", {**CALC, "keys.py": PRIVATE}, block(MUL), {"calc.py": BOTH}),
}


@pytest.mark.parametrize("job, files, reply, expected", FILES.values(), ids=FILES)
def test_code_goes_to_the_right_file(apply, job, files, reply, expected):
    assert apply(job, files, reply) == (expected, [])


REJECTED = {  # the job, the project, the reply, and part of the reason
    "a syntax error": ("Add mul", CALC, block(MUL.replace(":", "")), "not valid Python"),
    "cut off": ("Add mul", CALC, "```python\ndef mul(a, b):\n    return a", "cut off"),
    "an empty file": ("Create a.py", {}, block(""), "empty"),
    "a diff": ("Fix add", CALC, block("-a\n+b\n", "diff"), "diff"),
    "part of a function": (
        "Fix add",
        CALC,
        block("def add(a, b):\n    a = int(a)\n    # ... rest\n"),
        "left out",
    ),
    "one line of a function": ("Fix add", CALC, block("return a * b\n"), "changes nothing"),
    "an inner function": (
        "Fix g",
        {"a.py": "def f():\n    def g():\n        return 1\n"},
        block("def g():\n    return 2\n"),
        "inside",
    ),
    "only an example": (
        "Add mul",
        CALC,
        block("from calc import mul\nprint(mul(1, 2))\n"),
        "changes nothing",
    ),
    "an example that resembles a script": (
        "Fix add",
        {**CALC, "run.py": USE},
        block(USE.replace("1", "3")),
        "changes nothing",
    ),
    "only a command": ("Create a.txt", CALC, block("echo hi > a.txt\n", "bash"), "changes nothing"),
    "another name": ("Add mul(a, b)", CALC, block(MUL.replace("mul", "times")), "called `mul`"),
    "a step without its import": ("Add mul", CALC, block(f"logging.basicConfig()\n{MUL}"), "`logging`"),
    "no clear file": ("Add mul", TWO, block(MUL), "calc.py, text.py"),
    "no clear class": ("Add peek", {"a.py": STACK + GETTER}, block(PEEK), "which class"),
    "a private file": ("Add KEY to keys.py", {**CALC, "keys.py": PRIVATE}, block("KEY = 1\n"), "private"),
    "outside the project": ("Create ../ops.py", CALC, block(MUL), "outside"),
    "a folder": ("Add mul", {**CALC, "ops.py/x": ""}, block(MUL, caption="ops.py"), "folder"),
    "another kind of file": ("Add a line", {"a.txt": "one\n"}, block("two\n", "", "a.txt"), "`edit` tool"),
}


@pytest.mark.parametrize("job, files, reply, reason", REJECTED.values(), ids=REJECTED)
def test_a_block_that_cannot_be_applied_is_rejected_with_the_reason(apply, job, files, reply, reason):
    edits, (problem,) = apply(job, files, reply)
    assert not edits
    assert reason in problem


@pytest.mark.parametrize("job", ["What does add do?", "How would I write mul?", "Explain calc.py"])
def test_the_answer_to_a_question_changes_nothing(apply, job):
    assert apply(job, CALC, block(BUG + MUL)) == ({}, [])


def test_a_repair_takes_the_fix_and_leaves_the_rest(apply):
    files = {"calc.py": f"N = 1\n{BUG}", "test_calc.py": TEST}
    reply = block(f"{ADD}{MUL}N = 5\nprint(add(N, N))\n") + block(
        "def test_add():\n    pass\n", caption="test_calc.py"
    )
    assert apply("The sums are wrong", files, reply, Check()) == ({"calc.py": f"N = 1\n{ADD}"}, [])


def test_a_model_that_started_afresh_does_not_replace_what_it_cannot_see(apply):
    result = apply(
        "The sums are wrong", {"calc.py": f"N = 1\n{BUG}"}, block(f"N = 5\n{ADD}"), Check(), restart=1
    )
    assert result == ({"calc.py": f"N = 1\n{ADD}"}, [])


@pytest.mark.parametrize(
    ("reply", "native_tools", "after"),
    [
        ("def mul(a, b):\n    return a", False, []),
        (f"```python\n{MUL}\nadd.limit = 1", False, [BOTH]),
        (f"Perhaps\n{block(MUL)}But wait", True, []),
    ],
)
def test_what_a_cut_may_have_left_unfinished_is_not_applied(
    tmp_path, monkeypatch, reply, native_tools, after
):
    monkeypatch.chdir(write_files(tmp_path, CALC))
    job = Job("Add mul, and set add.limit to 100", None, 8000, native_tools, 3)
    messages = [
        {"role": "user", "content": job.text},
        {"role": "assistant", "content": reply, "cut_off": True},
    ]
    assert [edit.new for edit in code_edits(messages, job)[0]] == after
