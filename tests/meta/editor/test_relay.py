"""benchmarks/relay.py, as the editor of a run."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from editing import evolve
from support import CURING, ROOT, evolving

RELAY = [sys.executable, ROOT / "benchmarks/relay.py"]


def relay(*arguments, reply=""):
    command = [*RELAY, *arguments, "--wait", "60"]
    done = subprocess.run(command, input=reply, text=True, capture_output=True)
    return done.stdout + done.stderr


def test_replies_written_by_hand_make_an_edit(tmp_path):
    folder, hint = tmp_path / "relay", "Mind the {signs}, [bold]all[/] of them."
    server = subprocess.Popen([*RELAY, "serve", folder, "--port", "0"], stdout=subprocess.PIPE, text=True)
    with server, ThreadPoolExecutor() as threads:
        try:
            editor = ["--editor-model", "compat/any", "--editor-base-url", server.stdout.readline().strip()]
            running = threads.submit(
                evolve, tmp_path, evolving(), *editor, "--editor-price", "0,0", "--hint", hint
            )
            first = relay("next", folder)
            assert "===== tool bash(command: string)" in first
            assert hint in first
            assert "Nothing was sent" in relay("reply", folder / "001", reply="@@command ls")
            calls = f"Look.\r\n@@call bash\r\n@@command\r\n{CURING}\r\necho one\r\necho two\r\n"
            second = relay("reply", folder / "001", reply=calls)
            assert "===== result\none\ntwo\n" in second
            assert hint not in second
            assert "ENDED" in relay("reply", folder / "001", "--grace", "0", reply="Change: mind the signs")
            run, _ = running.result()
        finally:
            server.kill()
    assert [(edit["child"], edit["change"]) for edit in run["edits"]] == [(1, "mind the signs")]
    assert run["settings"]["hint"] == hint
    assert len((folder / "usage.tsv").read_text().splitlines()) == 2
