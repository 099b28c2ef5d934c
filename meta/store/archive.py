"""The run's lineage as a bare git repository: a branch per agent, and `best`. The ledger rebuilds it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ...agent.bootstrap import PACKAGE
from ...utils.git import commit, commit_text, git
from .ledger import AgentRow, EditRow


@cache
def protected_files() -> dict[str, bytes]:
    """Return the code that an editor may read but not change: what runs an agent, and what grades it."""
    patterns = ("config.py", "agent/*.py", "agent/editing/*.py", "eval/*.py")
    paths = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    return {str(path.relative_to(PACKAGE)): path.read_bytes() for path in paths}


class Archive:
    """Keeps a git branch for each agent."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        for stale in [*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")]:  # left by a kill
            stale.unlink(missing_ok=True)
        git(folder, "init", "--bare", "--quiet", "--template=", "--initial-branch=best")
        self._branches = set(
            git(folder, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()
        )

    def catch_up(self, agents: Sequence[AgentRow], edits: Sequence[EditRow]) -> None:
        """Give a branch to each agent that lacks one."""
        origins = {edit.child: edit for edit in edits}
        missing = [agent for agent in agents if agent.branch not in self._branches]
        stream = b""
        for agent in missing:
            files = {name: text.encode() for name, text in agent.genome.items()}
            if agent.parent is None:
                stream += commit_text(agent.branch, "Agent 0: the seed\n", protected_files() | files)
            else:
                edit = origins.get(agent.id)
                message = _message(edit) if edit else f"Agent {agent.id}: a candidate\n"
                stored = "^0" if agents[agent.parent].branch in self._branches else ""
                parent = f"refs/heads/{agents[agent.parent].branch}{stored}"
                stream += commit_text(agent.branch, message, files, parent)
        if stream:
            commit(self.folder, stream)
            self._branches |= {agent.branch for agent in missing}
        if "best" not in self._branches:
            self.mark_best(agents[0])

    def mark_best(self, agent: AgentRow) -> None:
        git(self.folder, "update-ref", "refs/heads/best", f"refs/heads/{agent.branch}")
        self._branches.add("best")


def _message(edit: EditRow) -> str:
    subject = " ".join(edit.change.split())
    parts = {"Diagnosis": edit.diagnosis, "Change": edit.change, "Expectation": edit.expectation}
    parts |= {"Mode": edit.mode, "Restored": ", ".join(edit.restored.splitlines())}
    body = "".join(f"\n{label}: {text}\n" for label, text in parts.items() if text)
    message = f"Agent {edit.child}: {subject[:57] + '...' if len(subject) > 60 else subject}\n{body}"
    return "".join(char for char in message if char.isprintable() or char == "\n")
