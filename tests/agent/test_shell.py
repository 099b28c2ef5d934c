"""A command's time limit."""

import os
import signal
import subprocess
import sys
import time

from support import wait_until

from cladewright.agent import shell


def test_a_command_is_stopped_at_its_limit():
    assert shell.run("sleep 60", 0.7) == (None, "\n[stopped after 0.7 s]")


def test_a_pause_for_the_users_answer_does_not_count(tmp_path):
    command = "sleep .1; touch started; until test -e answered; do sleep .1; done; sleep .2"
    program = f"from cladewright.agent import shell; print(shell.run({command!r}, 3).code)"
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, stdout=subprocess.PIPE) as guest:
        wait_until((tmp_path / "started").exists)
        os.kill(guest.pid, signal.SIGSTOP)
        time.sleep(3.5)
        os.kill(guest.pid, signal.SIGCONT)
        (tmp_path / "answered").touch()
        assert guest.communicate()[0] == b"0\n"
