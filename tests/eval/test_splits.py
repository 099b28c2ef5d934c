"""Adding tasks moves no family to another split."""

import os
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from support import SPLITS, make_suite, make_task

from cladewright.config import Settings
from cladewright.eval import splits
from cladewright.eval.dataset import load_tasks
from cladewright.eval.task import read_task
from cladewright.meta.verdict import schedule

FAMILIES = st.text("abcé", min_size=1, max_size=3)


@settings(max_examples=50)
@given(st.lists(FAMILIES, min_size=3, max_size=5, unique=True), st.lists(st.lists(FAMILIES), max_size=4))
def test_a_family_keeps_its_split_as_the_suite_grows(tmp_path_factory, first, additions):
    os.environ["CLADEWRIGHT_HOME"] = str(tmp_path_factory.mktemp("home"))  # `home` restores it
    task = read_task(make_task(tmp_path_factory.mktemp("task")))
    suite, before = [], {}
    for families in [first, *additions]:
        for name in families:
            suite.append(replace(task, options=task.options.model_copy(update={"family": name})))
        now = splits.assign(suite, remember=True)
        assert now.keys() >= set(families)
        assert before.items() <= now.items()
        assert set(now.values()) == set(SPLITS)
        before = now


def test_a_verdict_starts_with_the_families_that_none_has_used(tmp_path):
    tasks = load_tasks([make_suite(tmp_path, (0, 0, 8))])
    used = schedule(tasks, Settings())[0][:5]
    splits.record_sealed_use("last-night", used)
    assert {task.name for task in schedule(tasks, Settings())[0][3:]} == {task.name for task in used}
