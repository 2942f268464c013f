"""Runs a command on a thread of its own, which it may pin, while the caller's thread watches."""

import os
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from . import _native
from ._errors import Error
from ._report import Report
from ._words import words_by_keyword

PROGRAM = Path(__file__).with_name("bin") / "rooftree"
_SECONDS_BETWEEN_UPDATES = 0.2
# Measurements would spoil each other, and an interruption is for the whole process.
_one_at_a_time = threading.Lock()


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


def run(command: str, keywords: Mapping[str, object]) -> Report:
    for keyword in ("output", "format"):
        if keyword in keywords:
            raise Error(f"{command}() has no argument '{keyword}'; use the report's save()")
    job = _native.Job(command, words_by_keyword(keywords), os.fsencode(PROGRAM))
    with _one_at_a_time, ThreadPoolExecutor(1, "rooftree") as worker:
        try:
            result = worker.submit(job.run)
            _watch(job, result)
        finally:
            job.stop()
    exit_code = result.result()
    if not job.has_result():
        raise Error("; ".join(job.diagnostics()))
    for message in job.diagnostics():
        print(f"rooftree: {message}", file=sys.stderr)
    return Report(job, exit_code, bool(keywords.get("wide")), bool(keywords.get("explain")))
