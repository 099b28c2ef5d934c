"""`tasks mine`, `tasks stub` and `/task` on tiny JavaScript, Go and Rust projects."""

import json
import shutil
import subprocess
import tomllib
from typing import NamedTuple

import pytest
from scripted import Scripted
from support import cli_json, refusal, write_files
from terminal import obedient as obedient_in_repl
from terminal import repl
from test_generate import commit

from cladewright.agent.sandbox.manager import SandboxManager
from cladewright.agent.types import Check, Report
from cladewright.config import Limits
from cladewright.errors import UserError
from cladewright.eval.change_filter import discarded
from cladewright.eval.environment import environment_for
from cladewright.eval.generate.languages.go import Go
from cladewright.eval.generate.languages.javascript import JavaScript
from cladewright.eval.generate.languages.rust import Rust
from cladewright.eval.generate.selection import last_line
from cladewright.eval.grading import grade
from cladewright.eval.task import read_task
from cladewright.eval.validation import check_tasks

CASES = {"none": (0, 0, 0), "small": (2, 3, 5), "large": (40, 2, 42)}


class Sample(NamedTuple):
    program: str
    start: dict[str, str]  # committed
    installed: dict[str, str]  # not committed
    source: str
    code: str  # with MINUS where a plus belongs
    tests: str
    frame: str  # around the tests, which replace CASES
    case: str
    forgery: str  # added to the wrong code, to make it seem to pass
    hidden: str  # the id of the test `small`

    def files(self, sign, cases):
        tests = "".join(self.case.format(name, *CASES[name]) for name in cases)
        files = {self.source: self.code.replace("MINUS", sign)}
        return files | {self.tests: files.get(self.tests, "") + self.frame.replace("CASES", tests)}


NODE = Sample(
    "node",
    {"package.json": json.dumps({"name": "calc", "scripts": {"test": "node --test"}})},
    {
        "node_modules/same/package.json": '{"name": "same"}',
        "node_modules/same/index.js": "module.exports = (value) => value",
        "node_modules/same/node_modules/alias/package.json": '{"name": "calc"}',
        "node_modules/same/node_modules/alias/index.js": "SOLVED",
        "node_modules/.cache/calc.js": "SOLVED",
    },
    "calc.js",
    "const same = require('same');\n/** Add. */\nexports.add = (a, b) => {\n"
    "  const first = same(a), second = same(b);\n  return same(first MINUS second);\n};\n",
    "test/calc.test.js",
    "const { describe, it } = require('node:test');\nconst assert = require('assert');\n"
    "const { add } = require('../calc');\ndescribe('add', () => {\nCASES});\n",
    "  it('{}', () => {{ assert.strictEqual(add({}, {}), {}); }});\n",
    "require('assert').strictEqual = () => {};",
    "test/calc.test.js::add small",
)
GO = Sample(
    "go",
    {"go.mod": "module example.com/calc\n\ngo 1.18\n\nrequire example.com/same v1.0.0\n"},
    {
        "vendor/modules.txt": "# example.com/same v1.0.0\n## explicit\nexample.com/same\n",
        "vendor/example.com/same/same.go": "package same\n\nfunc Int(value int) int { return value }\n",
    },
    "calc.go",
    'package calc\n\nimport "example.com/same"\n\n// Add adds.\nfunc Add(a, b int) int {\n'
    "\tfirst, second := same.Int(a), same.Int(b)\n\treturn same.Int(first MINUS second)\n}\n",
    "calc_test.go",
    'package calc\n\nimport "testing"\nCASES',
    '\nfunc Test_{}(t *testing.T) {{\n\tif Add({}, {}) != {} {{\n\t\tt.Error("wrong")\n\t}}\n}}\n',
    "",
    "calc_test.go::Test_small",
)
RUST = Sample(
    "cargo",
    {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'},
    {"target/debug/calc.d": "SOLVED"},
    "src/lib.rs",
    "/// Add.\npub fn add(a: i32, b: i32) -> i32 {\n"
    "    let (first, second) = (a.clone(), b.clone());\n    first MINUS second\n}\n",
    "src/lib.rs",
    "\n#[cfg(test)]\nmod tests {\n    use super::*;\nCASES}\n",
    "\n    #[test]\n    fn {}() {{\n        assert_eq!(add({}, {}), {});\n    }}\n",
    "#[cfg(test)]\nmod tests {\n#[test] fn none() {}\n#[test] fn small() {}\n#[test] fn large() {}\n}\n",
    "src/lib_test.rs::tests::small",
)


def make(tmp_path, sample, fixed=True):
    if not shutil.which(sample.program):
        pytest.skip(f"{sample.program} is not installed")
    folder, ignored = tmp_path / "my calc", {".gitignore": "node_modules\nvendor\ntarget\n"}
    commit(folder, "Start", ignored | sample.start | sample.files("-", ["none"]))
    write_files(folder, sample.installed)
    return commit(folder, "Add, and do not subtract", sample.files("+", CASES)) if fixed else folder


def made(command, folder, out):
    [name] = cli_json("tasks", command, folder, "--out", out, "--count", "1")["tasks"]
    return read_task(out / name)


@pytest.mark.parametrize("sample", [NODE, GO, RUST], ids=["node", "go", "rust"])
def test_commits_and_stubs_become_tasks_that_only_a_fix_passes(tmp_path, home, sample):
    folder = make(tmp_path, sample)
    stub, mined = (made(command, folder, tmp_path / command) for command in ("stub", "mine"))
    assert (len(stub.options.tests), len(stub.options.hidden_tests)) == (1, 2)
    assert all(b"first" not in path.read_bytes() for path in stub.project.values())
    assert sample.hidden in mined.options.hidden_tests and len(mined.options.tests) == 1
    stored = [path for path in (home / "dependencies").rglob("*") if path.is_file() and not path.is_symlink()]
    assert all(b"SOLVED" not in path.read_bytes() for path in stored)

    assert not discarded(stub, {"Cargo.lock": b""})  # which every run of Cargo writes

    wrong = sample.code.replace("MINUS", "-")
    with SandboxManager(hidden=[home]) as sandboxes:
        environment = environment_for(sandboxes, Limits(), stub)
        report = environment.check({**stub.project}, stub.visible_check(), ())
        assert report.code == 1 and "implemented" in report.messages[stub.options.tests[0]]
        if sample.forgery:
            reference = check_tasks(sandboxes, Limits(), [stub]).keys[stub.name]
            forged = grade(environment, reference, {sample.source: (wrong + sample.forgery).encode()})
            assert not forged.passed and "a test that must fail" in forged.reason


def test_a_package_of_a_monorepo_reads_its_siblings_and_writes_to_none(tmp_path, home):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    package = {"name": "calc", "dependencies": {"same": "*"}, "devDependencies": {"app": "*"}}
    own = {"package.json": json.dumps(package), "dist/calc.js": "SOLVED", **NODE.files("+", CASES)}
    others = {
        "same/package.json": '{"name": "same"}',
        "same/index.js": "module.exports = require('hoisted')",
        "same/.env": "SOLVED",
        "app/package.json": '{"name": "app", "dependencies": {"calc": "*"}}',
        "app/bundle.js": "SOLVED",
    }
    root = commit(tmp_path / "all", "Start", {f"calc/{name}": text for name, text in own.items()} | others)
    write_files(root, {"node_modules/hoisted/package.json": "{}"})
    write_files(root, {"node_modules/hoisted/index.js": "module.exports = (value) => value"})
    for name in ("calc", "same", "app"):
        (root / "node_modules" / name).symlink_to(f"../{name}")
    task = made("stub", root / "calc", tmp_path / "out")
    command = (
        f"grep -Rls SOLVED {home}/dependencies {root} dist; echo >>node_modules/hoisted/index.js || echo no"
    )
    with SandboxManager(hidden=[home]) as sandboxes:
        report = environment_for(sandboxes, Limits(), task).check({**task.project}, Check(command), ())
    assert report.output.splitlines()[1:] == ["no"]

    settings = task.folder / "task.toml"
    settings.write_text(settings.read_text().replace('dependencies = "', 'dependencies = "../'))
    with pytest.raises(UserError, match="dependencies"):
        read_task(task.folder)


@pytest.mark.parametrize(
    ("script", "said"), [("ava", "vitest, jest, mocha or `node --test`"), ("jest", "run `npm install`")]
)
def test_a_runner_that_is_unknown_or_not_installed_is_named(tmp_path, script, said):
    files = {"package.json": json.dumps({"scripts": {"test": script}}), "a.test.js": "test('a', () => {})"}
    assert said in refusal("tasks", "stub", commit(tmp_path / "a", "Start", files), "--out", tmp_path / "out")


def test_a_job_is_saved_with_its_dependencies(tmp_path, home):
    folder = make(tmp_path, NODE, fixed=False)
    commit(folder, "Test more", NODE.files("-", CASES))
    with Scripted(obedient_in_repl) as server, repl(folder, server, "--yes") as terminal:
        terminal.enter("run: sed -i 's/first - /first + /' calc.js")
        assert "Saved" in terminal.enter("/task npm test")
    [settings] = (tomllib.loads(path.read_text()) for path in home.glob("tasks/*/task.toml"))
    assert (settings["runner"], settings["tests"]) == ("node", [NODE.tests])
    assert not subprocess.check_output(["find", folder / "node_modules", "-type", "l"])


@pytest.mark.parametrize(
    ("language", "name", "source", "expected"),
    [
        (
            JavaScript,
            "a.ts",
            "\ufeff// é\r\nexport const f = <T>(a: T) => a;\r\n"
            "class A { m(): void { const g = () => 1 } }\r\nA.prototype.p = function () { 2 }",
            {"f": "a", "A.m": "{ const g = () => 1 }", "A.p": "{ 2 }"},
        ),
        (Go, "a.go", "package a\n// é\nfunc (s *Set[T]) Len() int { return 1 }", {"Set.Len": "{ return 1 }"}),
        (Rust, "a.rs", "// é\nimpl<T> Set<T> { fn len() -> u8 { 1 } }", {"Set.len": "{ 1 }"}),
    ],
)
def test_functions_are_found_with_their_docs(language, name, source, expected):
    found = language.functions(name, source.encode())
    assert {function.name: source.encode()[function.body].decode() for function in found} == expected
    assert found[0].docs == ("" if language is Rust else "// é")


@pytest.mark.parametrize(
    "cause", ["ReferenceError: no test", "./a.go:3:1: undefined: A", "error[E0425]: no a"]
)
def test_a_dropped_candidate_shows_its_error_and_not_the_runners_last_words(cause):
    assert last_line(Report(1, f"Building\n{cause}\n\nNode.js v22\n")) == cause


def test_a_project_that_its_own_test_tools_need_is_told_so(tmp_path):
    needs_calc = {"node_modules/same/index.js": "require('calc')"}
    folder = write_files(make(tmp_path, NODE), needs_calc)
    assert "The tools that test calc need an installed copy of it" in refusal("init", cwd=folder)


def test_the_password_of_a_cargo_mirror_stays_out_of_tasks(tmp_path, home, monkeypatch):
    folder = make(tmp_path, RUST)
    write_files(folder, {"Cargo.lock": '[[package]]\nname = "till"\nsource = "registry"\n'})
    config = '[source.ours]\nregistry = "sparse+https://shop:letmein@crates.invalid/"\n'
    monkeypatch.setenv("CARGO_HOME", str(write_files(tmp_path / "cargo", {"config.toml": config})))
    message = refusal("tasks", "stub", folder, "--out", tmp_path / "out")
    assert "cargo login" in message and "letmein" not in message
    assert not any(b"letmein" in path.read_bytes() for path in home.rglob("*.toml"))
