"""Writing an agent out as a folder, a patch or a git branch. Nothing that exists is ever replaced."""

from pathlib import Path

from ...agent.host.agent_info import Agent
from ...errors import UserError
from ...utils.diffs import exact_patch
from ...utils.git import commit, commit_text, git, require_git
from .agents import GENOME_FILES, SHIPPED, read_genome

MARKS_OF_A_CLONE = (*GENOME_FILES, "agent/genome.py")


def as_folder(agent: Agent, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is in use. Give --out a new or an empty folder.")
    for name, text in agent.genome.items():
        write_new(folder / name, text)


def as_patch(agent: Agent) -> str:
    """Return the patch that turns the shipped files into this agent's, byte for byte."""
    shipped = {name: text.encode() for name, text in read_genome(SHIPPED).items()}
    patch = exact_patch(shipped, {name: agent.genome[name].encode() for name in shipped})
    if not patch:
        raise UserError(
            f"{agent.name} is the shipped agent, so its patch would be empty. Name another, as RUN:N."
        )
    return patch


def as_branch(agent: Agent, clone: Path, branch: str) -> str:
    """Commit the agent on a new branch from HEAD, and return the hash. The working tree is not touched."""
    require_git()
    head = _head_of(clone)
    is_reserved = branch.startswith("-") or branch in ("HEAD", "@")
    if is_reserved or not _succeeds(clone, "check-ref-format", f"refs/heads/{branch}"):
        raise UserError(f"git does not allow the branch name {branch!r}. Try one such as evolved-agent.")
    for taken in git(clone, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n"):
        # Branches are files, and some file systems ignore case.
        shorter, longer = sorted((f"{taken}/".lower(), f"{branch}/".lower()), key=len)
        if longer.startswith(shorter):
            raise UserError(f"{clone} already has a branch {taken}. Give --branch another name.")
    message = f"Use agent {agent.name}\n"
    if agent.verdict:
        message += f"\nVerdict: {agent.verdict}\n"
    files = {name: text.encode() for name, text in agent.genome.items()}
    commit(clone, commit_text(branch, message, files, head))
    return git(clone, "rev-parse", f"refs/heads/{branch}")


def write_new(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(text.encode())
    except FileExistsError:
        raise UserError(f"{path} already exists. Give another name, or move it away.") from None


def _head_of(clone: Path) -> str:
    if not (clone.is_dir() and _succeeds(clone, "rev-parse", *(f"HEAD:{name}" for name in MARKS_OF_A_CLONE))):
        raise UserError(
            f"{clone} is not a git clone of Cladewright that you own. Name one with --repo, "
            "or export a folder with --out."
        )
    return git(clone, "rev-parse", "HEAD")


def _succeeds(clone: Path, *arguments: str) -> bool:
    try:
        git(clone, *arguments)
    except UserError:
        return False
    return True
