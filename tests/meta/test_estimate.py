"""Estimates of a run's cost, against what the server bills."""

import re
from dataclasses import replace

import pytest
from scripted import Fault, Scripted
from support import cli, evolving, make_suite


def estimates(said):
    return [(float(dollars), basis) for dollars, basis in re.findall(r"about \$([\d.]+) and .*?, (.*)", said)]


@pytest.mark.parametrize("usage, policy", [((3000, 6000), "clade"), ((12_000, 100), "sica")])
def test_the_estimate_after_ten_trials_is_close_to_the_bill(tmp_path, usage, policy):
    script = evolving()
    flags = ["--tasks", make_suite(tmp_path, (2, 2, 3)), "--budget", 32, "--policy", policy, "--from", "seed"]
    flags += ["--max-rounds", 0, "--workers", 2, "--window", 100_000]
    with Scripted(lambda seen: replace(script(seen), usage=usage)) as server:
        said = cli("evolve", *server.flags("compat"), *flags, "--price", "1,5").stderr
    bill = (server.billed.input + 5 * server.billed.output) / 1e6
    (_, guess), (dollars, basis), *_ = estimates(said)
    assert guess.startswith("guessing")
    assert basis.startswith("going by this run's first 1")
    assert dollars == pytest.approx(bill, rel=0.3)

    # The next plan goes by this run's dollars, but only at the same price.
    with Scripted(lambda seen: Fault("quota")) as server:
        again = [*server.flags("compat"), *flags, "--price"]
        [(dollars, basis)] = estimates(cli("evolve", *again, "1,5", code=1).stderr)
        [(_, guess)] = estimates(cli("evolve", *again, "3,15", code=1).stderr)
    assert basis.startswith("going by run")
    assert dollars == pytest.approx(bill, rel=0.3)
    assert guess.startswith("guessing")
