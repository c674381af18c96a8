"""Chromium without a window, driven through its DevTools pipe."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile

from support import eventually

KEYS = {"Tab": (9, ""), "Enter": (13, "\r")}
FLAGS = (
    *("--remote-debugging-pipe", "--disable-gpu", "--window-size=1280,900", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
)


@contextlib.contextmanager
def browse(file):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # The pipe is the descriptors 3 and 4.
        script = 'exec chromium-headless-shell "$@" 3<&0 4>&1 </dev/null >&2'
        command = ["sh", "-c", script, "sh", *FLAGS, f"--user-data-dir={profile}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, **pipes, start_new_session=True) as process:
            try:
                yield Page(process, file)
            finally:
                os.killpg(process.pid, signal.SIGKILL)


class Page:
    """`problems` has what the page threw or logged, and `requests` what it tried to load."""

    def __init__(self, process, file):
        self._process, self._unread, self._session = process, b"", {}
        self.problems, self.requests = [], []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send("Page.navigate", url=file.as_uri())
        is_loaded = "location.protocol == 'file:' && document.readyState == 'complete'"
        eventually(lambda: self.ask(is_loaded), pause=0.05)

    def ask(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.ask(f"{found}.map((element) => element.textContent)")

    def press(self, *keys, shift=False):
        for key in keys:
            code, text = KEYS.get(key, (0, key))
            facts = {"key": key, "windowsVirtualKeyCode": code, "modifiers": 8 * shift}
            self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **facts)
            self.send("Input.dispatchKeyEvent", type="keyUp", **facts)

    def choose(self, text, *, back=False):
        """Go by Tab to the control that has this text, and press Enter."""
        for _ in range(20):
            self.press("Tab", shift=back)
            if self.ask("document.activeElement.textContent") == text:
                return self.press("Enter")
        raise AssertionError(f"Tab does not lead to {text!r}")

    def send(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self._session}
        os.write(self._process.stdin.fileno(), json.dumps(request).encode() + b"\0")
        while "id" not in (message := self._receive()):
            if message["method"] in ("Runtime.exceptionThrown", "Log.entryAdded"):
                self.problems.append(message["params"])
            elif message["method"] == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            more = os.read(self._process.stdout.fileno(), 2**20)
            assert more, "The browser has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
