"""The callbacks through which a user interface follows an agent at work."""

from ..types import ToolCall


class AgentCallbacks:
    """Is told what an agent does, as it happens. Each method does nothing until it is overridden."""

    def on_status(self, doing: str) -> None:
        """A new stage has begun, such as a model call or grading."""

    def on_retry(self, reason: str, seconds: float) -> None:
        """A model call failed, and will be made again after a wait."""

    def on_text(self, piece: str) -> None:
        """More of the model's reply has arrived."""

    def on_tool_start(self, call: ToolCall) -> None: ...

    def on_tool_end(self, call: ToolCall, result: str) -> None: ...
