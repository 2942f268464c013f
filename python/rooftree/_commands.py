from collections.abc import Iterable
from typing import Unpack

from ._jobs import run
from ._options import (
    AnalyzeOptions,
    BenchOptions,
    CompareOptions,
    FloorOptions,
    GateOptions,
    Path,
    PlanOptions,
    ProfileOptions,
    RoofsOptions,
)
from ._report import Report


def floor(model: Path, **options: Unpack[FloorOptions]) -> Report:
    """Calculates the least time that a step can take, from a model's shapes alone.

    `model` is a GGUF file, a Hugging Face folder or config.json, "hf:org/name" or a preset.
    A list for `context`, `batch`, `quant`, `kv` or `machine` makes a sweep, whose results are in
    `report.runs`.

        floor("llama-3.1-8b", machine="rtx-4090", quant="Q4_K_M", context=4096)
    """
    return run("floor", {"MODEL": model, **options})


def analyze(file: Path | Iterable[Path] | Report, **options: Unpack[AnalyzeOptions]) -> Report:
    """Places another program's log or trace on the roofline, or reopens a saved report.

    The traces of several ranks may be a list of files, or a folder.

        analyze("trace.json.gz", model="qwen3-8b")
    """
    return run("analyze", {"FILE": file, **options})


def roofs(**options: Unpack[RoofsOptions]) -> Report:
    """Measures this machine's peak FLOP/s and memory bandwidth, and caches them.

    `machine` shows a machine of the catalogue instead, and `list=True` names those.
    """
    return run("roofs", options)


def plan(spec: str, **options: Unpack[PlanOptions]) -> Report:
    """Gives one operator's FLOPs, bytes, floor, kernel and scratch memory. Nothing runs.

    plan("attention tokens=64k q_heads=32 kv_heads=4 head_dim=128", machine="h100-sxm")
    """
    return run("plan", {"OP": spec, **options})


def bench(spec: str, **options: Unpack[BenchOptions]) -> Report:
    """Checks and times one operator on Rooftree's kernels. Lists in `spec` make a sweep.

    bench("matmul m=1,4,128 n=4096 k=4096 weights=q4_0")
    """
    return run("bench", {"OP": spec, **options})


def profile(model: Path | None = None, **options: Unpack[ProfileOptions]) -> Report:
    """Runs one step of a model on Rooftree's kernels, and times each operator.

    profile("model.gguf", context=4096)
    """
    return run("profile", {"MODEL": model, **options})


def compare(a: Path | Report, b: Path | Report, **options: Unpack[CompareOptions]) -> Report:
    """Says whether `b` is faster than `a`, slower or the same, row by row.

    Both are reports, files that `analyze` reads or, with `run=True`, shell commands to run in turn.
    A slower row raises nothing: read `report.verdict` or `report.exit_code`.
    """
    return run("compare", {"A": a, "B": b, **options})


def gate(policy: Path, **options: Unpack[GateOptions]) -> Report:
    """Decides whether a new kernel may replace an old one, by the rules in a TOML file.

    Like the command, it writes its evidence to a new file. A failed gate raises nothing: read
    `report.verdict` or `report.exit_code`.
    """
    return run("gate", {"POLICY": policy, **options})
