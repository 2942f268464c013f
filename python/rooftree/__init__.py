"""The floor of an LLM step on a machine, and which operators hold the difference.

Each function does what the command of its name does, and its keyword arguments are that
command's options. `rooftree COMMAND --help` describes them.

    report = rooftree.floor("llama-3.1-8b", machine="rtx-4090", quant="Q4_K_M", context=4096)
    print(report)
    report.total.floor_tokens_per_second
"""

from . import _native
from . import torch as torch
from ._commands import analyze, bench, compare, floor, gate, plan, profile, roofs
from ._errors import Error, UnavailableError
from ._report import Record, Report
from ._timing import time as time

__version__: str = _native.version
# Without time and torch, which would replace the modules of those names.
__all__ = [
    "Error",
    "Record",
    "Report",
    "UnavailableError",
    "analyze",
    "bench",
    "compare",
    "floor",
    "gate",
    "plan",
    "profile",
    "roofs",
]
