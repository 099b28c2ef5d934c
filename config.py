"""Typed settings and their defaults. Flags win, then CLADEWRIGHT_* variables, then the user's config file."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import platformdirs
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import PydanticCustomError

from .errors import UserError

Shape = TypeVar("Shape", bound=BaseModel)
Count = Annotated[int, Field(ge=1, le=10**9)]
Amount = Annotated[float, Field(gt=0, le=10**7)]
Rate = Annotated[float, Field(ge=0, le=10**6)]
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Commas = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)
OffIsNone = BeforeValidator(lambda value: "none" if value == "off" else value)
Effort = Annotated[Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"], OffIsNone, AnyCase]
Price = Annotated[tuple[Rate, Rate] | None, Commas]
MAX_HINT = 10_000  # characters
# These settings belong to a machine, and not to a run.
LOCAL = ("backoff_seconds", "patience_seconds", "stall_seconds", "sandbox", "engine", "readable", "scheduler")


def _address(given: str | None) -> str | None:
    if given is None:
        return None
    if re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[\w:]+\]):\d{1,5}", given.strip()):
        return given.strip()
    raise PydanticCustomError("address", "Give tcp://HOST:PORT or tls://HOST:PORT")


class Limits(BaseModel):
    """What one trial may use. It is the same for every agent, so a gain is method and not spending."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_steps: Count = 30  # model calls
    max_tokens: Count = 400_000  # input and output, over all calls
    max_reply_tokens: Annotated[int, Field(ge=16, le=10**6)] | None = None  # by default, to suit the model
    max_rounds: Annotated[int, Field(ge=0, le=1000)] = 2  # times sent back after failing the visible tests
    trial_seconds: Amount = 150  # the agent's own time; waiting for the model does not count
    memory_mb: Annotated[int, Field(ge=128, le=10**7)] = 2048
    processes: Annotated[int, Field(ge=8, le=10**5)] = 256  # threads included
    file_mb: Count = 64
    disk_mb: Count = 1024


class Settings(Limits):
    """Everything that a flag, a variable or the config file can set."""

    model: str | None = None  # the embedded model
    base_url: str | None = None
    window: Annotated[int, Field(ge=512)] | None = None
    price: Price = None  # dollars per million input and output tokens
    effort: Effort | None = None  # how much the model thinks; by default, as its provider chooses
    editor_model: str | None = None  # the same as `model`
    editor_base_url: str | None = None
    editor_price: Price = None
    editor_effort: Effort | None = None  # the same as `effort`, if the model is the same

    policy: Annotated[Literal["clade", "hgm", "dgm", "sica", "hill", "aide"], AnyCase] = "clade"
    objective: Annotated[Literal["auto", "pass", "cost", "utility"], AnyCase] = "auto"
    editor: str = "stable"  # or `self`, or an agent
    carry_over: bool = True  # whether the last run's `not shown` winner enters as a candidate
    edit_mode: Annotated[Literal["auto", "agentic", "focused"], AnyCase] = "auto"
    scope: Annotated[Literal["all", "notes"], AnyCase] = "all"  # what edits may change
    hint: Annotated[str, Field(max_length=MAX_HINT), AfterValidator(str.strip)] = ""  # advice for the editor
    budget: Count = 540  # search trials, with an edit counted as five
    generations: Annotated[int, Field(ge=1, le=10**5)] | None = None  # another way to set the budget
    n_per_eval: Count = 5  # trials of each task in a generation
    verdict_repeats: Count | None = None  # without it, the verdict goes on until its answer is clear
    replay: bool = True  # agents share the model's replies to identical requests
    max_cost: Amount = 10
    max_hours: Amount = 10
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None  # 1 for a local model, else 4
    scheduler: Annotated[str | None, AfterValidator(_address)] = None  # Dask's; its workers then do the work
    seed: Annotated[int, Field(ge=0)] = 0

    sandbox: Annotated[Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"], AnyCase] = "auto"
    engine: Annotated[Literal["auto", "podman", "docker"], AnyCase] = "auto"  # for tasks with an image
    readable: Annotated[tuple[Path, ...], Commas] = ()  # more folders that a sandbox may read
    backoff_seconds: Amount = 1  # the first wait after a temporary error; it doubles up to a minute
    patience_seconds: Amount = 3600  # how long one call may keep failing before its trial is left unscored
    stall_seconds: Amount | None = None  # silence after which a call is retried; each back end has a default

    @property
    def has_cost_cap(self) -> bool:
        """Whether the user set `max_cost`, as opposed to leaving the default."""
        return "max_cost" in self.model_fields_set

    def without_editor(self) -> Self:
        """Return a copy for work that needs no second model."""
        return self.adjusted(editor_model=None, editor_base_url=None, editor_effort=None)

    def adjusted(self, **values: Any) -> Self:
        """Return a copy with these values, which do not count as set by the user."""
        return self.model_construct(self.model_fields_set.copy(), **dict(self) | values)


def _variables() -> dict[str, Any]:
    """Return the settings that CLADEWRIGHT_* variables give, in any letter case. An empty one is not set."""
    given = {name.lower(): value for name, value in os.environ.items()}
    return {name: value for name in Settings.model_fields if (value := given.get(f"cladewright_{name}"))}


def data_folder() -> Path:
    chosen = os.environ.get("CLADEWRIGHT_HOME")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_data_path("cladewright")


def config_file() -> Path:
    moved = os.environ.get("CLADEWRIGHT_HOME")
    return (data_folder() if moved else platformdirs.user_config_path("cladewright")) / "config.toml"


def load_settings(**flags: Any) -> Settings:
    """Return the settings from the config file, the variables and the flags. A flag of None was not given."""
    layers = {
        str(config_file()): read_toml(config_file()) if config_file().exists() else {},
        "the CLADEWRIGHT_* variables": _variables(),
        "the options": {name: value for name, value in flags.items() if value is not None},
    }
    values: dict[str, Any] = {}
    for source, layer in layers.items():
        parse(Settings, layer, source)
        if "budget" in layer and "generations" in layer:
            raise UserError(f"`generations` and `budget` both set the budget (in {source}). Give only one.")
        if "budget" in layer:
            values.pop("generations", None)  # or a lower layer would win
        values |= layer
    settings = Settings(**values)
    if settings.sandbox == "none" and flags.get("sandbox") is None:
        raise UserError("Running unconfined is never a stored setting. Remove it, and pass --sandbox none.")
    return settings


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def read_toml(path: Path) -> dict[str, Any]:
    """Return a TOML file's table, with its keys in lower case and `-` as `_`."""
    try:
        table = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    folded = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(folded) < len(table):
        raise UserError(f"{path} sets one key twice, in two spellings. Remove one.")
    return folded


def parse(shape: type[Shape], values: dict[str, Any], source: str) -> Shape:
    """Validate values, and report the first problem as a UserError that names `source`."""
    try:
        return shape(**values)
    except ValidationError as errors:
        # A misspelt key also leaves a key missing, and the spelling is the better hint.
        error = min(errors.errors(), key=lambda error: error["type"] == "missing")
    name = str(error["loc"][0])
    if error["type"] == "missing" and len(error["loc"]) == 1:
        raise UserError(f"`{name}` is not set (in {source}). Add a line `{name} = VALUE`.")
    if error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
        near = difflib.get_close_matches(name, shape.model_fields, 1)
        remedy = (
            f"Did you mean `{near[0]}`?" if near else f"The settings are: {', '.join(shape.model_fields)}."
        )
        raise UserError(f"There is no setting `{name}` (in {source}). {remedy}")
    problem = "Give IN,OUT in dollars per million tokens" if name.endswith("price") else error["msg"]
    raise UserError(f"Bad value {values.get(name)!r:.200} for `{name}` (in {source}). {problem}.")
