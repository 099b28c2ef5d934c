"""A run's verdict beside the interval that independent trials would have given.

python benchmarks/independent_verdict.py RUN

Replay makes the two trials of a pair covary, which takes twice that covariance from the variance of their
difference. This estimates the covariance and puts it back. It is for the pass rate, whatever the objective.
"""

import sys
from collections import defaultdict
from math import sqrt
from statistics import covariance, fmean, variance

from cladewright.meta.stats.paired import paired
from cladewright.meta.store.ledger import TrialRow
from cladewright.meta.store.runs import find_run


def covariance_of(
    pairs: dict[str, list[tuple[TrialRow, TrialRow]]], trials: list[TrialRow]
) -> tuple[float, str]:
    """Return the covariance of a pair's scores on one task, and how it was found."""
    repeated = [rows for rows in pairs.values() if len(rows) > 1]
    if repeated:
        each = [covariance([a.score for a, _ in rows], [b.score for _, b in rows]) for rows in repeated]
        return fmean(each), f"measured on the repeats of {len(repeated)} sealed tasks"
    scores = defaultdict(list)
    for trial in trials:
        if trial.guides_search:
            scores[trial.agent, trial.task].append(trial.score)
    if not (noise := [variance(each) for each in scores.values() if len(each) > 1]):
        sys.exit("No agent repeated a task, so the noise is unknown. Run `compare --repeats 2` in its place.")
    copied = fmean(any(0 < t.steps == t.replayed_steps for t in rows[0]) for rows in pairs.values())
    source = (
        f"{copied:.0%} of pairs replayed whole, times the variance of {len(noise)} repeated search trials"
    )
    return copied * fmean(noise), f"{source}; partly replayed pairs count as independent"


def main() -> None:
    with find_run(sys.argv[1]) as run:
        metadata, trials = run.ledger.metadata(), run.ledger.trials()
        families = {task.name: task.family for task in run.ledger.tasks()}
    verdict = metadata.get("verdict")
    if not verdict or "passes" not in verdict:
        sys.exit("This run has no sealed trials.")
    [opening] = [use["number"] for use in metadata["openings"] if use["winner"] == verdict["winner"]]
    sealed = [t for t in trials if (t.phase, t.opening) == ("verdict", opening) and t.outcome != "unscored"]
    seed = {(t.task, t.repeat): t for t in sealed if not t.agent}
    pairs, differences = defaultdict(list), defaultdict(list)
    for trial in sealed:
        if trial.agent and (other := seed.get((trial.task, trial.repeat))):
            pairs[trial.task].append((other, trial))
            differences[families[trial.task]].append(trial.score - other.score)
    shared, source = covariance_of(pairs, trials)
    added = 2 * shared * fmean(1 / len(each) for each in differences.values()) / len(differences)
    widening = sqrt(max(0, 1 + added / paired(differences).error ** 2))
    low, high = verdict["passes"]["low"], verdict["passes"]["high"]
    centre, margin = (high + low) / 2, (high - low) / 2 * widening
    replayed = sum(t.replayed_steps for t in sealed) / max(1, sum(t.steps for t in sealed))
    print(f"Replayed     {replayed:.0%} of the verdict's calls")
    print(f"Difference   {verdict['passes']['difference']:+.1f} points")
    print(f"With replay  {low:+.1f} to {high:+.1f}")
    print(f"Independent  {centre - margin:+.1f} to {centre + margin:+.1f}, estimated")
    print(f"Covariance   {shared:.3f}, {source}")


if __name__ == "__main__":
    main()
