"""Cheaper trials, for tests that are about the search and not about tasks or sandboxes."""

import pytest

from cladewright.agent.sandbox.manager import SandboxManager
from cladewright.errors import UserError


@pytest.fixture(scope="session")
def cheapest_sandbox():
    """Landlock where it works, since it starts in a third of the time that bubblewrap takes."""
    try:
        with SandboxManager("landlock"):
            return "landlock"
    except UserError:
        return "auto"


@pytest.fixture(scope="session")
def validated_tasks(tmp_path_factory):
    """One cache of task validations for all tests. Its entries are named after each task's content."""
    return tmp_path_factory.mktemp("keys")


@pytest.fixture(autouse=True)
def cheap_trials(request, home, monkeypatch):
    if not request.node.get_closest_marker("default_setup"):
        monkeypatch.setenv("CLADEWRIGHT_SANDBOX", request.getfixturevalue("cheapest_sandbox"))
        (home / "keys").symlink_to(request.getfixturevalue("validated_tasks"))
