"""The images of a Harbor task: the agent's, and one in which its tests run without the network."""

import json
import shlex
import time
from dataclasses import dataclass
from pathlib import Path

from ....agent.sandbox.container import engine
from ....utils.files import write_tree
from ...task import FileTree
from ..builder import CandidateRejected, Contents, TaskBuilder

# The script runs once, away from the project, to install what it needs. `--version` runs no test.
# The time keeps a failed download out of the engine's cache.
_INSTALL = """COPY tests /tests
RUN : {time}; mkdir -p /.install /logs/verifier; cd /.install; \\
    {exports}PYTEST_ADDOPTS=--version bash /tests/test.sh; cd /; rm -rf /.install /logs/verifier
"""
_COLLECT = """FROM {image} AS agent
USER 0:0
RUN set -e; mkdir /.out; for path in {paths}; do \\
    [ -e "$path" ] || continue; mkdir -p "/.out${{path%/*}}"; cp -a "$path" "/.out${{path%/*}}/"; done
"""


@dataclass(frozen=True)
class Images:
    """Builds one task's images. Each method that builds one returns its name."""

    builder: TaskBuilder
    task: str
    seconds: float  # for each build

    def build(self, context: Path) -> str:
        image = f"localhost/cladewright/{self.task}:{FileTree(context).digest[:12]}"
        try:
            engine.of(self.builder.sandboxes).build(context, image, self.seconds)
        except engine.Unavailable as reason:
            raise CandidateRejected("its image cannot be built", str(reason)) from None
        return image

    def workdir(self, image: str) -> str:
        """Return an image's working folder, and tell the user if its USER will not be used."""
        try:
            program = engine.of(self.builder.sandboxes)
            described = program.ask(
                "image", "inspect", "--format", "{{json .Config}}", program.identify(image)
            )
        except engine.Unavailable as reason:
            raise CandidateRejected("its image cannot be used", str(reason)) from None
        config = json.loads(described) or {}
        if not is_root(user := config.get("User", "")):
            self.builder.notes.append(f"{self.task} runs as root, though its image names the user {user}.")
        return str(config.get("WorkingDir") or "/")

    def with_link(self, image: str, link: str, folder: str) -> str:
        """Add an empty folder, and a link to it."""
        link, folder = shlex.quote(link), shlex.quote(folder)
        command = f"mkdir -p {folder} {link} && rm -r {link} && ln -s {folder} {link}"
        return self._extend(f"FROM {image}\nUSER 0:0\nRUN {command}\n", {})

    def with_downloads(self, image: str, tests: Contents, exports: str) -> str:
        """Add whatever the tests' script installs."""
        steps = _INSTALL.format(time=time.time_ns(), exports=exports)
        files = {f"tests/{name}": source for name, source in tests.items()}
        return self._extend(f"FROM {image}\nUSER 0:0\n{steps}", files)

    def with_paths(self, image: str, source: str, paths: list[str]) -> str:
        """Add those of the paths that the image `source` has."""
        stage = _COLLECT.format(image=source, paths=shlex.join(paths))
        return self._extend(f"{stage}FROM {image}\nCOPY --from=agent /.out/ /\n", {})

    def _extend(self, dockerfile: str, files: Contents) -> str:
        with self.builder.sandboxes.folder() as context:
            write_tree(context, {**files, "Dockerfile": dockerfile.encode()})
            return self.build(context)


def is_root(user: str | int) -> bool:
    return str(user).partition(":")[0] in ("", "0", "root")
