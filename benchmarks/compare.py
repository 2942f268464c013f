"""Runs Rooftree and its peers in turn, and prints the ratios as Markdown."""

import argparse
import os
import statistics
import tempfile
from functools import partial
from pathlib import Path

from contest import Contest, play_rounds
from llama_peer import LlamaBench, Test, fastest_of, versions_of
from own_runtime import NEW_TOKENS, PROMPT_TOKENS, decode_rate, prefill_rate
from processes import document, rooftree
from roof_peers import Likwid, OpenBlas, clpeak


def model_contests(peers: list[LlamaBench], model: Path, threads: int, depth: int) -> list[Contest]:
    names = " or ".join(peer.name for peer in peers)
    return [
        *(
            Contest(
                f"{model.stem}, decode at depth {filled}; {names}",
                "tok/s",
                partial(decode_rate, model, threads, filled),
                fastest_of(peers, Test(model, threads, 1, generated=NEW_TOKENS, depth=filled)),
            )
            for filled in sorted({0, depth})
        ),
        Contest(
            f"{model.stem}, prefill of 512; {names}",
            "tok/s",
            partial(prefill_rate, model, threads),
            fastest_of(peers, Test(model, threads, 3, prompt=PROMPT_TOKENS)),
        ),
    ]


def machine_contests(threads: int, blas: OpenBlas, likwid: Likwid) -> list[Contest]:
    def roof(kind: str, name: str, rate: str) -> float:
        roofs = rooftree(threads, "roofs", "--refresh")[kind]
        return max(float(r[rate]) for r in roofs if name in (r.get("type"), r.get("level")))

    def matmul(m: int, n: int, k: int, rate: str, *options: str) -> float:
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
            "f32 matmul, 1024 cubed; sgemm",
            "GFLOP/s",
            partial(matmul, 1024, 1024, 1024, "flops_per_second", "--hot"),
            lambda: 2 * 1024**3 / statistics.median(sgemm()),
        ),
        Contest(
            "f32 matmul, one row; sgemv",
            "GB/s",
            partial(matmul, 1, rows, 4096, "bytes_per_second"),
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


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "--llama-bench",
        type=Path,
        nargs="+",
        default=[],
        help="of llama.cpp or ik_llama.cpp, built for this CPU; the faster is the peer",
    )
    parser.add_argument(
        "--model", type=Path, nargs="+", default=[], help="GGUF files that all of them run"
    )
    parser.add_argument("--depth", type=int, default=4096, help="also decode after so many tokens")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="run the contests whose name has this text")
    options = parser.parse_args()
    if bool(options.llama_bench) != bool(options.model):
        parser.error("--llama-bench and --model go together")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    (cpu, *_) = rooftree(options.threads, "roofs", "--list")["devices"]
    isa = cpu["instruction_sets"][0]
    peers = [LlamaBench(program, isa) for program in options.llama_bench]
    contests = [
        contest
        for model in options.model
        for contest in model_contests(peers, model, options.threads, options.depth)
    ]
    blas = OpenBlas(options.threads)
    contests += machine_contests(options.threads, blas, Likwid(options.threads, isa))
    contests += opencl_contests()
    contests = [contest for contest in contests if options.only in contest.name]
    table = play_rounds(contests, options.rounds)

    print(f"{cpu['name']}, {options.threads} threads, {isa}; medians of {options.rounds} rounds.")
    print(f"{blas.version}; {versions_of(peers) or 'no llama-bench was given'}.\n")
    print(table)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache  # leaves the user's cached roofs alone
        main()
