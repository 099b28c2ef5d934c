"""Time everything. Use an idle machine.

python benchmarks/run.py [overhead] [commands] [repl] [report] [streaming] [diffs] [throughput]
                         [replay] [--peer PYTHON | --no-peer]
"""

import argparse
import subprocess
import sys
from pathlib import Path

import commands
import overhead
import throughput
from harness import scratch

PEER = "mini-swe-agent==2.4.6"


def install_peer(folder: Path) -> Path:
    print(f"Installing {PEER} in an environment of its own")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", PEER, "pytest"], check=True)
    return folder / "bin/python"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        default=["overhead", "commands", "repl", "report", "streaming", "diffs", "throughput", "replay"],
    )
    parser.add_argument("--peer", type=Path, help="a Python that already has mini-swe-agent and pytest")
    parser.add_argument("--no-peer", action="store_true")
    given = parser.parse_args()
    for part in given.parts:
        with scratch() as folder:
            if part == "overhead":
                peer = None if given.no_peer else given.peer or install_peer(folder / "peer-env")
                overhead.main(folder, peer and peer.absolute())
            elif part in ("repl", "report", "streaming", "diffs", "replay"):
                subprocess.run([sys.executable, Path(__file__).with_name(f"{part}.py")], check=True)
            else:
                {"commands": commands, "throughput": throughput}[part].main(folder)
