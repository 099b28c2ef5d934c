"""Let a sub-agent search the project, so that only its answer enters the conversation."""

from cladewright.agent import kit

# The most model calls that the sub-agent may make.
EXPLORE_STEPS = 6
# The sub-agent's system prompt.
EXPLORE_PROMPT = (
    "Answer the question about this project briefly, with files and line numbers. Change nothing."
)


def explore(question: str) -> str:
    """Have a helper search the project and answer a question, such as where something is done."""
    # As in SICA, the long output of the search is paid for only while the search lasts.
    return kit.subagent(question, ["bash", "read"], EXPLORE_PROMPT, EXPLORE_STEPS)
