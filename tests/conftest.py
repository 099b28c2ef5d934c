import os

import pytest
from hypothesis import HealthCheck, settings
from scripted import Scripted
from support import PROVIDER_VARIABLES

# The same examples every time, however busy the machine is.
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test gets a data folder of its own, dummy keys, and none of the machine's."""
    for name in list(os.environ):
        if name.startswith(PROVIDER_VARIABLES):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    own = {"CLADEWRIGHT_HOME": str(folder), "CLADEWRIGHT_BACKOFF_SECONDS": "0.01"}
    for name, value in (Scripted.ENV | own).items():
        monkeypatch.setenv(name, value)
    return folder
