"""The callbacks through which a user interface follows an agent at work."""

from typing import Literal

from ..types import ToolCall

Question = Literal["command", "private file", "irreversible change"]
Consent = Literal["yes", "always", "no"]


class AgentCallbacks:
    """Receives what an agent does as it happens. By default it ignores all, and has no user to ask."""

    can_ask = False

    def on_status(self, doing: str) -> None:
        """A new stage has begun, such as a model call or grading."""

    def on_retry(self, reason: str, seconds: float) -> None:
        """A model call failed, and will be made again after a wait."""

    def on_text(self, piece: str) -> None:
        """More of the model's reply has arrived."""

    def on_tool_start(self, call: ToolCall) -> None: ...

    def on_tool_end(self, call: ToolCall, result: str) -> None: ...

    def on_progress(self, label: str, done: int, total: int) -> None:
        """Show that the model is being downloaded or loaded. This is called from another thread."""

    def on_notice(self, text: str) -> None:
        """Show something that the user should know at once."""

    def ask(self, question: Question, text: str) -> Consent:
        """Ask the user for consent to what the text describes. Called only if `can_ask` is true."""
        return "no"
