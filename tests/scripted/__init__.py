"""A loopback server that plays a model in four providers' protocols, and rejects what they reject.

with Scripted(lambda seen: Say("Done.")) as server:
    model = connect(server.spec("anthropic"))  # with Scripted.ENV in the environment
"""

from .script import Fault, Say, Verbatim
from .server import BACKENDS, WINDOW, Scripted

__all__ = ["BACKENDS", "WINDOW", "Fault", "Say", "Scripted", "Verbatim"]
