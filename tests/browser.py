"""Drives a headless Chromium by its DevTools protocol, over a pair of pipes."""

import base64
import json
import os
import subprocess
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # it refuses to run as root with one
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    def __init__(self, folder: str) -> None:
        # It wants the pipes as descriptors 3 and 4.
        script = 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        self.process = subprocess.Popen(
            ["sh", "-c", script, "sh", *FLAGS, f"--user-data-dir={folder}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        assert self.process.stdin
        assert self.process.stdout
        self.requests, self.replies = self.process.stdin, self.process.stdout
        self.unread = b""
        self.events: list[Any] = []
        self.session: dict[str, Any] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        self.session = {}
        self.call("Browser.close")
        self.process.communicate(timeout=60)

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            more = os.read(self.replies.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method: str, **params: Any) -> Any:
        request = {"id": 1, "method": method, "params": params} | self.session
        self.requests.write(json.dumps(request).encode() + b"\0")
        while "id" not in (reply := self.receive()):
            pass
        assert "result" in reply, reply
        return reply["result"]

    def seen(self, *methods: str) -> list[Any]:
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(
        self, path: Path, width: int = 1280, height: int = 2400, scheme: str = "light"
    ) -> None:
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[preference])
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def evaluate(self, expression: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector: str) -> Any:
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)"
        )

    def settle(self) -> None:
        """Waits until what has been done so far is on the screen."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def mouse(self, kind: str, x: float, y: float, clicks: int = 1) -> None:
        held = {"button": "left", "buttons": int(kind != "mouseReleased"), "clickCount": clicks}
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **held)

    def box(self, selector: str) -> Any:
        element = f"document.querySelector({selector!r})"
        self.evaluate(f"{element}.scrollIntoView({{block: 'nearest'}})")
        return self.evaluate(f"{element}.getBoundingClientRect().toJSON()")

    def drag(self, selector: str, start: float, end: float, clicks: int = 1) -> None:
        """Across the first such element, between two distances in pixels from its left."""
        box = self.box(selector)
        for kind, x in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            self.mouse(kind, box["x"] + x, box["y"] + box["height"] / 2, clicks)
        self.settle()

    def click(self, selector: str, clicks: int = 1) -> None:
        middle = self.box(selector)["width"] / 2
        self.drag(selector, middle, middle, clicks)

    def press(self, key: str) -> None:
        text = {"Enter": "\r"}.get(key, key)
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def enter(self, selector: str, text: str) -> None:
        """Replaces what a field has, and presses Enter."""
        self.evaluate(f"(e => (e.focus(), e.select()))(document.querySelector({selector!r}))")
        self.call("Input.insertText", text=text)
        self.press("Enter")

    def screenshot(self, path: Path) -> None:
        self.settle()
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
