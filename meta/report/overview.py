"""What happened in a run, why, and what to do next. The terminal and the report both show this."""

import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from math import ceil, floor, log10
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from ...eval.splits import BOUNDS
from ...utils.formatting import counted, duration, money
from ..policies import REPEATING
from ..policies.base import EDIT_COST
from ..stats.objectives import MOST_FAMILIES, families_needed
from ..stats.paired import FEWEST_FAMILIES, smallest_gain
from ..stats.sequential import LAST_TAIL, SURE_LOOKS, plan_looks
from ..store.effects import every_effect, pairs_of
from ..store.records import RunSummary, Stop
from ..store.runs import Run
from .commands import Commands, resume_command
from .terms import CAUSES

TYPICAL_GAIN = 0.15  # what to plan for, where no gain has been measured
SEALED_SHARE = 1 - BOUNDS["holdout"]
CAP_MARGIN = 1.5  # later trials may cost more than earlier ones
FEWEST_MORE_EDITS = 3
CEILING_TRIALS = 15  # a seed that passes so many holdout trials, and fails none, leaves no room for a gain
UNRECORDED: Stop = {"kind": "killed", "message": "Its process was killed, or its machine was shut down."}


class Step(NamedTuple):
    text: str
    command: str

    def __str__(self) -> str:
        return f"{self.text}\n  {self.command}"


@dataclass
class Overview:
    headline: str
    reasons: list[str]
    steps: list[Step] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.reasons, *map(str, self.steps)])


def stopped(stop: Stop, folder: Path, settings: Mapping[str, Any]) -> Overview:
    """Describe a stop. This reads nothing from the run, whose disk may be the cause."""
    lead = "Once that is put right, go on:" if stop["kind"] == "error" else "To go on:"
    reasons = [stop["message"], "The run is intact. Nothing that had finished is lost."]
    step = Step(lead, resume_command(folder, settings))
    return Overview("This run stopped before its verdict.", reasons, [step])


def overview(run: Run, summary: RunSummary) -> Overview:
    """Describe a run, however it ended, or one that is still going."""
    if summary["state"] == "finished":
        return _Finished(run, summary).overview()
    if summary["state"] == "stopped":
        found = stopped(summary["stop"] or UNRECORDED, run.folder, summary["settings"])
    else:
        found = Overview(
            "This run is still going.", [], [Step("For a newer report:", Commands(run).report())]
        )
    leader = f"Agent {summary['selected']}" if summary["selected"] else "The seed"
    so_far = f"{leader} leads so far, but only the sealed tasks can show a real gain."
    found.reasons.append(so_far if summary["trials"] else "No trial has finished yet.")
    return found


class _Finished:
    """Works out the overview of a finished run. Each ending has a method."""

    def __init__(self, run: Run, summary: RunSummary) -> None:
        self.ledger, self.summary, self.commands = run.ledger, summary, Commands(run)
        self.verdict, self.settings, self.winner = (
            summary["verdict"],
            summary["settings"],
            summary["selected"],
        )
        self.objective = summary["objective"]
        self.families = {task["name"]: task["family"] for task in summary["tasks"]}
        self.sealed = [task["name"] for task in summary["tasks"] if task["split"] == "sealed"]
        self.sealed_families = len({self.families[name] for name in self.sealed})
        self.better = "cheaper" if self.objective == "cost" else "better"

    def overview(self) -> Overview:
        result, ending = self.verdict["result"], self.summary["ending"]
        if result == "improved":
            return self._improved()
        if result == "worse":
            return self._worse()
        is_hopeless = self._has_too_few_families() and "difference" in self.verdict  # whatever the cap
        if self._was_capped() and not is_hopeless:
            return self._capped()
        if self.winner:
            return self._not_shown()
        if ending:
            return self._gave_up(ending)
        # A candidate is no child, and must not hide that the editor made none.
        edits = self.summary["edits"]
        has_rival = any(edit["child"] for edit in edits) if edits else self.summary["agents"][1:]
        return self._kept_seed() if has_rival else self._no_child()

    def _improved(self) -> Overview:
        winner, commands = self.winner, self.commands
        reasons = ["It held up on the sealed tasks, which played no part in making it or in choosing it."]
        steps = [
            Step("Work with it, in your project's folder:", commands.repl(winner)),
            Step("Keep a copy of its two files:", commands.export(winner)),
        ]
        if "has notes on one project" in self.summary["promotion"]:
            steps[:1] = [
                Step("In that project's folder, let it have an agent of its own:", "cladewright init"),
                Step("Then switch to the winner there:", commands.use(winner)),
            ]
        elif "is now the current agent" not in self.summary["promotion"]:
            compare = commands.compare(None, winner, self.objective)
            steps[:1] = [
                Step("Test it against your current agent:", compare),
                Step("If it wins, switch to it:", commands.use(winner)),
            ]
        return Overview(self._headline("is"), reasons, steps)

    def _worse(self) -> Overview:
        tried = counted(self.summary["agents"][self.winner]["holdout"][1], "holdout trial")
        why = f"The search chose it after {tried}, but it lost on the sealed tasks. Do not use it."
        read = Step("Read what was changed, and where it failed:", self.commands.show(agent=self.winner))
        return Overview(f"Agent {self.winner} is worse than the seed.", [why], [read, self._search_on()])

    def _not_shown(self) -> Overview:
        found = Overview(self._headline("was not shown to be"), [])
        passes = self.verdict.get("passes", {}).get("difference", 0)
        if self.verdict.get("note"):
            found.reasons.append("Its gain on the sealed tasks as a whole hides that loss.")
            found.steps = [self._search_on()]
        elif self.verdict.get("low", 0) > 0:
            why = f"Its pass rate changed by {passes:+.1f} points." if passes else "It passed nothing."
            found.reasons.append(f"It spent less, but that counts only if its passes hold up. {why}")
            found.steps = [self._search_on()]
        elif self.verdict.get("difference", 0) > 0:
            self._advise_on_a_lead(found)
        else:
            found.reasons.append(
                f"It led the search, but was no {self.better} on the sealed tasks, so its lead may be luck."
            )
            self._advise_on_no_lead(found)
        name = shlex.quote(self.commands.name(self.winner))
        anyway = f"To try it anyway, give --agent {name}, or make it the current agent:"
        found.steps.append(Step(anyway, self.commands.use(self.winner)))
        return found

    def _advise_on_a_lead(self, found: Overview) -> None:
        # A resumed run may have tested other winners, and the seed with each.
        trials = [trial for trial in self.ledger.trials() if trial.phase == "verdict"]
        uses = {trial.opening for trial in trials if trial.agent == self.winner}
        pairs = pairs_of(self.winner, 0, [trial for trial in trials if trial.opening in uses], self.families)
        families = counted(len(pairs), "family", "families")
        lead = f"It led on the sealed tasks, but with {families} that may be luck."
        if not (needed := families_needed(self.objective, pairs, LAST_TAIL)):
            found.reasons.append(f"{lead} Even {MOST_FAMILIES:,} would not show so small a gain.")
            self._advise_on_no_lead(found)
            return
        found.reasons.append(
            f"{lead} The same results on about {needed - len(pairs)} more, {needed} in all, "
            "would have decided it."
        )
        found.steps = self._add_families(needed - len(pairs), self.winner)

    def _advise_on_no_lead(self, found: Overview) -> None:
        """Suggest a longer search or, if no search could have been confirmed, more tasks."""
        if not self._has_too_few_families():
            found.steps.append(self._search_on())
            return
        wanted = next(n for n in count(1) if smallest_gain(n, SURE_LOOKS, LAST_TAIL) <= TYPICAL_GAIN)
        more = wanted - self.sealed_families
        families = counted(self.sealed_families, "sealed family", "sealed families")
        found.reasons.append(
            f"With only {families}, no gain could have been shown. "
            f"One of {100 * TYPICAL_GAIN:.0f} points takes about {more} more."
        )
        found.steps += self._add_families(more)

    def _add_families(self, sealed: int, candidate: int = 0) -> list[Step]:
        tasks = int(_rounded_up(sealed / SEALED_SHARE))
        place = self.commands.project or "your project's folder"
        make = f"In {place}, make {tasks} more tasks, since about {SEALED_SHARE:.0%} get sealed:"
        start = "Then start a new run" + (f", which agent {candidate} enters:" if candidate else ":")
        return [
            Step(make, self.commands.make_tasks(tasks)),
            Step(start, self.commands.evolve(with_new_tasks=True, candidate=candidate)),
        ]

    def _kept_seed(self) -> Overview:
        agents = self.summary["agents"]
        effects = every_effect(
            [a["parent"] for a in agents], self.ledger.trials(), self.families, self.objective
        )
        untold = sum(effect["result"] == "too little" and not effect["inert"] for effect in effects)
        inert = sum(effect["inert"] for effect in effects)
        why = f"The search tried {counted(len(effects), 'other agent')}, and none was shown to beat the seed."
        why += f" {inert} of them turned out inert." if inert else ""
        why += f" For {untold} of them there were too few trials to tell." if untold else ""
        found = Overview(f"No {self.better} agent was found, so the run kept its seed.", [why])
        holdout = [t for t in self.summary["trials"] if (t["agent"], t["split"]) == (0, "holdout")]
        scores = [trial["score"] for trial in holdout if trial["outcome"] != "unscored"]
        if self.objective == "pass" and len(scores) >= CEILING_TRIALS and min(scores) == 1:
            found.reasons.append(
                f"The seed passed all {len(scores)} of its holdout trials, so a longer search would not help."
            )
            found.steps += self._add_families(self.sealed_families)
            found.steps.append(Step("Or search for a cheaper agent:", self.commands.evolve(objective="cost")))
            return found
        self._advise_on_no_lead(found)
        found.steps += self._read_a_failure()
        return found

    def _no_child(self) -> Overview:
        if not (edits := self.summary["edits"]):
            why = f"The budget of {self.settings['budget']} went on the seed's own trials."
            return Overview("The run ended before its first edit.", [why], [self._search_on()])
        [(rejection, times)] = Counter(edit["rejection"] for edit in edits).most_common(1)
        example = next(edit for edit in reversed(edits) if edit["rejection"] == rejection)
        reason = rejection[:200].rstrip(".")
        why = f"{times} of {counted(len(edits), 'edit')} failed for this reason: {reason}."
        if self.settings["edit_mode"] != "focused" and any(edit["mode"] == "agentic" for edit in edits):
            go_on = self._search_on("Go on with small edits, which are easier.", edit_mode="focused")
        else:
            go_on = self._search_on("Start anew with a stronger --editor-model, or go on.")
        steps = [Step("Read one of them:", self.commands.show(edit=example["id"])), go_on]
        return Overview("Every edit was rejected, so there was no new agent to test.", [why], steps)

    def _gave_up(self, ending: str) -> Overview:
        found = Overview("These tasks cannot tell agents apart, so the run kept its seed.", [ending])
        if fmean(trial["score"] for trial in self.summary["trials"]) > 0.5:
            found.steps.append(Step("Search for a cheaper agent:", self.commands.evolve(objective="cost")))
        found.steps += [*self._read_a_failure(), Step("To go on anyway:", self.commands.resume())]
        return found

    def _capped(self) -> Overview:
        summary, settings = self.summary, self.settings
        out_of_time = summary["seconds"] >= 0.95 * 3600 * settings["max_hours"]
        cap = "max_hours" if "--max-hours" in summary["ending"] or out_of_time else "max_cost"
        limit = f"{settings[cap]:g} h" if cap == "max_hours" else money(settings[cap])
        searching = max(0, settings["budget"] - summary["spent"]) if summary["ending"] else 0
        judged = sum(trial["phase"] == "verdict" for trial in summary["trials"])
        why = f"The search used {summary['spent']} of its budget of {settings['budget']}"
        why += f", and the verdict had {counted(judged, 'trial')}."
        caps, price = self._allowance(searching, settings["budget"], cap)
        found = Overview(f"The run reached its cap of {limit} before it could show a gain.", [why])
        found.steps.append(Step(f"Raise the cap, and go on.{price}", self.commands.resume(**caps)))
        return found

    def _headline(self, verb: str) -> str:
        note = f" {self.verdict['note']}" if self.verdict.get("note") else ""
        return f"Agent {self.winner} {verb} {self.better} than the seed{note}."

    def _was_capped(self) -> bool:
        return "--max-" in self.summary["ending"] or not self.verdict.get("complete", not self.winner)

    def _has_too_few_families(self) -> bool:
        return self.sealed_families < FEWEST_FAMILIES

    def _read_a_failure(self) -> list[Step]:
        # Only train tasks, since a hint drawn from a holdout task would spoil the choice of a winner.
        wanted = (0, "train", "fail")
        failures = [t for t in self.summary["trials"] if (t["agent"], t["split"], t["outcome"]) == wanted]
        if not failures:
            return []
        [(cause, times)] = Counter(trial["cause"] for trial in failures).most_common(1)
        example = next(trial["id"] for trial in failures if trial["cause"] == cause)
        text = (
            f"In {times} of the seed's {counted(len(failures), 'failure')} on train tasks, "
            f"{CAUSES.get(cause, 'it scored low')}. Read one, for an idea to give as --hint:"
        )
        return [Step(text, self.commands.show(trial=example))]

    def _trials_per_edit(self) -> float:
        """Return the budget that one more edit takes, with its child's trials."""
        tasks = len(self.families) - len(self.sealed)
        if self.settings["policy"] in REPEATING:
            return float(EDIT_COST + tasks * self.settings["n_per_eval"])
        return max(EDIT_COST + min(tasks, 10), self.summary["spent"] / (len(self.summary["edits"]) + 1))

    def _larger_budget(self) -> int:
        budget = self.settings["budget"]
        return int(_rounded_up(budget + max(budget, FEWEST_MORE_EDITS * self._trials_per_edit())))

    def _search_on(self, lead: str = "Search for longer.", **flags: object) -> Step:
        budget = self._larger_budget()
        more = budget - self.summary["spent"]
        caps, price = self._allowance(more, budget)
        edits = counted(round(more / self._trials_per_edit()), "more edit")
        text = f"{lead} A budget of {budget} allows about {edits}.{price}"
        return Step(text, self.commands.resume(budget=budget, **caps, **flags))

    def _allowance(self, searching: int, budget: int, reached: str = "") -> tuple[dict[str, float], str]:
        """Return the caps to raise for so much more search and a whole verdict, and the price in words."""
        summary = self.summary
        wanted = searching + 2 * plan_looks(len(self.sealed), self.sealed_families, budget)[-1]
        done = summary["spent"] + sum(trial["phase"] != "search" for trial in summary["trials"])
        used = {"max_cost": summary["dollars"] or 0, "max_hours": summary["seconds"] / 3600}
        ratio = wanted / max(done, 1)
        more = {cap: amount * ratio for cap, amount in used.items()}
        if reached:  # all of it counts, since part of a cap is held back for calls that must fit under it
            used[reached] = self.settings[reached]
        needed = {cap: amount * (1 + CAP_MARGIN * ratio) for cap, amount in used.items()}
        caps = {cap: _rounded_up(amount) for cap, amount in needed.items() if amount > self.settings[cap]}
        dollars = f"{money(more['max_cost'])} and " if more["max_cost"] else ""
        price = f" With the verdict, that may take {dollars}{duration(3600 * more['max_hours'])} more."
        return caps, price if done else ""


def _rounded_up(amount: float) -> float:
    """Round up to two significant figures."""
    places = 1 - floor(log10(amount))
    return round(ceil(amount * 10.0**places) / 10.0**places, places)
