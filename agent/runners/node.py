"""Vitest, Jest, Mocha and Node's own test runner."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from .base import RESULTS, Result, Runner

_OUTCOMES = {"passed": "passed", "failed": "failed"}
# A worker for each core could break a trial's limits. Each version of Vitest reads some of these.
_VARIABLES = "CI=true NO_COLOR=1 VITEST_{MIN,MAX}_{THREADS,FORKS}=1 VITEST_MAX_WORKERS=1"
_NOISE = re.compile(r"\x1b\[[\d;]*m|\n +at .*(node_modules|node:|<anonymous>\)).*|file://")
# Mocha's JSON reporter cannot write to a file before version 9, and Node has none. These write Jest's format.
_MOCHA_REPORTER = """
module.exports = function (runner) {
  const testResults = [];
  const add = (status) => (test, error) => {
    const values = error && error.showDiff ? { actual: error.actual, expected: error.expected } : null;
    const failureMessages = error ? [error.stack || error.message] : [];
    if (values) failureMessages.push(require("util").inspect(values));
    const result = { title: test.fullTitle(), status, failureMessages };
    testResults.push({ name: test.file || test.parent.file || ".", assertionResults: [result] });
  };
  runner.on("pass", add("passed")).on("fail", add("failed")).on("pending", add("skipped"));
  runner.on("end", () => require("fs").writeFileSync(process.env.RESULTS, JSON.stringify({ testResults })));
};
"""
_NODE_REPORTER = """
module.exports = async function* (events) {
  const testResults = [], titles = [], printed = {};
  for await (const { type, data } of events) {
    const name = require("path").resolve((data.file || data.name || "").replace("file://", ""));
    if (type === "test:stderr") printed[name] = (printed[name] || "") + data.message;
    if (type === "test:start") titles[data.nesting] = data.name;
    if ((type !== "test:pass" && type !== "test:fail") || data.details.type === "suite") continue;
    const status = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const error = data.details.error && (data.details.error.cause || data.details.error);
    const failureMessages = error ? [String(error.stack || error)] : [];
    const result = { title: titles.slice(0, data.nesting + 1).join(" "), status, failureMessages };
    const isFile = name === require("path").resolve(data.name);
    testResults.push({ name, status, message: printed[name], assertionResults: isFile ? [] : [result] });
  }
  yield JSON.stringify({ testResults });
};
"""


class Jest(Runner):
    program = "node_modules/.bin/jest --runTestsByPath"
    options = f"--json --outputFile={RESULTS} --ci --runInBand --forceExit --coverage=false --bail=0"
    reporter = ""

    def command(self, options: str = "") -> str:
        files = shlex.join(f"./{file}" for file in self.files)
        return " ".join(filter(None, [self.program, shlex.join(self.check.arguments), options, files]))

    def results(self) -> Iterator[Result]:
        setup = f"printf %s {shlex.quote(self.reporter)} >{RESULTS}.cjs; export {_VARIABLES}"
        written = self.execute(f"{setup}; {self.command(self.options)}")
        self.output = _readable(self.output)
        with suppress(ValueError, LookupError, TypeError):
            for suite in json.loads(written)["testResults"]:
                file = os.path.relpath(suite["name"])
                if suite.get("status") == "failed" and not suite["assertionResults"]:
                    yield Result(file, "failed", _readable(suite.get("message") or self.output))
                for test in suite["assertionResults"]:
                    title = " ".join(" ".join([*test.get("ancestorTitles", []), test["title"]]).split())
                    message = _readable("\n".join(test.get("failureMessages") or []))
                    yield Result(f"{file}::{title}", _OUTCOMES.get(test["status"], "skipped"), message)

    @staticmethod
    def decoy_test(source: str, name: str, left: int, right: int) -> str:
        # An assertion that the file's library lacks throws, which fails the test just as well.
        declares = re.search(r"(?m)^\s*(?:await )?(it|test|specify)\b(?:\.\w+)*\s*[(`]", source)
        uses = re.search(r"\b(expect)\(|\b(assert)\.(\w*[eE]qual)\(", source)
        if not uses:
            claim = f"throw new Error('{left} is not {right}')"
        elif uses[2]:
            claim = f"assert.{re.sub('^not.*', 'equal', uses[3])}({left}, {right})"
        else:
            matcher = re.search(r"\)\.(toBe|toEqual|toStrictEqual|to(\.deep)?\.equal)\(", source)
            claim = f"expect({left}).{matcher[1] if matcher else 'toEqual'}({right})"
        return f"\n;{declares[1] if declares else 'test'}('{name}', () => {{ {claim} }});\n"


class Vitest(Jest):
    program = "node_modules/.bin/vitest run"
    options = f"--reporter=json --outputFile={RESULTS} --coverage.enabled=false --bail=0"


class Mocha(Jest):
    program = "node_modules/.bin/mocha"
    options = f"--reporter {RESULTS}.cjs --no-bail --no-parallel --exit"
    reporter = _MOCHA_REPORTER


class NodeTest(Jest):
    program = "node --test"
    options = f"--test-concurrency=2 --test-reporter={RESULTS}.cjs --test-reporter-destination={RESULTS}"
    reporter = _NODE_REPORTER


def _readable(message: str) -> str:
    """Remove colours, the project's own path, and the frames that are in libraries."""
    return _NOISE.sub("", message).replace(f"{os.path.realpath('.')}/", "")
