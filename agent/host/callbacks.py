"""The callbacks through which a user interface follows an agent at work."""

from ..types import ToolCall


class AgentCallbacks:
    """Hears what an agent is doing as it happens."""

    def status(self, doing: str) -> None: ...

    def waiting(self, reason: str, seconds: float) -> None: ...

    def text(self, piece: str) -> None: ...

    def on_tool_start(self, call: ToolCall) -> None: ...

    def on_tool_end(self, call: ToolCall, result: str) -> None: ...
