"""Runs with each kind of ending, written straight to a ledger so that they cost next to nothing."""

from cladewright.config import Settings
from cladewright.meta.startup import initial_metadata
from cladewright.meta.stats.kinds import Pair, compare
from cladewright.meta.stats.objectives import Metrics, comparison_data
from cladewright.meta.store.ledger import AgentRow, EditRow, TaskRow, TrialRow
from cladewright.meta.store.runs import Run
from cladewright.meta.verdict import not_shown

OPEN_TASKS = 30
CAPPED = "The search ended early, to stay within --max-cost."
DEAD_KEY = {"kind": "error", "message": "The provider refused the key in OPENAI_API_KEY."}
INTERRUPT = {"kind": "interrupt", "message": "It was interrupted, by Ctrl-C or a signal to end."}
SETTINGS = {"model": "compat/m", "base_url": "http://127.0.0.1:9/v1", "price": "1,5", "budget": 100}


def task_name(split, number):
    """Like those of `tasks mutate`, which differ only at the end."""
    return f"more-itertools-more_itertools-recipes-{split}-{number:08x}"


def write_run(folder, solved=(10, 20), sealed=(), rejected=0, inert=(), settings=(), rivals=(), **metadata):
    """A chain of agents, each of which solves so many open tasks.

    `sealed` has the seed's and the last agent's score on each sealed task. Without it, the seed is kept.
    No edit made the agents in `rivals`.
    """
    first = initial_metadata(Settings(**SETTINGS | dict(settings)), "seed")
    tasks = [(("train", "holdout")[n % 2], n) for n in range(OPEN_TASKS)]
    tasks += [("sealed", n) for n in range(len(sealed) or 10)]
    winner = len(solved) - 1 if sealed else 0
    with Run.create(folder, first | {"folders": [str(folder / "my tasks")]}, listed=False) as run:
        run.ledger.add(*(TaskRow(task_name(*task), task_name(*task), task[0], "") for task in tasks))
        for agent in range(len(solved) + rejected):
            child, parent = (agent, agent - 1) if agent < len(solved) else (None, 0)
            what = (
                "agentic",
                "",
                "" if child else "it changed nothing",
                "Why.",
                f"Rule {agent}.",
                "",
                "",
                "+",
            )
            if agent and agent not in rivals:
                run.ledger.add(EditRow(agent, parent, child, *what, 100, 0.01, 1))
            if child is not None:
                genome = first["seed"] | {"tools.py": f"RULE = {agent}\n"}
                run.ledger.add(AgentRow.of(agent, parent if agent else None, genome))
        played = [(a, task, task[1] < most) for a, most in enumerate(solved) for task in tasks[:OPEN_TASKS]]
        for task, scores in zip(tasks[OPEN_TASKS:], sealed, strict=False):
            played += [(0, task, scores[0]), (winner, task, scores[1])]
        run.ledger.add(*(_trial(number, *each, inert) for number, each in enumerate(played, 1)))
        run.ledger.close_call(run.ledger.open_call(0), 0.01 * len(played))
        ending = {
            "stage": "finished",
            "selected": winner,
            "verdict": _verdict(sealed, winner),
            "seconds": 600,
        }
        run.ledger.set(**ending | metadata)
    return folder


def _trial(number, agent, task, passed, inert):
    phase = ("verdict", 1) if task[0] == "sealed" else ("search", 0)
    grade = ("pass", 1, "", "") if passed else ("fail", 0, ("wrong fix", "looped")[task[1] % 5 == 0], "")
    replayed = (1, 100, 0.01, 1) if agent in inert else ()
    return TrialRow(number, agent, task_name(*task), task[0], *phase, 0, *grade, 1, 100, 0.01, 1, *replayed)


def _verdict(sealed, winner):
    if not sealed:
        return not_shown(0, "The sealed tasks stay closed.")
    pairs = [
        Pair(str(n), ("mined", "stubbed")[n % 2], *(Metrics(score, 1, 1) for score in scores))
        for n, scores in enumerate(sealed)
    ]
    return comparison_data(compare("pass", pairs), "pass", ("the seed", "agent 1")) | {"winner": winner}


WIN, TIE, LOSS = (0, 1), (1, 1), (1, 0)
PROMOTED = "It is now the current agent for compat/m."
CLUSTER = {"sandbox": "none", "scheduler": "tcp://127.0.0.1:9"}
RESUME = "evolve --resume --run-dir {run}"
# What makes each ending, words of its headline and reasons, and how its first command begins.
ENDINGS = {
    "improved": (
        {"sealed": [WIN] * 9 + [LOSS], "promotion": PROMOTED},
        ["Agent 1 is better than the seed."],
        "--agent {run}:1 --model compat/m --base-url http://127.0.0.1:9/v1 --price 1,5",
    ),
    "improved-elsewhere": (
        {"sealed": [WIN] * 10},
        ["is better"],
        "compare best {run}:1 --tasks '{run}/my tasks'",
    ),
    "not-shown": (
        {"sealed": [WIN] * 3 + [TIE] * 6 + [LOSS]},
        ["was not shown to be better", "about 50 more, 60 in all, would have decided it"],
        "tasks mutate . --out",
    ),
    "no-lead": ({"sealed": [TIE] * 10}, ["was no better on the sealed"], f"{RESUME} --budget 200"),
    "few-families": (
        {"sealed": [TIE] * 3},
        ["only 3 sealed families", "takes about"],
        "tasks mutate . --out",
    ),
    "kept": (
        {"solved": (10, 10, 9), "inert": [1]},
        ["kept its seed", "tried 2 other agents", "1 of them turned out inert"],
        f"{RESUME} --budget 200",
    ),
    "no-room": ({"solved": (30, 30)}, ["passed all 15 of its holdout trials"], "tasks mutate . --out"),
    "worse": (
        {"sealed": [LOSS] * 10},
        ["is worse than the seed", "15 holdout trials"],
        "show {run} --agent 1",
    ),
    "rejected": (
        {"solved": [10], "rejected": 3},
        ["Every edit was rejected", "3 of 3 edits failed for this reason: it changed nothing."],
        "show {run} --edit 3",
    ),
    "cap": (
        {"ending": CAPPED, "settings": {"max_cost": 0.7}},
        ["reached its cap of $0.70", "used 65 of its budget of 100"],
        f"{RESUME} --max-cost ",
    ),
    "dead-key": ({"stage": "search", "stop": DEAD_KEY}, ["stopped before", DEAD_KEY["message"]], RESUME),
    "ctrl-c": (
        {"stage": "search", "stop": INTERRUPT, "settings": CLUSTER},
        ["stopped before", "Ctrl-C"],
        f"{RESUME} --sandbox none --scheduler tcp://127.0.0.1:9",
    ),
}
