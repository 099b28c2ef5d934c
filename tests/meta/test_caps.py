"""No surprise bill: the plan comes first, the caps are hard, and a hopeless run ends early."""

import random
import threading
from contextlib import suppress
from dataclasses import replace

import pytest
from scripted import Fault, Say, Scripted
from support import CURE, cli, cli_json, evolving, make_suite, make_task, refusal, solver

from cladewright.agent.host.model_client import CostLimiter, CostLimitExceeded
from cladewright.utils import threads


@pytest.mark.parametrize("seed", range(5))
def test_concurrent_calls_never_go_past_the_cost_limit(seed):
    limiter, lock, paid = CostLimiter(1.0), threading.Lock(), []

    def spend(rng):
        with suppress(CostLimitExceeded):
            while True:
                ceiling = rng.uniform(0.001, 0.2)
                with limiter.reserve(ceiling, ceiling) as settle:
                    threading.Event().wait(0.001)
                    with lock:
                        paid.append(rng.uniform(0.5, 1) * ceiling)
                        settle(paid[-1])

    for future in [threads.start(spend, random.Random(f"{seed} {n}")) for n in range(16)]:
        future.result()
    assert 0.8 <= sum(paid) <= 1.0
    assert limiter.spent == pytest.approx(sum(paid))


def test_the_cost_cap_counts_calls_in_flight_and_leaves_room_for_the_verdict(tmp_path):
    # The seed fails every task, so a child wins in whatever order the workers finish.
    script = evolving(worker=lambda seen: solver(seen) if CURE in seen.system else Say("Done."))
    with Scripted(lambda seen: replace(script(seen), usage=(500, 1000), delay=0.02)) as server:
        flags = [
            "--tasks",
            make_suite(tmp_path, (2, 2, 3)),
            "--workers",
            16,
            "--max-rounds",
            0,
            "--window",
            16000,
        ]
        run = cli_json("evolve", *server.flags("compat"), *flags, "--price", "1,10", "--max-cost", 1.5)
    billed = (server.billed.input + 10 * server.billed.output) / 1e6
    assert 0.75 < billed <= 1.5
    assert run["dollars"] == pytest.approx(billed)
    assert "--max-cost" in run["ending"]
    assert run["verdict"]["complete"]


def test_eval_stops_at_the_cap_and_scores_nothing_that_it_did_not_run(tmp_path):
    with Scripted(lambda seen: replace(solver(seen), usage=(0, 1000))) as server:
        flags = [
            "--tasks",
            make_suite(tmp_path, (2, 2, 2)),
            "--price",
            "0,10",
            "--window",
            8000,
            "--workers",
            1,
        ]
        result = cli_json("eval", *server.flags("compat"), *flags, "--max-cost", 0.035, code=1)
    assert server.billed.output == 3000 + server.probes
    assert [trial["outcome"] for trial in result["trials"]] == ["pass"] + ["unscored"] * 5


def test_the_hour_cap_ends_even_a_stalled_run(tmp_path):
    with Scripted(lambda seen: Fault("stall")) as server:
        flags = ["--tasks", make_suite(tmp_path, (1, 1, 1)), "--max-hours", 0.001]
        run = cli_json("evolve", *server.flags("ollama"), *flags, timeout=60)
    assert "--max-hours" in run["ending"]
    assert (run["trials"], run["verdict"]["result"]) == ([], "not shown")


def test_the_plan_is_printed_before_anything_is_spent(tmp_path):
    with Scripted(lambda seen: Fault("quota")) as server:
        flags = ["--tasks", make_suite(tmp_path, (1, 2, 6)), "--generations", 2, "--quick"]
        said = cli("evolve", *server.flags("anthropic"), *flags, code=1).stderr
    for line in (
        "1 train, 2 holdout, 6 sealed",
        "budget of 19 trials",
        "2 generations",
        "12 to 48 more trials",
        "about $",
    ):
        assert line in said
    assert "$10.00 and 10 h" in said
    assert "smallest gain" in said
    assert "tasks mutate" in said
    assert "\x1b" not in said


def test_an_unknown_price_is_named_and_a_given_one_is_used(tmp_path):
    task = make_task(tmp_path / "task")
    with Scripted(lambda seen: replace(solver(seen), usage=(1000, 100))) as server:
        assert "No price is known" in cli("eval", *server.flags("compat"), "--tasks", task).stderr
        assert cli_json("eval", *server.flags("compat"), "--tasks", task, "--price", "2,10")[
            "dollars"
        ] == pytest.approx(0.006, rel=0.01)
        asked = len(server.seen)
        # Another spelling of the loopback address, which the product takes for a hosted server.
        elsewhere = ["--model", "compat/scripted", "--base-url", f"http://127.1:{server.port}/v1"]
        assert "--price IN,OUT" in refusal("eval", *elsewhere, "--tasks", task)
        assert len(server.seen) == asked


@pytest.mark.parametrize("solves, advice", [(True, "--objective cost"), (False, "stronger model")])
def test_a_run_with_no_signal_stops_early(tmp_path, solves, advice):
    def worker(seen):
        return solver(replace(seen, system="Mind the sign.")) if solves else Say("No idea.")

    script = evolving(worker=worker)
    with Scripted(script) as server:
        flags = ["--tasks", make_suite(tmp_path, (3, 3, 1)), "--max-rounds", 0, "--workers", 2]
        run = cli_json("evolve", *server.flags("ollama"), *flags, "--objective", "pass")
    assert advice in run["ending"]
    assert run["spent"] < 540 / 3
    assert (run["selected"], run["verdict"]["result"]) == (0, "not shown")
    assert "sealed" not in {trial["split"] for trial in run["trials"]}
