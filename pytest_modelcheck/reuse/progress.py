"""A passing line on the terminal for a gate that takes a while."""

import threading
import time
from contextlib import suppress
from typing import TextIO

_QUIET_SECONDS = 2.0
# Drawn after pytest's own dots: save the cursor, stop wrapping, clear, write, and undo both.
_DRAW = "\x1b7\x1b[?7l\x1b[K{}\x1b[?7h\x1b8"


class Progress:
    def __init__(self, terminal: TextIO | None) -> None:
        self._terminal = terminal
        self.done = self.total = 0

    def __enter__(self) -> None:
        self.done = self.total = 0
        if self._terminal:
            self._stop = threading.Event()
            self._thread = threading.Thread(target=self._show, args=(self._stop,), daemon=True)
            self._thread.start()

    def __exit__(self, *error: object) -> None:
        if self._terminal:
            self._stop.set()
            self._thread.join()

    def _show(self, stop: threading.Event) -> None:
        began = time.monotonic()
        if stop.wait(_QUIET_SECONDS):
            return None
        while True:
            self._draw(self._line(time.monotonic() - began))
            if stop.wait(0.25):
                return self._draw("")

    def _line(self, elapsed: float) -> str:
        if self.done >= self.total:
            return f" [modelcheck: scoring, {elapsed:.0f} s]"
        text = f"{self.done:,}/{self.total:,} fits"
        if self.done:
            left = elapsed * (self.total - self.done) / self.done
            text += f", {left / 60:.0f} min left" if left > 120 else f", {left:.0f} s left"
        return f" [modelcheck: {text}]"

    def _draw(self, text: str) -> None:
        assert self._terminal is not None
        with suppress(OSError):
            self._terminal.write(_DRAW.format(text))
            self._terminal.flush()
