"""What the user has let a repository's tasks have. It is in the data folder, so no task can claim it."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ..config import data_folder
from ..errors import UserError
from ..utils.files import write_atomically


class Grant(BaseModel):
    values: dict[str, str] = {}  # of the variables given as `--env NAME`
    secrets: list[str] = []  # the parts of those values that are masked
    readable: list[str] = []  # other packages of the repository, which are installed in place


def grant_for(origin: str) -> Grant:
    path = _file(origin)
    try:
        return Grant(**json.loads(path.read_bytes())) if path.exists() else Grant()
    except (ValueError, TypeError, ValidationError):
        raise UserError(f"{path} is damaged. Delete it, and give --env again.") from None


def extend_grant(origin: str, values: Mapping[str, str], readable: list[str]) -> None:
    """Store these values and folders, in a file that only the user can read."""
    from ..utils.credentials import secrets_in_variables

    grant = grant_for(origin)
    grant.values |= values
    grant.readable = readable
    grant.secrets = sorted(secrets_in_variables(grant.values), key=len, reverse=True)
    write_atomically(_file(origin), json.dumps(grant.model_dump()))


def _file(origin: str) -> Path:
    return data_folder() / "grants" / f"{hashlib.sha256(os.fsencode(origin)).hexdigest()[:16]}.json"
