"""Headless Firefox, driven over WebDriver BiDi, which needs no driver program."""

import itertools
import json
import os
import shutil
import subprocess
from contextlib import closing, contextmanager

import websocket
from support import wait_until

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")
PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}


@contextmanager
def open_firefox(profile):
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [PROGRAM, "--headless", "--offline", "--profile", profile, "--remote-debugging-port", "0"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}, **quiet) as process:
        try:
            address = profile / "WebDriverBiDiServer.json"
            wait_until(lambda: address.exists() and address.stat().st_size, 120)
            url = "ws://{ws_host}:{ws_port}/session".format_map(json.loads(address.read_text()))
            options = {"suppress_origin": True, "http_no_proxy": ["*"]}
            with closing(websocket.create_connection(url, 120, **options)) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


class Firefox:
    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self.errors = []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = self._call("browsingContext.create", type="tab")["context"]

    def visit(self, path, width=1280):
        self._call("browsingContext.setViewport", context=self._tab, viewport={"width": width, "height": 850})
        self._call("browsingContext.navigate", context=self._tab, url=path.as_uri(), wait="complete")

    def value(self, expression):
        script = f"JSON.stringify(({expression}) ?? null)"
        found = self._call(
            "script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=False
        )
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    def _call(self, method, **parameters):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": parameters}))
        while (reply := json.loads(self._socket.recv()))["type"] == "event":
            self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]
