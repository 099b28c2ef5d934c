"""A genome may import the kit and nothing else of Cladewright, however that is spelt."""

import pytest
from support import ROOT

from cladewright.meta.editor.imports import outside_the_kit

pytestmark = pytest.mark.quick

REJECTED = [
    "import cladewright",
    "import os, cladewright.agent.rpc as line",
    "from cladewright import config",
    "from cladewright.agent import kit, rpc",
    "from cladewright.agent import *",
    "from cladewright.agent.rpc import complete",
    "from cladewright.agent.kitchen import run",
    "from cladewright.agent.kit import rpc",
    "def late():\n    from cladewright.agent import shell",
    "from cladewright.agent import kit as k\nk.rpc.current().job",
    "import cladewright.agent.kit\ncladewright.agent.rpc",
    "import cladewright.agent.kit as kit\nkit.checks.run",
    "__import__('cladewright.agent.rpc')",
    "import importlib\nimportlib.import_module('.rpc', 'cladewright.agent')",
    "from importlib import import_module as load\nNAME = 'clade' + 'wright.config'\nload(NAME)",
    "import sys\ndef late(name):\n    return sys.modules[f'cladewright.agent.{name}']",
    "exec('from cladewright.agent import rpc')",
]
ACCEPTED = [
    "from cladewright.agent.kit import *",
    "from cladewright.agent.kit import Job as Work\nWork.__name__",
    "from cladewright.agent import kit\nkit.run('ls').output",
    "import cladewright.agent.kit\ncladewright.agent.kit.ask('Why?')",
    "import importlib\nimportlib.import_module('cladewright.agent.kit')",
    "from . import tools\nimport cladewright_extras",
    "# import cladewright.agent.rpc\nPROMPT = 'Do not import cladewright.agent.rpc.'",
    "def calculate(text):\n    'A tool for cladewright.'\n    return eval(text)",
]


@pytest.mark.parametrize("source", REJECTED + ACCEPTED)
def test_only_the_kit_may_be_imported(source):
    assert bool(outside_the_kit({"tools.py": source})) == (source in REJECTED)


@pytest.mark.parametrize(
    "pattern", ["{}.py", "tests/stored/seed/{}.py.txt", "examples/plain-loop/{}.py", "examples/drafts/{}.py"]
)
def test_shipped_and_released_agents_pass(pattern):
    genome = {name: (ROOT / pattern.format(name)).read_text() for name in ("context", "tools")}
    assert outside_the_kit(genome) == set()
