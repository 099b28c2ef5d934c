"""Removing a folder that untrusted code has written to."""

import shutil
import subprocess
from pathlib import Path


def remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):  # locked or nested very deep; neither command follows a link
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], stderr=subprocess.DEVNULL, check=False)
