"""Runs Rooftree and its peers in turn, and prints the ratios as Markdown.

Each ratio is of two neighbouring runs, and their order swaps every round, so that a machine whose
speed drifts favours neither. Run nothing else meanwhile.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from llama_peer import LlamaBench
from processes import document, rooftree
from roof_peers import Likwid, OpenBlas, clpeak

NEW_TOKENS = 128
PROMPT_TOKENS = 512


@dataclass
class Contest:
    name: str
    unit: str  # a rate: more is better
    ours: Callable[[], float]
    peer: Callable[[], float]
    pairs: list[tuple[float, float]] = field(default_factory=list)

    def play(self) -> None:
        if len(self.pairs) % 2 == 0:
            ours, peer = self.ours(), self.peer()
        else:
            peer, ours = self.peer(), self.ours()
        self.pairs.append((ours, peer))

    def row(self) -> str:
        scale = 1e9 if self.unit.startswith("G") else 1
        ours, peer = (statistics.median(side) / scale for side in zip(*self.pairs, strict=True))
        ratios = [ours / peer for ours, peer in self.pairs]
        return (
            f"| {self.name} | {self.unit} | {ours:.1f} | {peer:.1f} "
            f"| {statistics.median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f} |"
        )


def model_contests(llama: LlamaBench) -> list[Contest]:
    def decode(depth: int) -> float:
        prompt = ",".join(str(i % 100) for i in range(max(depth, 1)))
        command = ["generate", llama.model, "--tokens", prompt, "-n", NEW_TOKENS + 1]
        return float(rooftree(llama.threads, *command)["tokens_per_second"])

    def prefill() -> float:
        command = ["profile", llama.model, "--phase=prefill", "--context", PROMPT_TOKENS]
        return float(rooftree(llama.threads, *command, "--repeats=3")["total"]["tokens_per_second"])

    theirs = llama.tokens_per_second
    return [
        *(
            Contest(
                f"decode at depth {depth}; llama.cpp",
                "tok/s",
                partial(decode, depth),
                partial(theirs, 0, NEW_TOKENS, depth, 1),
            )
            for depth in (0, 4096)
        ),
        Contest(
            "prefill of 512; llama.cpp", "tok/s", prefill, partial(theirs, PROMPT_TOKENS, 0, 0, 3)
        ),
    ]


def machine_contests(threads: int, blas: OpenBlas, likwid: Likwid) -> list[Contest]:
    def roof(kind: str, name: str, rate: str) -> float:
        roofs = rooftree(threads, "roofs", "--refresh")[kind]
        return max(float(r[rate]) for r in roofs if name in (r.get("type"), r.get("level")))

    def product(m: int, n: int, k: int, rate: str, *options: str) -> float:
        report = rooftree(threads, "bench", "matmul", f"m={m}", f"n={n}", f"k={k}", *options)
        return float(report["total"][rate])

    caches = sum(r["capacity_bytes"] or 0 for r in rooftree(threads, "roofs")["memory"])
    rows = max(2**30, 4 * caches) // (4 * 4096)  # of a matrix that no cache holds
    matrix_bytes = 4 * rows * 4096
    f32 = partial(roof, "compute", "f32", "flops_per_second")
    dram = partial(roof, "memory", "DRAM", "bytes_per_second")
    sgemm, sgemv = (
        partial(blas.seconds, 1024, 1024, 1024, 100),
        partial(blas.seconds, 1, rows, 4096, 9),
    )
    return [
        Contest("f32 roof; best sgemm", "GFLOP/s", f32, lambda: 2 * 1024**3 / min(sgemm())),
        Contest("f32 roof; likwid-bench", "GFLOP/s", f32, likwid.flops_per_second),
        Contest("DRAM roof; best sgemv", "GB/s", dram, lambda: matrix_bytes / min(sgemv())),
        Contest(
            "DRAM roof; likwid-bench",
            "GB/s",
            dram,
            partial(likwid.bytes_per_second, matrix_bytes // 10**6),
        ),
        Contest(
            "f32 product, 1024 cubed; sgemm",
            "GFLOP/s",
            partial(product, 1024, 1024, 1024, "flops_per_second", "--hot"),
            lambda: 2 * 1024**3 / statistics.median(sgemm()),
        ),
        Contest(
            "f32 product, one row; sgemv",
            "GB/s",
            partial(product, 1, rows, 4096, "bytes_per_second"),
            lambda: matrix_bytes / statistics.median(sgemv()),
        ),
    ]


def opencl_contests() -> list[Contest]:
    def roof(kind: str, name: str, rate: str) -> float:
        roofs = document("roofs", "--refresh", "--device=opencl:0")[kind]
        return next(float(r[rate]) for r in roofs if name in (r.get("type"), r.get("level")))

    return [
        Contest(f"OpenCL {title}; clpeak", unit, partial(roof, *which), partial(clpeak, test))
        for title, unit, which, test in [
            ("f32 roof", "GFLOP/s", ("compute", "f32", "flops_per_second"), "compute-sp"),
            ("f64 roof", "GFLOP/s", ("compute", "f64", "flops_per_second"), "compute-dp"),
            ("DRAM reads", "GB/s", ("memory", "DRAM", "read_bytes_per_second"), "global-bandwidth"),
        ]
    ]


def print_shares(threads: int, rounds: int, model: Path | None) -> None:
    """How near Rooftree's own kernels come to the floor."""
    source = str(model or "smollm2-135m")
    quantized = ["profile", source, "--weights=q4_0"]
    commands = {
        "decode, bf16, context 512": ["profile", "smollm2-135m", "--weights=bf16"],
        "decode, q4_0, context 512": quantized,
        "decode, q4_0, context 4096": [*quantized, "--context=4096"],
        "prefill, q4_0, 512 tokens": [*quantized, "--phase=prefill"],
        "f32 product, 512 cubed": ["bench", "matmul", "m=512", "n=512", "k=512"],
    }
    print("\n| Work | % of optimal | Range | Highest row | % of the read limit |")
    print("|---|--:|--:|--:|--:|")
    for name, command in commands.items():
        reports = [rooftree(threads, *command) for _ in range(rounds)]
        totals = [report["total"] for report in reports]
        shares = [total["percent_of_optimal"] for total in totals]
        highest = max(row["percent_of_optimal"] for report in reports for row in report["rows"])
        limited = statistics.median(100 * t["read_limited_seconds"] / t["seconds"] for t in totals)
        print(
            f"| {name} | {statistics.median(shares):.0f} | {min(shares):.0f} to {max(shares):.0f} "
            f"| {highest:.0f} | {limited:.0f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--llama-bench", type=Path, help="from a llama.cpp built for this CPU")
    parser.add_argument("--model", type=Path, help="the Q4_0 GGUF file that both run")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="run the contests whose name has this text")
    options = parser.parse_args()
    if (options.llama_bench is None) != (options.model is None):
        parser.error("--llama-bench and --model go together")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    (cpu, *_) = rooftree(options.threads, "roofs", "--list")["devices"]
    isa = cpu["instruction_sets"][0]
    llama, contests = None, []
    if options.llama_bench:
        llama = LlamaBench(options.llama_bench, options.model, options.threads)
        llama.require_native(isa)
        contests += model_contests(llama)
    blas = OpenBlas(options.threads)
    contests += machine_contests(options.threads, blas, Likwid(options.threads, isa))
    contests += opencl_contests()
    contests = [contest for contest in contests if options.only in contest.name]
    for played in range(options.rounds):
        print(f"round {played + 1} of {options.rounds}", file=sys.stderr)
        for contest in contests:
            contest.play()

    print(f"{cpu['name']}, {options.threads} threads, {isa}; medians of {options.rounds} rounds.")
    print(f"{blas.version}; llama.cpp {llama.version if llama else 'not given'}.\n")
    print("| Ours; the peer | Unit | Ours | Peer | Ratio | Range |\n|---|---|--:|--:|--:|--:|")
    print("\n".join(contest.row() for contest in contests))
    if not options.only:
        print_shares(options.threads, options.rounds, options.model)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache  # leaves the user's kept roofs alone
        main()
