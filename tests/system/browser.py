"""Headless Chromium, by the few commands of WebDriver that the tests need."""

import base64
import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import tempfile
import time

from running import PATIENCE_S, wait_for

ENTER, TAB, RIGHT, SELECT_ALL = "\ue007", "\ue004", "\ue014", "\ue009a\ue000"
STALLS = "409 .Conflict|does not answer|abort"  # which a loaded machine may cause
FLAGS = [
    "--headless=new",
    "--no-sandbox",  # which root cannot have
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # so the page is tried offline
]


class Browser:
    def __init__(self, width=1440, height=810):
        self.folder = tempfile.TemporaryDirectory(
            prefix="aortc-browser-", ignore_cleanup_errors=True
        )
        self.driver = subprocess.Popen(
            ["chromedriver", "--port=0"],
            env={**os.environ, "TMPDIR": self.folder.name, "HOME": self.folder.name},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        try:
            ports = (re.search(r"successfully on port (\d+)", line) for line in self.driver.stdout)
            self.port, self.session = int(next(filter(None, ports))[1]), "/session"
            wishes = {
                "goog:chromeOptions": {"args": FLAGS},
                "goog:loggingPrefs": {"browser": "ALL"},
            }
            self.session += "/" + self.call("", capabilities={"alwaysMatch": wishes})["sessionId"]
            self.resize(width, height)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self.driver.pid, signal.SIGKILL)
        self.driver.communicate()
        self.folder.cleanup()

    def call(self, path, method="POST", **body):
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=2 * PATIENCE_S)
        with contextlib.closing(link):
            link.request(
                method, self.session + path, json.dumps(body) if method == "POST" else None
            )
            reply = link.getresponse()
            value = json.load(reply)["value"]
        assert reply.status == 200, value["message"]
        return value

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=size)

    def open(self, url):
        self.call("/url", url=url)

    def run(self, script, *arguments):
        return self.call("/execute/sync", script=script, args=arguments)

    def element(self, selector):
        """Waits until it is shown and can be used."""
        script = """const found = document.querySelector(arguments[0]);
                    return found && found.checkVisibility() && !found.disabled && found"""
        (name,) = wait_for(lambda: self.run(script, selector), selector).values()
        return f"/element/{name}"

    def click(self, selector):
        self.call(self.element(selector) + "/click")

    def type(self, selector, keys):
        self.call(self.element(selector) + "/value", text=keys)

    def text(self, selector):
        """Empty unless it is shown."""
        script = """const found = document.querySelector(arguments[0]);
                    return found && found.checkVisibility() ? found.innerText || found.value : ''"""
        return self.run(script, selector) or ""

    def wait_for_text(self, selector, pattern):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := re.search(pattern, text := self.text(selector))):
            assert time.monotonic() < deadline, f"{selector} has {text!r}; {self.complaints()}"
            time.sleep(0.1)
        return found

    def complaints(self):
        """The console's warnings and errors since the last call."""
        entries = self.call("/se/log", type="browser")
        grave = [entry for entry in entries if entry["level"] in ("WARNING", "SEVERE")]
        return [entry["message"] for entry in grave if not re.search(STALLS, entry["message"])]

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("/screenshot", "GET")))
