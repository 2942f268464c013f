"""Prints how near Rooftree's kernels come to this machine's floor, as Markdown.

Each round runs every piece of work once, so that a drift in the machine's speed reaches them all.
"""

import argparse
import statistics
from pathlib import Path

from processes import rooftree

STEPS = {
    "decode at depth 0": ["--context=1"],
    "decode at depth 4,096": ["--context=4096"],
    "decode of 16 sequences": ["--context=128", "--batch=16"],
    "prefill of 512": ["--phase=prefill", "--context=512"],
}
OPERATORS = [
    "gather_matmul m=512 n=1536 k=2048 experts=128 top_k=8 weights=q4_K",
    "attention tokens=32k q_heads=32 kv_heads=8 head_dim=128",
    "attention tokens=32k q_heads=28 kv_heads=4 head_dim=128",
    "masked_attention tokens=32k q_heads=28 kv_heads=4 head_dim=128",
    "masked_attention tokens=4k q_heads=16 kv_heads=1 head_dim=576 value_dim=512",
    "delta_rule tokens=512 key_heads=16 value_heads=16 key_dim=128 value_dim=128",
    "kv_store tokens=512 kv_heads=32 head_dim=64",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="*", help="GGUF files or presets")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    commands = {
        f"{model.name}, {step}": ["profile", model, *flags]
        for model in options.models
        for step, flags in STEPS.items()
    } | {f"`{spec}`": ["bench", spec] for spec in OPERATORS}
    percents: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(options.rounds):
        for name, command in commands.items():
            total = rooftree(options.threads, *command)["total"]
            percents[name].append(total["percent_of_optimal"])
    print("| Work | % of optimal |\n|---|--:|")
    for name, found in percents.items():
        print(f"| {name} | {statistics.median(found):.0f} ({min(found):.0f} to {max(found):.0f}) |")


if __name__ == "__main__":
    main()
