"""What the user has let a repository's tasks have: variables' values, and other packages to read.

A grant is a file in the data folder. Its name is partly random, so a task from elsewhere cannot claim it.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from ..config import data_folder
from ..errors import UserError
from ..utils.files import write_atomically


class Grant(BaseModel):
    values: dict[str, str] = {}  # of the variables given as `--env NAME`
    secrets: list[str] = []  # the parts of those values that are masked
    readable: list[str] = []  # other packages of the repository, which are installed in place


def grant_name(owner: object) -> str:
    """Return the name of the grant that `extend_grant` stored for this owner, if there is one."""
    return min((path.stem for path in _folder().glob(f"{_prefix(owner)}-*.json")), default="")


def read_grant(name: str) -> Grant:
    path = _folder() / f"{name}.json"
    try:
        return Grant(**json.loads(path.read_bytes())) if path.exists() else Grant()
    except (ValueError, TypeError):
        raise UserError(f"{path} is damaged. Put {{}} in it, and give --env again.") from None


def extend_grant(owner: object, values: Mapping[str, str], readable: list[str]) -> str:
    """Store these values and folders, in a file that only the user can read. Return the grant's name."""
    from ..utils.credentials import secrets_in_variables

    name = grant_name(owner) or f"{_prefix(owner)}-{secrets.token_hex(8)}"
    grant = read_grant(name)
    grant.values |= values
    grant.readable = readable
    grant.secrets = sorted(secrets_in_variables(grant.values), key=len, reverse=True)
    write_atomically(_folder() / f"{name}.json", json.dumps(grant.model_dump()))
    return name


def _folder() -> Path:
    return data_folder() / "grants"


def _prefix(owner: object) -> str:
    return hashlib.sha256(os.fsencode(str(owner))).hexdigest()[:16]
