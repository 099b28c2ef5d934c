"""Writing a run's report from its templates."""

import base64
import hashlib
import shlex
import time
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ...errors import UserError
from ...utils.diffs import readable_diff
from ...utils.files import write_atomically
from ...utils.formatting import duration, money, printable
from ..store.runs import Run, runs_folder
from ..store.summary import caveats, summarise
from .transcripts import bundles

HERE = Path(__file__).parent
SCRIPTS = ("elements", "run", "transcript", "lineage", "progress", "grid", "edits", "start")
FILE_NAME = "report.html"
SIGNATURE = b'<meta name="generator" content="Cladewright">'


def write_report(run: Run, out: Path | None = None) -> Path:
    """Write the report, by default in the run's folder. It replaces an earlier report, and no other file."""
    path = out.expanduser().resolve() if out else run.folder / FILE_NAME
    try:
        if path.exists() and not _is_replaceable(path):
            raise UserError(f"{path} exists and is not a report. Give --out the name of a new file.")
        write_atomically(path, _templates().get_template("page.html").generate(_contents(run)), durable=False)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Name another place with `cladewright report --out FILE`."
        ) from None
    return path


def remove_report(run: Run) -> None:
    """Delete the report in the run's folder, so that a failure to write a new one leaves no outdated one."""
    if _is_replaceable(run.folder / FILE_NAME):
        (run.folder / FILE_NAME).unlink()


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(500)
    return not start or SIGNATURE in start


def _contents(run: Run) -> dict[str, Any]:
    summary = summarise(run)
    style = (HERE / "style.css").read_text("utf-8")
    script = "\n".join((HERE / "scripts" / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    listed = (runs_folder() / run.id).resolve() == run.folder
    handle = run.id if listed else shlex.quote(str(run.folder))  # how a command names this run
    return {
        "run": {**summary, "handle": handle, "change": _change(run, summary["selected"])},
        "caveats": caveats(summary),
        "bundles": bundles(run, summary),
        "written": time.time(),
        "style": Markup(style),
        "script": Markup(script),
        # The browser runs this script and this style sheet and nothing else, and may fetch nothing.
        "policy": Markup(
            f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
            "img-src data:; base-uri 'none'; form-action 'none'"
        ),
    }


def _change(run: Run, selected: int) -> str:
    if not selected:
        return ""
    agents = run.ledger.agents()
    seed, winner = ({name: text.encode() for name, text in agents[n].genome.items()} for n in (0, selected))
    return readable_diff(seed, winner)


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,  # Markup is our own
    )
    templates.filters |= {
        "money": money,
        "duration": duration,
        "quoted": shlex.quote,
        "count": "{:,}".format,
        "moment": lambda seconds: time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds)),
    }
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates
