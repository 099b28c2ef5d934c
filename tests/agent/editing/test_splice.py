"""Code in a reply, as the kit's `splice` puts it into a source."""

import ast
import random

import pytest
from support import ROOT

from cladewright.agent.editing.splice import proposes_code
from cladewright.agent.kit import splice

pytestmark = pytest.mark.quick

OLD, NEW = "def f(x):\n    return 1\n", "def f(x):\n    return 2\n"
TWO_CLASSES = "class A:\n    def n(self):\n        return 10\nclass B:\n    def n(self):\n        return {}\n"
PROPERTY = (
    "class A:\n    @property\n    def n(self):\n        return {}\n"
    "    @n.setter\n    def n(self, value):\n        self._n = value\n"
)
TEXT = 'class A:\n    def n(self):\n        return """a\n  b""" * {}\n'


def fenced(*blocks):
    return "".join(f"So:\n```python\n{block}```\n" for block in blocks)


CASES = {  # the source, the reply, and the source afterwards
    "a fence with a space and CRLF": (OLD, f"```python \n{NEW}```".replace("\n", "\r\n"), NEW),
    "a reply that is cut off": (OLD, f"```\n{NEW}", NEW),
    "backticks in the code": (
        OLD,
        fenced("def f(x):\n    return '```' + x\n"),
        "def f(x):\n    return '```' + x\n",
    ),
    "the original, quoted afterwards": (OLD, fenced(NEW, OLD), NEW),
    "a stub": (OLD, fenced("def f(x): ...  # as before\n"), OLD),
    "an example": (OLD, fenced(NEW, "from your_module import f\nx = 3\nprint(f(x))\n"), NEW),
    "a method of the named class": (
        TWO_CLASSES.format(1),
        fenced("class B:\n    def n(self):\n        return 2\n"),
        TWO_CLASSES.format(2),
    ),
    "a getter": (PROPERTY.format(1), fenced("def n(self):\n    return 2\n"), PROPERTY.format(2)),
    "a string over lines": (TEXT.format(1), fenced(TEXT.format(2).partition("\n")[2]), TEXT.format(2)),
    "a docstring that was left out": (
        'def f(x):\n    """One,\n    two."""\n    return 1\n',
        fenced("def f(x):\n    # Why.\n    return 2\n"),
        'def f(x):\n    """One,\n    two."""\n    # Why.\n    return 2\n',
    ),
    "an import, a constant, a helper and a decorator": (
        f'"""Text\nfrom here."""\nfrom __future__ import annotations\nimport os\n{OLD}',
        fenced(
            "import re, os\nimport functools\nN = 7\ndef g():\n    return N\n"
            "@functools.cache\ndef f(x):\n    return g()\n"
        ),
        '"""Text\nfrom here."""\nfrom __future__ import annotations\nimport functools\nimport os\n'
        "N = 7\n\n\ndef g():\n    return N\n\n\n@functools.cache\ndef f(x):\n    return g()\n",
    ),
    "helpers for a method": (
        "class A:\n    def n(self):\n        return 1\n",
        fenced(
            "def g():\n    return 1\nclass A:\n    def n(self):\n        return self.m()\n"
            "    def m(self):\n        return g()\n"
        ),
        "def g():\n    return 1\n\n\nclass A:\n    def n(self):\n        return self.m()\n\n"
        "    def m(self):\n        return g()\n",
    ),
    "bytes that are not UTF-8": (f"# caf\udce9\n{OLD}", fenced(NEW), f"# caf\udce9\n{NEW}"),
}


@pytest.mark.parametrize("source, reply, expected", CASES.values(), ids=CASES)
def test_a_function_takes_the_place_of_its_namesake(source, reply, expected):
    assert splice(reply, {"a.py": source}).get("a.py", source) == expected


def test_only_the_closest_namesake_is_replaced():
    sources = {"a.py": "class A:\n    def f(self, x):\n        return 1\n", "b.py": OLD}
    assert splice(NEW, sources) == {"b.py": NEW}


def test_a_changed_function_of_a_real_file_changes_that_function_and_nothing_else():
    rng = random.Random(0)
    for path in rng.sample(sorted(ROOT.glob("meta/**/*.py")), 12):
        module = ast.parse(source := path.read_text())
        tops = [top for top in module.body if isinstance(top, ast.FunctionDef | ast.ClassDef)]
        members = [(top, node) for top in tops for node in [top, *top.body * isinstance(top, ast.ClassDef)]]
        if functions := [(top, node) for top, node in members if isinstance(node, ast.FunctionDef)]:
            top, function = rng.choice(functions)
            function.body.append(ast.parse("changed = 1").body[0])
            reply = ast.ClassDef(top.name, [], [], [function], []) if top is not function else function
            spliced = splice(ast.unparse(reply), {"a.py": source})["a.py"]
            assert ast.dump(ast.parse(spliced)) == ast.dump(module)


PROPOSALS = {
    "a new function": (fenced("def g():\n    return 1\n"), True),
    "a changed function, with no fence": (NEW, True),
    "a new class": (fenced("class Oops(Exception):\n    pass\n"), True),
    "a changed constant": (fenced("N = 1\n", "N = 2\n"), True),
    "a quotation without its docstring": (fenced(f"N = 1\n{OLD}"), False),
    "a function before and after it was changed": (fenced(NEW, OLD), False),
    "an example and a test": (fenced("y = f(1)\nprint(y)\ndef test_f():\n    assert f(1)\n"), False),
    "a command": ("```sh\nN=3\n```", False),
    "prose": ("It returns 1.", False),
}


@pytest.mark.parametrize("reply, expected", PROPOSALS.values(), ids=PROPOSALS)
def test_a_reply_proposes_code_if_it_defines_what_the_sources_lack(reply, expected):
    assert proposes_code(reply, {"a.py": 'N = 1\ndef f(x):\n    """One."""\n    return 1\n'}) is expected
