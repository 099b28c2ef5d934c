"""The seed agent's tools and hooks, as a model meets them."""

import codecs
import itertools
import json
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Fault, Say, Scripted
from support import ROOT, cli_json, make_genome, make_task, turn, write_files

from cladewright import tools
from cladewright.agent import kit
from cladewright.agent.editing.textfiles import one_listing

FIXED = "```python\ndef add(a, b):\n    return a + b\n```"


def attempt(task, script, *flags, native_tools=True, backend="ollama"):
    with Scripted(script, native_tools=native_tools) as server:
        trial = cli_json("eval", *server.flags(backend), "--tasks", task, *flags)["trials"][0]
    return trial, server.seen


def results_of(tmp_path, calls, *flags, **files):
    task = make_task(tmp_path / "task", **files)
    _, seen = attempt(
        task, lambda seen: Say("Done.") if turn(seen) else Say(calls=calls), "--max-rounds", 0, *flags
    )
    return [message["content"] for message in seen[-1].messages if message["role"] == "tool"]


def edit(path, old, new):
    return "edit", {"path": path, "old": old, "new": new}


def test_edit_forgives_whitespace_and_keeps_line_endings_and_encoding(tmp_path):
    cases = {  # the file, `old`, `new`, and the file afterwards
        "dos.txt": (
            b"\xef\xbb\xbfif a:\r\n  b  =  1\r\n",
            "b = 1 ",
            "b = 3\nc",
            b"\xef\xbb\xbfif a:\r\n  b = 3\r\n  c\r\n",
        ),
        "outdent.py": (
            b"    for x in y:\n        s += x\n    t\n",
            "        s += x \n    t",
            "        s -= x\n    t",
            b"    for x in y:\n        s -= x\n    t\n",
        ),
        "tabs.py": (
            b"if a:\n\tif b:\n\t\tc\n",
            "    if b:\n        c",
            "    if b:\n        d\n    e",
            b"if a:\n\tif b:\n\t\td\n\te\n",
        ),
        "latin.txt": (b"caf\xe9 = 1\nx = 1\n", "x = 1", "x = 2", b"caf\xe9 = 1\nx = 2\n"),
        "mixed.txt": (b"a\n\r\nb\r\n\nc\r\nd", "b", "B\nb2", b"a\n\r\nB\r\nb2\r\n\nc\r\nd"),
        "meter.log": (b"1%\r2%\ndone\n", "done", "over", b"1%\r2%\nover\n"),
    }
    calls = [edit(name, old, new) for name, (_, old, new, _) in cases.items()]
    calls.append(("bash", {"command": f"python -c \"print([open(n, 'rb').read() for n in {list(cases)}])\""}))
    shown = results_of(tmp_path, calls, **{name: case[0] for name, case in cases.items()})[-1]
    assert shown.strip() == repr([case[-1] for case in cases.values()])


def test_read_numbers_a_range_of_lines_and_copied_numbers_do_not_reach_a_file(tmp_path):
    files = {"a.txt": b"\xef\xbb\xbfone\r\ntwo\x0c\r\n\r\nfour", "bars.txt": "1│a\n2│b\n"}
    calls = [
        ("read", {"path": "a.txt", "line": 2, "end": 3}),
        ("read", {"path": "a.txt", "line": 4, "end": 99}),
        ("read", {"path": "a.txt", "line": 5}),
        edit("a.txt", "3│\n4│four", "3│\n4│vier\nfive"),
        ("write", {"path": "b.txt", "content": "1│one\n2│2|two\n"}),
        edit("bars.txt", "2│b", "3│c"),
        ("bash", {"command": "tail -n 2 a.txt; cat b.txt bars.txt"}),
    ]
    middle, end, beyond, *_, written = results_of(tmp_path, calls, **files)
    assert (middle, end) == ("2│two\x0c\n3│\n", "4│four")
    assert "a.txt has only 4 lines" in beyond
    assert written == "vier\r\nfiveone\n2|two\n1│a\n3│c\n"


def test_consecutive_reads_do_not_repeat_lines_and_each_request_extends_the_last(tmp_path):
    def read(path, first, last):
        return "read", {"path": path, "line": first, "end": last}

    def numbered(first, last):
        return "".join(f"{number}│x\n" for number in range(first, last + 1))

    replies = [
        [read("a.txt", 5, 12), read("b.txt", 5, 12), read("a.txt", 11, 14)],
        [read("a.txt", 1, 20)],
        [("bash", {"command": "true"}), read("a.txt", 1, 20)],
        [],
    ]
    task = make_task(tmp_path / "task", **{"a.txt": "x\n" * 30, "b.txt": "x\n" * 30})
    _, seen = attempt(task, lambda seen: Say("Done.", replies[turn(seen)]), "--max-rounds", 0)
    _, other_file, small_overlap, wider, _, afresh = (
        message["content"] for message in seen[-1].messages if message["role"] == "tool"
    )
    assert (other_file, small_overlap, afresh) == (numbered(5, 12), numbered(11, 14), numbered(1, 20))
    assert wider == f"{numbered(1, 4)}[lines 5-14 are shown above]\n{numbered(15, 20)}"
    assert all(b.messages[: len(a.messages)] == a.messages for a, b in itertools.pairwise(seen))


def test_a_change_that_leaves_a_syntax_error_is_made_and_says_so(tmp_path):
    calls = [
        ("write", {"path": "a.py", "content": "x = (\n"}),
        edit("a.py", "(", "1"),
        edit("a.py", "1", "1\n  y = 2"),
        ("write", {"path": "a.txt", "content": "x = (\n"}),
    ]
    written, mended, broken, text = results_of(tmp_path, calls)
    assert written.startswith("Wrote a.py.\nWarning:") and "never closed, in line 1" in written
    assert broken.startswith("Edited a.py.\nWarning:") and "unexpected indent, in line 2: y = 2" in broken
    assert (mended, text) == ("Edited a.py.", "Wrote a.txt.")


def test_within_one_listing_the_project_is_walked_once(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"a.py": "a = 1\n"}))
    with one_listing():
        before = kit.source_files()
        write_files(tmp_path, {"src/b.py": "b = 1\n"})
        assert (kit.source_files(), kit.named_files("b.py")) == (before, ["b.py"])
    assert (len(kit.source_files()), kit.named_files("b.py")) == (2, ["src/b.py"])


PADDING = "".join(f"def unrelated_{number}():\n    return {number}\n\n\n" for number in range(400))
LIBRARY = {
    "src/shop/__init__.py": "",
    "src/shop/cart.py": f"{PADDING}def total(prices):\n    return _add(prices)\n\n\n"
    "def _add(prices):\n    return sum(prices) + None\n",
    "src/shop/tax.py": f"class Tax:\n    def rate_for(self):\n        return 7\n\n\n{PADDING}",
    "src/shop/fee.py": "class Fee:\n    def rate_for(self):\n        return 'unrelated'\n",
    "docs/conf.py": "def total():\n    return 'unrelated'\n",
    "tests/test_cart.py": "from shop.cart import total\n\n\ndef test_other():\n    pass\n\n\n"
    "def test_total():\n    prices = [2, 3]\n    assert total(prices) == 5\n",
    "solution/src/shop/cart.py": "def total(prices):\n    return sum(prices)\n",
}


def test_in_a_large_project_only_the_failing_test_and_the_code_pointed_to_are_shown(tmp_path):
    def script(seen):
        command = re.search("Run with: `(.*)`", seen.text)[1]
        calls = [[("bash", {"command": command})], [edit("src/shop/cart.py", " + None", "")], []]
        return Say("Done.", calls[turn(seen)])

    task = write_files(tmp_path / "task", LIBRARY | {"issue.md": "Sums crash.\nIs it Tax.rate_for?"})
    trial, seen = attempt(task, script)
    first = seen[0].text
    assert "src/shop/cart.py:1605-1606\n```python\ndef _add(prices):" in first
    assert "return 7" in first and "prices = [2, 3]" in first
    assert "unrelated" not in first and "test_other" not in first
    assert "TypeError" in seen[1].messages[-1]["content"]
    assert (trial["outcome"], len(seen)) == ("pass", 3)


def test_a_job_that_names_the_failing_test_ends_with_the_edit_that_makes_it_pass(tmp_path):
    edits = [edit("src/shop/cart.py", "None", "1"), edit("src/shop/cart.py", " + 1", "")]
    task = write_files(tmp_path / "task", LIBRARY | {"issue.md": "Fix tests/test_cart.py::test_total"})
    trial, seen = attempt(task, lambda seen: Say(calls=[edits[turn(seen)]]))
    assert (trial["outcome"], len(seen)) == ("pass", 2)
    assert "the job ends if they pass" in seen[0].text


def test_in_a_small_project_the_files_that_the_failure_leads_to_are_shown_whole(tmp_path):
    files = {
        "calc.py": "from signs import SIGN\n\n\ndef add(a, b):\n    return a + SIGN * b\n",
        "signs.py": "SIGN = -1\n",
        "deploy.py": "print('unrelated')\n",
    }
    _, seen = attempt(make_task(tmp_path / "task", **files), lambda seen: Say("Done."), "--max-rounds", 0)
    assert "SIGN = -1" in seen[0].text and "unrelated" not in seen[0].text


def test_a_call_that_cannot_work_says_why(tmp_path):
    calls = [
        edit("calc.py", "return a - c", "return 0"),
        edit("calc.py", "b", "c"),
        ("read", {"path": "absent.py"}),
        ("read", {"file": "calc.py"}),
        ("grep", {}),
    ]
    nearest, twice, absent, argument, unknown = results_of(tmp_path, calls)
    assert nearest.endswith("The nearest text is:\n    return a - b")
    assert "occurs 2 times" in twice
    assert "FileNotFoundError" in absent
    assert "'file'" in argument
    assert "bash, read, write, edit" in unknown


def test_output_is_bounded_and_commands_time_out(tmp_path):
    agent = make_genome(tmp_path / "agent", tools="COMMAND_SECONDS = 2")
    commands = ["seq 1000000", "yes", "echo begun; sleep 600 | cat", "sleep 600 & echo left"]
    calls = [*(("bash", {"command": command}) for command in commands), ("read", {"path": "long.txt"})]
    long, flood, slow, background, page = results_of(
        tmp_path, calls, "--agent", agent, **{"long.txt": "line\n" * 9000}
    )
    assert long.startswith("1\n2\n")
    assert long.endswith("1000000\n")
    assert max(map(len, (long, flood, page))) < 8100
    assert slow == "begun\n\n[stopped after 2 s]"
    assert background == "left\n"
    assert page.endswith("\n900│line\n[... more from line 901]")


def test_a_new_function_is_a_tool_and_may_call_the_model(tmp_path):
    tool = 'from cladewright.agent.kit import ask\ndef consult(question: str, times: int = 1) -> str:\n    """Ask."""\n    return ask(question) * times'  # noqa: E501
    calls = [("consult", {"question": "Why?", "times": "2"})]

    def script(seen):
        return Say("Because.") if not seen.tools else Say("Done.") if turn(seen) else Say(calls=calls)

    agent = make_genome(tmp_path / "agent", tools=tool)
    trial, seen = attempt(make_task(tmp_path / "task"), script, "--agent", agent, "--max-rounds", 0)
    assert seen[0].body["tools"][-1]["function"]["parameters"]["required"] == ["question"]
    assert (seen[-1].messages[-1]["content"], trial["steps"]) == ("Because.Because.", 3)


REPLIES = {
    "a block": FIXED,
    "bare code": "def add(a, b):\n    return a + b",
    "an import and an example": "So:\n```\nimport operator\n\ndef add(a, b):\n    return operator.add(a, b)\n\nexit(add(1, 2))\n```",  # noqa: E501
}


@pytest.mark.parametrize("reply", REPLIES.values(), ids=REPLIES)
def test_a_model_without_tools_is_shown_the_code_and_answers_in_code(tmp_path, reply):
    trial, seen = attempt(make_task(tmp_path / "task"), lambda seen: Say(reply), native_tools=False)
    assert (trial["outcome"], len(seen)) == ("pass", 1)
    assert "return a - b" in seen[0].text
    assert "assert -1 == 5" in seen[0].text
    assert "test_more" not in seen[0].text


def test_a_model_without_tools_is_given_them_as_text_for_other_languages(tmp_path):
    options = "command = 'grep -o 5 sum.c'\npassed = '^(5)'"
    files = {
        "issue.md": "It should be 5.",
        "sum.c": "s = 4;",
        "solution/sum.c": "s = 5;",
        "task.toml": options,
    }
    call = json.dumps({"name": "edit", "arguments": {"path": "sum.c", "old": "4", "new": "5"}})

    def script(seen):
        return Say("Done." if turn(seen) else f"```tool\n{call}\n```")

    trial, seen = attempt(write_files(tmp_path / "task", files), script, native_tools=False)
    assert trial["outcome"] == "pass"
    assert "python" not in seen[0].text


def test_a_model_without_tools_is_given_them_as_text_for_code_that_does_not_parse(tmp_path):
    task = make_task(tmp_path / "task", **{"calc.py": "def add(a, b)\n    return a + b\n"})
    _, seen = attempt(task, lambda seen: Say("Done."), "--max-rounds", 0, native_tools=False)
    assert "edit(path, old, new)" in seen[0].system


def test_a_small_model_that_gets_nowhere_starts_afresh_without_the_code(tmp_path):
    def script(seen):
        return Say(FIXED.replace("+", "-") if "a - b" in seen.text else FIXED)

    trial, seen = attempt(make_task(tmp_path / "task"), script, native_tools=False)
    assert (trial["outcome"], [len(request.messages) for request in seen]) == ("pass", [1, 1])


def test_a_small_model_that_was_stuck_once_starts_afresh_from_then_on(tmp_path):
    replies = iter(FIXED.replace("+", operator) for operator in "-*+")
    trial, seen = attempt(make_task(tmp_path / "task"), lambda seen: Say(next(replies)), native_tools=False)
    assert (trial["outcome"], [len(request.messages) for request in seen]) == ("pass", [1, 1, 1])


def test_a_model_that_sends_the_same_cut_off_reply_again_is_not_asked_a_third_time(tmp_path):
    trial, _ = attempt(make_task(tmp_path / "task"), lambda seen: Say("Let me see. " * 50, cut_short=True))
    assert (trial["cause"], trial["steps"]) == ("reply cut off", 2)


@pytest.mark.parametrize("rounds", [0, 3])
def test_a_failing_agent_is_sent_back_as_often_as_allowed(tmp_path, rounds):
    assert (
        attempt(make_task(tmp_path / "task"), lambda seen: Say("Done."), "--max-rounds", rounds)[0]["steps"]
        == rounds + 1
    )


def test_a_loop_is_broken(tmp_path):
    trial, _ = attempt(make_task(tmp_path / "task"), lambda seen: Say(calls=[("read", {"path": "calc.py"})]))
    assert (trial["cause"], trial["steps"]) == ("looped", 5)


def test_requests_extend_each_other_until_the_window_needs_trimming(tmp_path):
    numbers = itertools.count()

    def script(seen):
        if len(seen.text) > 4 * 8000:
            return Fault("overflow")
        return Say(calls=[("bash", {"command": f"seq {500 + next(numbers)}"})])

    trial, seen = attempt(make_task(tmp_path / "task"), script, "--window", 8000, backend="compat")
    assert trial["cause"] == "out of budget"
    assert len(seen[0].system) + len(json.dumps(seen[0].body["tools"])) < 1900
    extends = [
        after.messages[: len(before.messages)] == before.messages
        for before, after in itertools.pairwise(seen)
    ]
    assert all(extends[:5])
    assert 0 < extends.count(False) <= len(extends) / 4
    assert all("gives wrong sums" in request.text for request in seen)


LINES = st.lists(st.sampled_from([b"a", b" ", b"\n", b"\r\n", b"\r", b"\xe9", "ü".encode()])).map(b"".join)


@given(st.sampled_from([b"", codecs.BOM_UTF8]), LINES, LINES, LINES, st.text("ab \n"), st.booleans())
def test_edit_changes_no_byte_outside_its_span(tmp_path, bom, before, inside, after, new, at_line_end):
    span = b"<" + inside + (b">\r\n" if at_line_end else b">")
    (path := tmp_path / "file").write_bytes(bom + before + span + after)
    old = span.decode(errors="surrogateescape")
    assert tools.edit(str(path), old, new) == f"Edited {path}."
    data = path.read_bytes()
    assert data.startswith(bom + before)
    assert data.endswith(after)
    assert data[len(bom + before) : len(data) - len(after)].replace(b"\r\n", b"\n") == new.encode()


def test_the_seed_is_short():
    assert sum(len((ROOT / name).read_text().splitlines()) for name in ("context.py", "tools.py")) <= 200


def solve(folder, text, *replies, code=0):
    with Scripted(lambda seen: Say(replies[min(turn(seen), len(replies) - 1)]), native_tools=False) as server:
        return cli_json("solve", text, *server.flags("ollama"), cwd=folder, code=code), server.seen


@pytest.mark.quick
def test_a_rejected_block_is_sent_back_and_the_next_is_applied(tmp_path):
    files = {"calc.py": b"\xef\xbb\xbfX = 1\r\n", "keys.py": "# [private: not shared]\n"}
    folder = write_files(tmp_path / "project", files)
    good = "```python\ndef mul(a, b):\n    return a * b\n```\nnotes.md:\n```\nHi\n```"
    result, seen = solve(folder, "Add mul(a, b)", "```python\ndef mul(a, b)\n```", good)
    assert (result["solved"], result["changed"]) == (True, {"calc.py": "changed", "notes.md": "new"})
    assert (folder / "calc.py").read_bytes() == files[
        "calc.py"
    ] + b"\r\n\r\ndef mul(a, b):\r\n    return a * b\r\n"
    assert "keys.py" not in seen[0].text
    assert "Error: a code block was not applied. It is not valid Python" in seen[1].text


@pytest.mark.parametrize("native_tools", [True, False])
def test_the_released_seed_still_works(tmp_path, native_tools):
    stored = {
        name: (ROOT / f"tests/stored/seed/{name}.txt").read_text() for name in ("context.py", "tools.py")
    }
    agent = write_files(tmp_path / "agent", stored)
    trial, _ = attempt(
        make_task(tmp_path / "task"), lambda seen: Say(FIXED), "--agent", agent, native_tools=native_tools
    )
    assert trial["outcome"] == "pass"


def test_a_first_file_is_made_from_a_code_block_with_no_tools_on_offer(tmp_path):
    (folder := tmp_path / "project").mkdir()
    _, seen = solve(folder, "Create hi.py", "```python\nprint('hi')\n```")
    assert (folder / "hi.py").read_text() == "print('hi')\n"
    assert "edit(path" not in seen[0].system


def test_a_git_ignored_file_is_neither_shown_nor_changed(tmp_path):
    files = {"calc.py": "X = 1\n", "local.py": "KEY = 'hunter2'\n", ".gitignore": "local.py\n"}
    folder = write_files(tmp_path / "project", files)
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    result, seen = solve(folder, "Set the key", "local.py:\n```python\nKEY = 'new'\n```", code=1)
    assert (result["solved"], result["changed"]) == (False, {})
    assert "local.py" not in seen[0].text
    assert "local.py is private" in seen[1].text


def test_a_trial_whose_blocks_are_all_rejected_has_that_as_its_cause(tmp_path):
    reply = FIXED.replace(":", "")
    trial, _ = attempt(make_task(tmp_path / "task"), lambda seen: Say(reply), native_tools=False)
    assert trial["cause"] == "edit did not apply"
