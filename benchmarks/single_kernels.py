"""Times Rooftree's kernels and a native ggml's in turn, cold, and prints the ratios as Markdown.

The order swaps every round, so that a machine whose speed drifts favours neither. Run nothing else
meanwhile.
"""

import argparse
import re
import statistics
from pathlib import Path

from ggml_peer import TYPES, Ggml
from llama_peer import require_native
from processes import rooftree

COLD_CACHE_MULTIPLE = 8
SPECS = [
    "attention tokens=32768 q_heads=32 kv_heads=8 head_dim=128 kv=f16",
    "attention tokens=65536 q_heads=32 kv_heads=4 head_dim=512 kv=f32",
    *(f"matmul m={m} n=4096 k=14336 weights={kind}" for m in (1, 4, 128) for kind in TYPES),
    *(f"{op} rows=2048 cols=4096" for op in ("rms_norm", "layer_norm", "softmax")),
    "rope tokens=2048 heads=32 head_dim=128",
]


def spread(values: list[float], digits: int) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def contest(spec: str, ggml: Ggml, threads: int, rounds: int) -> str:
    (plan,) = rooftree(threads, "plan", spec)["rows"]
    repeats = 3 if plan["flops"] > 1e10 or plan["bytes"] > 1e9 else 21
    ours, theirs = [], []
    for turn in range(2 * rounds):
        if turn % 4 in (0, 3):
            ours.append(rooftree(threads, "bench", spec, "--repeats", repeats)["rows"][0])
        else:
            theirs.append(ggml.seconds(plan["op"], plan["shape"], plan["bytes"], repeats))
    times = [row["seconds"] for row in ours]
    ratios = [peer / own for own, peer in zip(times, theirs, strict=True)]
    percent = spread([row["percent_of_optimal"] for row in ours], 0)
    milliseconds = " | ".join(f"{1e3 * statistics.median(side):.2f}" for side in (times, theirs))
    return f"| `{spec}` | {milliseconds} | {spread(ratios, 2)} | {percent} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_bench", type=Path, help="of a native build; its ggml is beside it")
    parser.add_argument("--only", default="", help="a regular expression for the specs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    isa = rooftree(options.threads, "roofs", "--list")["devices"][0]["instruction_sets"][0]
    require_native(options.llama_bench, isa)
    levels = rooftree(options.threads, "roofs")["memory"]
    caches = sum(
        level["capacity_bytes"] or 0
        for level in levels
        if level["threads"] == options.threads and level["level"] != "DRAM"
    )
    ggml = Ggml(options.llama_bench.parent, options.threads, COLD_CACHE_MULTIPLE * caches)
    print(f"ggml {ggml.version}, {isa}\n")
    print("| Work | Ours, ms | ggml, ms | Speed-up | % of optimal |\n|---|--:|--:|--:|--:|")
    for spec in SPECS:
        if re.search(options.only, spec):
            print(contest(spec, ggml, options.threads, options.rounds), flush=True)


if __name__ == "__main__":
    main()
