"""`tasks stub`, and what stub and mined tasks tell the agent about their hidden tests."""

import io
import json
import zipfile

import pytest
from support import cli_json, refusal, write_files
from test_generate import commit, environment, git, options, snapshot, trials

from cladewright.eval.generate.builder import CandidateRejected
from cladewright.eval.generate.fairness import changes_one_token, hints
from cladewright.eval.generate.mine import LONG_HISTORY
from cladewright.eval.splits import splits_of

CHECK = """    if amount_due < 0:
        raise ValueError(f"a refund of {amount_due} needs a manager")
    return amount_due + amount_due * rate // 100
"""
MONEY = f'''def with_tax(amount_due, rate):
    """Add `rate` percent of tax to an amount in cents, rounded down. A negative amount is refused."""
{CHECK}

def trivial(amount):
    """Return the amount."""
    return amount


def undocumented(amount):
    if amount > 100:
        return amount - amount // 10
    return amount - amount // 20 - 1


def unchecked(log):
    """Write a greeting and a farewell to the log, each on a line of its own."""
    log.append("hello".title() + "!")
    log.append("bye".title() + "!")
'''
TILL = '''from .money import with_tax


def bill(prices):
    """Return the sum of the prices, each with 10 percent of tax."""
    so_far = 0
    for price in prices:
        so_far += with_tax(price, 10)
    return so_far
'''
CLAIMS = [
    "assert with_tax(100, 10) == 110",
    "assert with_tax(15, 10) == 16",
    "assert bill([100, 200]) == 330",
    "assert bill([]) == 0",
    "pytest.raises(ValueError, with_tax, -1, 0).match('needs a manager')",
    "assert trivial(1) == 1",
    "assert undocumented(200) == 180",
    "assert undocumented(20) == 18",
    "unchecked([])",
]
IMPORTS = "import pytest\nfrom shop.money import *\nfrom shop.till import bill\n"
TESTS = IMPORTS + "".join(f"\n\ndef test_{n}():\n    {claim}\n" for n, claim in enumerate(CLAIMS))
SOURCE = {"shop/__init__.py": "", "shop/money.py": MONEY, "shop/till.py": TILL}


def named_so_that(tmp_path, same_split):
    """Return a folder whose name does or does not put `with_tax` and `bill` in one split."""
    for name in (f"shop{number}" for number in range(99)):
        splits = splits_of([f"{name}-shop-money-with-tax", f"{name}-shop-till-bill"])
        if (len({*splits.values()}) == 1) == same_split:
            return tmp_path / name
    raise AssertionError("No name has that effect.")


def test_stub_removes_code_and_leaves_no_copy_to_read(tmp_path, monkeypatch):
    repo, out, wheel = named_so_that(tmp_path, same_split=True), tmp_path / "out", io.BytesIO()
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("shop/money.py", MONEY)
    write_files(repo, {"wheels/shop.whl": ""}).joinpath("wheels/shop.whl").write_bytes(wheel.getvalue())
    copies = {
        "build/lib/shop/money.py": MONEY.replace("amount_due", "a"),
        "third_party/money.py": MONEY.replace("\n", "\r\n"),
        "shop/__pycache__/money.cpython-311.pyc": MONEY,
        "docs/guide.rst": "".join(f"  ... {line}\n" for line in CHECK.splitlines()),
        "docs/source.html": "".join(f'<span class="n">{word}</span>' for word in CHECK.split()),
    }
    commit(repo, "Start", SOURCE | copies | {"tests/test_shop.py": TESTS, "README.md": "A shop.\n"})
    git(repo, "add", "wheels")
    write_files(environment(repo / ".venv"), SOURCE)
    monkeypatch.setenv("CLADEWRIGHT_READABLE", str(tmp_path))
    write_files(tmp_path, {"open.txt": "in-plain-sight"})
    before = snapshot(repo)

    made = cli_json("tasks", "stub", repo, "--out", out)

    assert snapshot(repo) == before
    assert sorted(drop["reason"] for drop in made["dropped"]) == [
        "its hidden tests pass if it does nothing",
        "no test can be hidden that its docs or the other tests would explain",
    ]
    settings = {out / name: options(out / name) for name in made["tasks"]}
    assert sorted((task["kind"], task["level"], task["family"]) for task in settings.values()) == [
        ("stub", "feature", f"{repo.name}-shop-till-bill"),
        ("stub", "function", f"{repo.name}-shop-money-with-tax"),
        ("stub", "function", f"{repo.name}-shop-till-bill"),
    ]
    [feature] = [folder for folder, task in settings.items() if task["level"] == "feature"]
    issue = (feature / "issue.md").read_text()
    assert "`with_tax` in shop/money.py\n- `bill` in shop/till.py" in issue and "rate //" not in issue
    assert (feature / "shop/money.py").read_text() == MONEY.replace(CHECK, "    raise NotImplementedError\n")
    for folder, task in settings.items():
        told = (folder / "issue.md").read_text() + (folder / "tests/test_shop.py").read_text()
        assert "needs a manager" in told and "ValueError" in told
        assert not any(test.partition("::")[2] in told for test in task["hidden_tests"])
        assert len(task["hidden_tests"]) >= len(task["tests"])

    look = f"grep -rlas -e 'rate //' -e '>rate<' -e 'in-plain-sigh[t]' . '{tmp_path}'; find . -type f"
    [trial] = trials(feature, look)
    [seen] = [entry["content"] for entry in trial["transcript"] if entry["role"] == "tool"]
    project = [*SOURCE, "tests/test_shop.py", "README.md"]
    assert sorted(seen.split()) == sorted([f"{tmp_path}/open.txt", *(f"./{name}" for name in project)])
    assert trial["outcome"] == "fail"


def test_functions_of_different_splits_are_not_removed_together_and_the_command_goes_on(tmp_path):
    repo, out = named_so_that(tmp_path, same_split=False), tmp_path / "out"
    write_files(repo, SOURCE | {"tests/test_shop.py": TESTS.partition("def test_5")[0]})
    [first] = cli_json("tasks", "stub", repo, "--out", out, "--count", 1)["tasks"]
    made = cli_json("tasks", "stub", repo, "--out", out)
    assert first in made["tasks"] and made["new"] == 1
    assert [options(out / name)["level"] for name in made["tasks"]] == ["function", "function"]


def test_inherited_tests_are_hidden_where_they_are_written(tmp_path):
    methods = [f"    def test_{n}(self):\n        assert with_tax({n}00, 10) == {n}{n}0\n" for n in (1, 2, 3)]
    heirs = "from . import Taxed\nclass TestA(Taxed): ...\nclass TestB(TestA):\n    def test_3(self): ...\n"
    tests = {"tests/__init__.py": "from shop.money import *\nclass Taxed:\n" + "".join(methods)}
    repo = write_files(tmp_path / "shop", SOURCE | tests | {"tests/test_heirs.py": heirs})
    [name] = cli_json("tasks", "stub", repo, "--out", tmp_path / "out")["tasks"]
    task = tmp_path / "out" / name
    hidden = [test.partition("::Test")[2] for test in options(task)["hidden_tests"]]
    assert hidden == ["A::test_2", "A::test_3", "B::test_2"]
    assert (task / "tests/__init__.py").read_text().endswith(f"class Taxed:\n{methods[0]}")


def test_code_that_the_source_repeats_is_not_removed(tmp_path):
    twice = MONEY.partition("def trivial")[0] + f"def twin(amount_due, rate):\n{CHECK}"
    tests = f"from money import *\ndef test_it():\n    {CLAIMS[0]}\n"
    repo = write_files(tmp_path / "shop", {"money.py": twice, "test_money.py": tests})
    assert "nothing to remove" in refusal("tasks", "stub", repo, "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("code", "test", "told"),
    [
        (
            'warn("it is outdated", UserWarning)',
            'warns(UserWarning, match="is outd")',
            ["UserWarning", "it is outdated"],
        ),
        ('warn("pay() is going away")', r'warns(match=r"pay\(\) is .* away")', ["pay() is going away"]),
        ('return "Till(%d open)" % n', 'assert repr(till) == "Till(3 open)"', ["Till(%d open)"]),
        ('return {"net_total": helper(n)}', 'assert pay()["net_total"]', ["net_total"]),
        ("self.spent = sorted(n); tally = 1", "tally = 2\nassert sorted(till.spent)", ["spent"]),
        ("def refund(n,\n  strict): ...", "refund(1, strict=True)", ["refund", "strict"]),
        ("throw new Oops(`no ${n} left`)", "expect(pay).toThrow('no 3 left')", ["no ${n} left"]),
        ("func (t *Till) Close() error {", "till.Close()", ["Close"]),
        ("key = item = v = 1", "for key, item in pay('v'): sorted(key=lambda v: v)", ["key"]),
        ("self.x = size = 1", "def test(size):\n    assert pay(size).x", ["x"]),
        ('raise Oops("till is shut")', 'raises(match="till is shut")', []),
        ('"""Pay the grocer."""\n# "the grocer"\nmatch(r"the grocer.*")', 'pay("the grocer")', []),
    ],
)
def test_the_issue_gets_what_hidden_tests_need_and_no_more(code, test, told):
    given = {"shop.py": b"def pay(n):\n"}
    solution = {"shop.py": given["shop.py"] + code.encode()}
    added = hints("Say that the till is shut.", given, {"test_shop.py": test.encode()}, solution)
    assert added.split("`")[1::2] == told


def test_mine_tells_the_expected_message_and_passes_over_one_token_fixes(tmp_path):
    def version(limit, refusal=""):
        test = f"import pytest, shop\ndef test_limit():\n    assert shop.pay(999) == {limit}\n"
        if refusal:
            test += "def test_debt():\n    pytest.raises(KeyError, shop.pay, -1).match('no debts')\n"
        return {"shop.py": f"def pay(n):\n{refusal}    return min(n, {limit})\n", "test_shop.py": test}

    repo, out = tmp_path / "shop", tmp_path / "out"
    for limit in range(LONG_HISTORY):
        commit(repo, "Raise the limit", version(limit))
    refusal = "    if n < 0:\n        raise KeyError('no debts here')\n"
    commit(repo, "Refuse debts", version(limit, refusal) | {"CHANGES": "`pay` refuses negative sums.\n"})
    made = cli_json("tasks", "mine", repo, "--out", out)
    assert {drop["reason"] for drop in made["dropped"]} == {"it changes only one token"}
    [task] = made["tasks"]
    assert (out / task / "issue.md").read_text().split("`")[1::2] == ["pay", "KeyError", "no debts here"]


def test_mine_drops_a_large_change_whose_message_does_not_describe_it(tmp_path):
    def version(count):
        code = "".join(f"def rate{number}():\n    return {number}\n" for number in range(count))
        test = f"import shop\ndef test_last():\n    assert shop.rate{count - 1}() == {count - 1}\n"
        return {"shop.py": code, "test_shop.py": test}

    repo, out = tmp_path / "shop", tmp_path / "out"
    described = "Add rate11 to rate20, each of which takes no arguments and returns the number in its name"
    for message, count in [("Start", 1), ("Tidy up", 11), (described, 21)]:
        commit(repo, message, version(count))
    made = cli_json("tasks", "mine", repo, "--out", out)
    assert [drop["reason"] for drop in made["dropped"]] == [
        "its message says too little for so large a change"
    ]
    assert [(out / task / "issue.md").read_text().strip() for task in made["tasks"]] == [described]


def test_the_issue_says_nothing_of_an_error_that_the_code_nearby_has():
    code, test = b"def old(): raise ValueError\n", b"def test_free():\n    pay(0)\n"
    hidden = test + b"@parametrize('error', [ValueError])\ndef test_debt(error): ...\n"
    given, solution = {"shop.py": code, "test_shop.py": test}, code + b"    pay(ValueError)\n"
    assert hints("Write `pay`.", given, {"test_shop.py": hidden}, {"shop.py": solution}) == ""


def test_the_issue_names_a_new_file_that_hidden_tests_import():
    solution = {"shop/refunds.py": b"", "shop/inner.py": b""}
    added = hints("Allow refunds.", {}, {"test_shop.py": b"from shop import refunds"}, solution)
    assert added.split("`")[1::2] == ["shop/refunds.py"]


def test_a_task_that_needs_too_many_hints_is_dropped():
    words = json.dumps([f"word{number}" for number in range(20)]).encode()
    with pytest.raises(CandidateRejected):
        hints("Fix it.", {}, {"test_shop.py": words}, {"shop.py": words})


@pytest.mark.parametrize(
    ("fixed", "is_one"),
    [(b"if a <= b:  # equal too", True), (b"if not a < b:", True), (b"if b < a:", False)],
)
def test_a_fix_of_one_token_is_recognised(fixed, is_one):
    assert changes_one_token({"a.py": b"if a < b:"}, {"a.py": fixed}) == is_one
