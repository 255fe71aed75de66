"""Tells a callback, or draws a bar for, how far a long call has come."""

from __future__ import annotations

import math
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from bayesweave import _core
from bayesweave.errors import ModelError

_QUIET_SECONDS = 1.0


class Progress(NamedTuple):
    """How far a stage of a call has come. `done` starts again with each stage."""

    done: int
    total: int | None
    """None if it is not known beforehand."""
    unit: str
    """What is counted: "draws", "sweeps", "rows", "steps" or "iterations"."""


Reporter: TypeAlias = Callable[[Progress], object] | bool | None
"""A callback; True for a bar; False for none; None for a bar where someone can watch it."""


class _Calls(threading.local):
    running: reporting | None = None


_calls = _Calls()


class reporting:
    """The context of a call that takes `progress=`."""

    __slots__ = ("_listener", "_outer", "_stage")

    def __init__(self, reporter: Reporter) -> None:
        self._listener: Any = reporter
        if callable(reporter):
            self._stage = _core.current_progress()[0]
        elif reporter is not None and not isinstance(reporter, bool):
            raise ModelError(f"progress is a function, True, False or None, not {reporter!r}")

    def __enter__(self) -> reporting:
        self._outer, _calls.running = _calls.running, self
        return self

    def __exit__(self, error: object, *_: object) -> None:
        _calls.running = self._outer
        if isinstance(self._listener, _Bar):
            self._listener.close()
        elif error is None and callable(self._listener):
            stage, _running, progress = _current()
            if stage != self._stage:
                self._listener(progress)

    def report(self, progress: Progress) -> None:
        if self._listener is None or self._listener is True:
            self._listener = _Bar(delay=0 if self._listener else _QUIET_SECONDS)
        if self._listener is not False:
            self._listener(progress)


class _Bar:
    """On standard error. With a delay, it is drawn only where someone can watch it."""

    def __init__(self, delay: float) -> None:
        self._due = time.monotonic() + delay if not delay or _is_watched() else math.inf
        self._drawn: Any = None

    def __call__(self, progress: Progress) -> None:
        if time.monotonic() < self._due:
            return
        from tqdm import tqdm

        done, total, unit = progress
        bar = self._drawn
        if bar is None or bar.total != total or bar.n > done:
            self.close()
            self._drawn = tqdm(
                initial=done, total=total, unit=f" {unit}", unit_scale=True, leave=False, miniters=0
            )
        else:
            bar.update(done - bar.n)

    def close(self) -> None:
        if self._drawn is not None:
            self._drawn.close()


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook's cell."""
    is_terminal = getattr(sys.stderr, "isatty", bool)
    return type(sys.stderr).__module__.startswith("ipykernel") or is_terminal()


def _current() -> tuple[int, bool, Progress]:
    stage, is_running, done, total, unit = _core.current_progress()
    return stage, is_running, Progress(done, total or None, unit)


def tick(progress: Progress | None = None) -> None:
    """Reports the core's stage, or one that Python counts. The core calls it 20 times a second."""
    call = _calls.running
    if call is None:
        return
    if progress is None:
        _, is_running, progress = _current()
        if not is_running:
            return
    _calls.running = None  # the callback may itself use the library
    try:
        call.report(progress)
    finally:
        _calls.running = call
