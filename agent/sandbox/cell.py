"""What one box may see and use."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Cell:
    backend: str
    workspace: str
    tmp: str
    readable: list[str]  # real paths
    hidden: list[str]  # real paths below readable ones; the deepest rule wins
    links: dict[str, str]  # other names for readable paths
    env: dict[str, str]
    network: bool
    memory_mb: int
    processes: int
    file_mb: int
    disk_mb: int | None  # None where the workspace is the user's own folder
    read_only: list[str] = field(default_factory=list)  # in the workspace; Landlock cannot do this
    # For `file_monitor`, which runs if there is a journal.
    journal: str = ""
    private: list[str] | None = None  # None if the box may read every file
    uncopied: list[str] = field(default_factory=list)

    @property
    def writable(self) -> list[str]:
        return [self.workspace, self.tmp]
