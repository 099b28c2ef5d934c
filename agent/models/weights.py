"""Downloading a model's weights and quantising them, once. Runs in the embedded back end's child process."""

import fcntl
import os
import shutil
import threading
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mistralrs
from huggingface_hub import cached_assets_path

from .base import ProgressCallback
from .errors import FatalModelError

_QUANTISATION = "Q4K"
_SETTINGS = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.*",
]
_WEIGHTS = ["model*.safetensors", "model.safetensors.index.json"]


def prepare(model_id: str, progress: ProgressCallback) -> Path:
    """Return the folder with the quantised weights, which is made atomically on first use."""
    source = Path(model_id).resolve() if Path(model_id).is_dir() else None
    if source is None and Path(model_id).is_absolute():
        raise FatalModelError(f"There is no folder {model_id}. Give a model's folder or its Hugging Face id.")
    try:
        home = cached_assets_path("cladewright", namespace="quantised", subfolder=Path(model_id).name)
        target = home / _version_of(model_id, source)
        if not target.exists():
            with (home / "lock").open("w") as lock:
                progress("Preparing the model", 0, 0)
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not target.exists():
                    _quantise(source or _download(model_id, progress), target, progress)
    except OSError as error:
        raise FatalModelError(
            f"Cannot store {model_id} ({error}). Free some space, or set HF_HOME."
        ) from None
    return target


def _version_of(model_id: str, source: Path | None) -> str:
    patterns = _SETTINGS + _WEIGHTS
    files = sorted(path for pattern in patterns for path in source.glob(pattern)) if source else []
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    digest = sha256(repr(stamps or model_id).encode()).hexdigest()[:12]
    return f"{_QUANTISATION}-{version('mistralrs')}-{digest}"


def _download(hub_id: str, progress: ProgressCallback) -> Path:
    from huggingface_hub import errors, snapshot_download
    from tqdm import tqdm  # type: ignore[import-untyped]

    one_report_at_a_time = threading.Lock()

    class Bar(tqdm):  # type: ignore[misc]
        def display(self, *args: Any, **kwargs: Any) -> None:
            # The hub has three bars: files, bytes on the wire, and bytes on disk, which is ours.
            if self.unit == "B" and self.total and "bytes" not in self.desc:
                with one_report_at_a_time:
                    progress(f"Downloading {hub_id}", int(self.n), int(self.total))

    try:
        return Path(snapshot_download(hub_id, allow_patterns=_SETTINGS + _WEIGHTS, tqdm_class=Bar))
    except errors.GatedRepoError:
        raise FatalModelError(
            f"{hub_id} is gated. Accept its terms on Hugging Face, and set HF_TOKEN."
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise FatalModelError(
            f"{hub_id} is neither a folder nor a model on Hugging Face. Check --model."
        ) from None
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise FatalModelError(
            f"Cannot download {hub_id} ({cause}). Check its name and the network."
        ) from None


def _quantise(source: Path, target: Path, progress: ProgressCallback) -> None:
    for needed in ("config.json", "tokenizer.json", "*.safetensors"):
        if not any(source.glob(needed)):
            raise FatalModelError(
                f"{source} has no {needed}. The embedded back end needs a model in safetensors form."
            )
    progress("Quantising the model (once only)", 0, 0)
    draft = target.with_name("draft")
    shutil.rmtree(draft, ignore_errors=True)  # from an attempt that was killed
    draft.mkdir()
    # BF16, because F32 takes half as much memory again.
    weights: Any = mistralrs.Which.Plain(
        str(source), dtype=mistralrs.ModelDType.BF16, write_uqff=str(draft / "model.uqff")
    )
    mistralrs.Runner(weights, in_situ_quant=_QUANTISATION, token_source="none")
    for template in source.glob("chat_template.*"):
        shutil.copyfile(template, draft / template.name)
    for path in draft.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
    draft.rename(target)
