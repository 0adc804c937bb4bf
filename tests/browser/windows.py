"""The same few actions in Chromium and in Firefox.

Playwright cannot drive the Firefox that Debian ships, so that one is told what to do by its own protocol,
Marionette, which needs no driver.
"""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

PATIENCE = 60


def until(condition):
    """Wait for `condition()` to give something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return found


class Chromium:
    def __init__(self, page, downloads):
        self.page, self.downloads = page, downloads
        page.on("download", lambda file: file.save_as(downloads / file.suggested_filename))
        self.goto, self.click, self.back, self.evaluate = page.goto, page.click, page.go_back, page.evaluate

    def tabs(self):
        return len(self.page.context.pages)


class Firefox:
    def __init__(self, stream, downloads):
        self.stream, self.downloads = stream, downloads
        self._receive()
        self._send("NewSession")
        self._send("SetWindowRect", width=1280, height=900)

    def goto(self, url):
        self._send("Navigate", url=url)

    def click(self, selector):
        (element,) = self._send("FindElement", using="css selector", value=selector)["value"].values()
        self.evaluate(
            f"document.querySelector({selector!r}).scrollIntoView({{block: 'center', behavior: 'instant'}})"
        )
        self._send("ElementClick", id=element)

    def back(self):
        self._send("Back")

    def evaluate(self, expression):
        return self._send("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def tabs(self):
        return len(self._send("GetWindowHandles"))

    def _send(self, command, **arguments):
        message = json.dumps([0, 0, f"WebDriver:{command}", arguments]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        *_, error, answer = self._receive()
        assert not error, error
        return answer

    def _receive(self):
        length = b""
        while (byte := self.stream.read(1)).isdigit():
            length += byte
        return json.loads(self.stream.read(int(length)))


@contextmanager
def firefox(program, profile, downloads):
    settings = {
        "marionette.port": 0,  # any that is free
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "pdfjs.disabled": True,  # or a saved PDF would also open
    }
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items())
    (profile / "user.js").write_text("".join(lines), encoding="ascii")
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            file = profile / "MarionetteActivePort"
            port = int(until(lambda: file.exists() and file.read_text(encoding="ascii")))
            with (
                socket.create_connection(("127.0.0.1", port), PATIENCE) as line,
                line.makefile("rwb") as stream,
            ):
                yield Firefox(stream, downloads)
        finally:
            process.terminate()
