"""PyTorch's profiler, with a Rooftree report as its result. Only profile() imports torch."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Unpack

from ._commands import analyze
from ._errors import Error
from ._options import AnalyzeOptions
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
def profile(**options: Unpack[AnalyzeOptions]) -> Iterator[Profile]:
    """Profiles the block, with the operators' shapes. The options are those of `analyze`.

        with rooftree.torch.profile() as p:
            model(ids)
        print(p.report)

    Run the model once before, since a first call is slow.
    """
    import torch

    result = Profile()
    with torch.profiler.profile(record_shapes=True) as profiler:
        yield result
        on_gpu = torch.cuda.is_initialized()
        if on_gpu:
            torch.cuda.synchronize()
    if not on_gpu and not any(map(options.get, ("machine", "bandwidth"))):
        options["machine"] = "local"
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        profiler.export_chrome_trace(str(trace))
        result._report = analyze(trace, **options)
