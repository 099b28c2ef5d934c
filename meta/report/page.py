"""Writing a run's report from its templates."""

import base64
import hashlib
import shlex
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ...errors import UserError
from ...utils.diffs import readable_diff
from ...utils.files import write_atomically
from ...utils.formatting import duration, money, printable
from ..stats.objectives import UNITS
from ..stats.tokens import PARTS, token_use
from ..store.effects import every_effect, with_verdict
from ..store.ledger import AgentRow, TrialRow
from ..store.runs import Run
from ..store.summary import caveats, replayed_in_words, summarise
from .commands import Commands
from .overview import overview
from .terms import CAUSES, Glossary
from .transcripts import bundles

HERE = Path(__file__).parent
SCRIPTS = ("elements", "run", "transcript", "lineage", "progress", "grid", "trials", "edits", "start")
MEASURED_TASKS = 60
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
    agents, objective = run.ledger.agents(), summary["objective"]
    families = {task["name"]: task["family"] for task in summary["tasks"]}
    trials = run.ledger.trials()
    candidates = [agent["id"] for agent in summary["agents"] if agent["candidate"]]
    commands = Commands(run)
    extras = {
        "handle": shlex.quote(commands.handle),
        "measure": [commands.compare(s["parent"], s["agent"], objective) for s in summary["lineage"]],
        "effects": [
            with_verdict(effect, summary["verdict"])
            for effect in every_effect([agent.parent for agent in agents], trials, families, objective)
        ],
        "from_seed": {n: _diff(agents[0], agents[n]) for n in [*candidates, summary["selected"]] if n},
        "causes": CAUSES,
        "unit": UNITS[objective],
    }
    return {
        "run": {**summary, **extras},
        "overview": overview(run, summary),
        "caveats": caveats(summary),
        "replayed": replayed_in_words(summary["replayed"]),
        "tokens": _tokens(run, trials, summary["selected"]),
        "glossary": Glossary(),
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


def _diff(before: AgentRow, after: AgentRow) -> str:
    return readable_diff(*({name: text.encode() for name, text in a.genome.items()} for a in (before, after)))


def _tokens(run: Run, trials: list[TrialRow], winner: int) -> list[dict[str, float]]:
    """Return the mean tokens of a trial by part: the seed's and, on the same tasks, the winner's."""
    scored = [trial for trial in trials if trial.outcome != "unscored" and trial.phase != "control"]
    latest = [{t.task: t for t in scored if t.agent == agent} for agent in sorted({0, winner})]
    tasks = [task for task in latest[-1] if task in latest[0]][-MEASURED_TASKS:]
    uses = [[token_use(run.transcript("trial", own[task].id)[0]) for task in tasks] for own in latest]
    means = [{part: fmean(use[part] for use in own) for part in PARTS} for own in uses if own]
    return means if all(any(mean.values()) for mean in means) else []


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
        "count": "{:,}".format,
        "moment": lambda seconds: time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds)),
    }
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates
