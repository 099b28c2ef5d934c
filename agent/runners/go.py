"""`go test`. A test's subtests count as part of it."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from .base import RESULTS, Result, Runner, read

_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_NOISE = re.compile(
    r"(?m)^ *(=== |--- (PASS|SKIP)|goroutine \d).*\n|^.*\n\t\S+/src/(testing|runtime)/.*\n"
    r"|( \+0x\w+|\(\{?0x.*\)| in goroutine \d+)$"  # addresses differ from run to run
)
# A panic ends all of a package's tests with status 2. This then runs each in a process of its own.
_AFTER_PANIC = (
    '"$@" && exit; [ $? = 2 ] && for name in $("$1" "-test.list=$NAMES"); do "$@" "-test.run=^$name$"; done; '
    "exit 1"
)


class GoTest(Runner):
    def command(self, *options: str) -> str:
        packages = sorted({f"./{Path(file).parent}" for file in self.files})
        return shlex.join(["go", "test", "-vet=off", *self.check.arguments, *options, *packages])

    def results(self) -> Iterator[Result]:
        names = [*map(re.escape, self.names(self.files))]
        pattern = "|".join([*(f"^{name}$" for name in names), *filter(None, [self.decoy])]) if names else "."
        options = ["-json", "-count=1", f"-run={pattern}"]
        if not self.stop_early:
            options.append(f"-exec=sh -c '{_AFTER_PANIC}' sh")
        written = self.execute(f"NAMES={shlex.quote(pattern)} {self.command(*options)} >{RESULTS}")
        printed: dict[tuple[str, str], str] = defaultdict(str)
        outcomes = {}
        for line in written.splitlines():
            try:
                event = json.loads(line)
            except ValueError:
                continue
            name, _, subtest = event.get("Test", "").partition("/")
            test = event.get("Package", ""), name
            if not name:
                self.output += event.get("Output", "")
            elif event["Action"] == "output":
                printed[test] += event["Output"]
            elif not subtest:  # one that starts and never ends has crashed
                outcomes[test] = _OUTCOMES.get(event["Action"], "failed")
                printed[test] *= event["Action"] != "run"
        files = self._files_by_test()
        for test, outcome in outcomes.items():
            if test in files:
                message = _NOISE.sub("", printed[test]).replace(f"{Path.cwd()}/", "")
                yield Result(f"{files[test]}::{test[1]}", outcome, message)

    def _files_by_test(self) -> dict[tuple[str, str], str]:
        module = re.search(r'(?m)^module\s+"?([^\s"]+)', read(Path("go.mod")))
        return {
            (str(Path(module[1] if module else "", file).parent), name): file
            for file in self.files
            for name in re.findall(r"(?m)^func (\w+)\(", read(Path(file)))
        }

    @staticmethod
    def decoy_test(source: str, name: str, left: int, right: int) -> str:
        if "*testing.T" not in source:
            return f"\nfunc Example_{name}() {{\n\t// Output: {right}\n}}\n"
        return f'\nfunc Test_{name}(t *testing.T) {{\n\tt.Errorf("got {left}, want {right}")\n}}\n'
