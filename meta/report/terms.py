"""The meanings of the terms that a run's results use."""

import re

TERMS = {
    "seed": "agent 0, which the run started from",
    "winner": "the agent that the search chose",
    "leader": "the agent that the search would choose now",
    "verdict": "the final test, of the search's choice against the seed",
    "current agent": "the one that the REPL uses, and that a new run starts from",
    "trial": "one agent's attempt at one task",
    "paired": "both agents ran the same task",
    "edit": "an attempt by a model, the editor, to make a new agent from a parent",
    "train": "tasks whose transcripts the editor reads",
    "holdout": "tasks that choose the winner, and that the editor never sees",
    "sealed": "tasks kept for the verdict alone",
    "family": "a group of related tasks, which counts as one piece of evidence",
    "points": "percentage points: from 40% to 50% is 10 points",
    "interval": "the range of true differences that the trials are consistent with",
    "budget": "the size of the search, in trials, with an edit counted as five",
    "cap": "a hard limit on dollars or hours",
    "baseline": "the seed's first trials, before any edit",
    "objective": "what the run aims at: more passes (pass), the same for less (cost), or a mix (utility)",
    "replay": "reusing the model's reply when another agent makes the same request, at no cost",
    "candidate": "an agent that entered the run ready-made",
    "inert": "it did just what its parent did, so the search set it aside",
    "planted": "bugs that were put into working code to make tasks",
    "unscored": "a trial that does not count, since the fault was not the agent's",
}
CAUSES = {
    "wrong fix": "it changed the code, but the tests still fail",
    "failed hidden tests": "it passed the tests that it could see, but not the grader's",
    "never edited": "it stopped without changing the code",
    "edit did not apply": "its changes did not match the file",
    "change discarded": "it changed tests or other protected files, which does not count",
    "looped": "it kept repeating a step",
    "out of budget": "it used up the steps or tokens of one trial",
    "reply cut off": "the model's reply reached its length limit",
    "reply unusable": "the model's reply could not be read",
    "overflowed": "the conversation outgrew the model's context window",
    "hung": "the agent ran out of time",
    "crashed": "the agent's own code raised an error",
    "broke a limit": "it went beyond what the sandbox allows",
    "outage": "the model's server did not answer",
}


class Glossary:
    """Explains each term once, at its first use."""

    def __init__(self) -> None:
        self._unexplained = dict(TERMS)

    def new_in(self, text: str) -> dict[str, str]:
        """Return the terms that appear here for the first time, with their meanings."""
        text = text.lower().replace("families", "family")
        found = [term for term in self._unexplained if re.search(rf"\b{term}", text)]
        return {term: self._unexplained.pop(term) for term in found}
