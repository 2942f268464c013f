"""The devices that stand in for a GPU: PoCL, and the test double of NVIDIA's driver."""

import os
import re

import pytest

from program import BUILD, document

DOUBLE = BUILD / "cuda_double"
needs_cuda = pytest.mark.skipif(not DOUBLE.is_dir(), reason="built without nvcc")
_reasons = {entry["id"]: entry["reason"] for entry in document("roofs", "--list")["unavailable"]}
needs_opencl = pytest.mark.skipif(
    "made without" in _reasons.get("opencl", ""),
    reason="built without OpenCL",
)


def on_double(**settings):
    """An environment in which cuda:0 is the double. See tests/cuda_double/card.h."""
    own = {f"CUDA_DOUBLE_{name.upper()}": str(value) for name, value in settings.items()}
    return os.environ | {"LD_LIBRARY_PATH": str(DOUBLE)} | own


def compiled_kernels(program):
    """What ptxas said: (name, architecture) to the bytes of its stack frame and spills."""
    log = (BUILD / f"src/{program}.fatbin.log").read_text()
    entry = r"entry function '(\w+)' for '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill"
    return {(n, sm): int(a) + int(b) for n, sm, a, b in re.findall(entry, log, re.DOTALL)}
