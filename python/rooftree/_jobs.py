"""Runs a command on a thread of its own, which it may pin, while the caller's thread watches."""

import atexit
import os
import sys
import tempfile
import threading
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack
from pathlib import Path

from . import _native
from ._errors import Error
from ._report import Report
from ._words import words_by_keyword

PROGRAM = Path(__file__).with_name("bin") / "rooftree"
_SECONDS_BETWEEN_UPDATES = 0.2


class _Runner:
    """Jobs take turns: measurements would spoil each other, and an interruption stops all."""

    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)
        atexit.register(self._end)

    def forget(self) -> None:
        self._turn = threading.Lock()
        self._running: _native.Job | None = None

    def _end(self) -> None:
        if job := self._running:
            job.stop()
            with self._turn:
                pass

    def run(self, job: _native.Job) -> int:
        result = Future[int]()

        # The turn ends with the work, even if a second Ctrl-C has ended the wait for it.
        def work() -> None:
            with self._turn:
                self._running = job
                try:
                    if result.set_running_or_notify_cancel():
                        result.set_result(job.run())
                except Exception as error:
                    result.set_exception(error)
                finally:
                    self._running = None

        try:
            threading.Thread(target=work, name="rooftree", daemon=True).start()
            _watch(job, result)
        finally:
            job.stop()
            if not result.cancel():
                wait([result])
        return result.result()


_runner = _Runner()


def _watch(job: _native.Job, result: Future[int]) -> None:
    is_seen = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    width = 0
    try:
        while not wait([result], _SECONDS_BETWEEN_UPDATES).done:
            task, fraction = job.progress()
            if is_seen and task:
                line = f"{task} {min(fraction, 1):4.0%}"
                width = max(width, len(line))
                print(f"\r{line:{width}}", end="", file=sys.stderr, flush=True)
    finally:
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)


def job_of(command: str, keywords: Mapping[str, object]) -> _native.Job:
    """Checks the names of the keywords. Nothing runs yet."""
    for keyword in ("output", "format"):
        if keyword in keywords:
            raise Error(f"{command}() has no argument '{keyword}'; use the report's save()")
    return _native.Job(command, words_by_keyword(keywords), os.fsencode(PROGRAM))


def run(command: str, keywords: Mapping[str, object]) -> Report:
    with ExitStack() as folders:
        given = dict(keywords)
        for keyword, value in keywords.items():
            if isinstance(value, Report):
                folder = folders.enter_context(tempfile.TemporaryDirectory())
                given[keyword] = path = Path(folder, f"{keyword.lower()}.json")
                value.save(path)
        job = job_of(command, given)
        exit_code = _runner.run(job)
    if not job.has_result():
        raise Error("; ".join(job.diagnostics()))
    for message in job.diagnostics():
        print(f"rooftree: {message}", file=sys.stderr)
    return Report(job, exit_code, bool(keywords.get("wide")), bool(keywords.get("explain")))
