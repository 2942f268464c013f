"""PyTorch's profiler, with a Rooftree report as its result. Only profile() imports torch."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Unpack

from ._commands import analyze, roofs
from ._errors import Error
from ._jobs import job_of
from ._options import AnalyzeOptions, Path
from ._report import Report

__all__ = ["Profile", "profile"]


class Profile:
    """What `with profile() as p` gives."""

    _report: Report | None = None

    @property
    def report(self) -> Report:
        """The operators that ran inside the block."""
        if self._report is None:
            raise Error("the report is made when the `with` block ends without an exception")
        return self._report


@contextmanager
def profile(*, trace: Path | None = None, **options: Unpack[AnalyzeOptions]) -> Iterator[Profile]:
    """Profiles the block, with the operators' shapes. The options are those of `analyze`.

        with rooftree.torch.profile() as p:
            model(ids)
        print(p.report)

    Run the model once before, since a first call is slow. `trace` is a file to keep the trace.
    """
    import torch

    # Mistyped names are refused before the work is done.
    job_of("analyze", {"FILE": "-", **options, "machine": None})
    if machine := options.get("machine"):
        roofs(machine=machine)
    result = Profile()
    with torch.profiler.profile(record_shapes=True) as profiler:
        yield result
        on_gpu = torch.cuda.is_initialized()
        if on_gpu:
            torch.cuda.synchronize()
    if not on_gpu and not any(map(options.get, ("machine", "bandwidth"))):
        options["machine"] = "local"
        if torch.get_num_threads() < len(os.sched_getaffinity(0)):
            options.setdefault("threads", torch.get_num_threads())
    with tempfile.TemporaryDirectory() as folder:
        path = os.fspath(trace or os.path.join(folder, "trace.json"))
        profiler.export_chrome_trace(path)
        result._report = analyze(path, **options)
