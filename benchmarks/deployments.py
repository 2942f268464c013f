#!/usr/bin/env python3
"""What share of Rooftree's floor published serving deployments reach in decoding.

The input is the table of measured runs in NVIDIA's aiconfigurator (silicon_sample.csv), plain or
gzipped. A share is the floor of one decode step, at the prompt plus half of the output, divided by
the measured time per output token. The batch is the requested concurrency times the part of a
request's time that it spends decoding, as opposed to waiting for its first token.

A run without its number of GPUs cannot be expressed. A run that leaves open whether attention was
data-parallel, or how many decode workers shared the requests, is left out of the table, and is only
checked against the lowest floor that it allows. That assumes as many workers as any complete row
has for a worker of that size; --one-worker assumes one.

Seven runs beat their floor, probably for these reasons:
- Three of gpt-oss-120b on H100 report, at a concurrency of 512, about the time per token of 4
  requests, after 20 s of waiting. Far fewer requests can have been decoding.
- One of Qwen3-32B on H100 gives no concurrency, so its batch may be the configured limit. Reading
  that batch's KV cache alone would take longer than the step.
- Three of DeepSeek-R1 on B200 take less than a third of the time per token of a complete row with
  the same settings. They may use speculative decoding or more workers; the source records neither.
"""

import argparse
import csv
import gzip
import json
import math
import re
import statistics
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

# Later checkpoints have the shapes of their presets.
PRESETS = {
    "deepseek": "deepseek-v3",
    "gpt-oss-120b": "gpt-oss-120b",
    "minimax-m2": "minimax-m2",
    "llama-3.1-70b": "llama-3.1-70b",
    "llama-3.1-8b": "llama-3.1-8b",
    "qwen3.5-397b": "qwen3.5-397b-a17b",
    "qwen3-32b": "qwen3-32b",
    "kimi-k2": "kimi-k2",
    "glm-5": "glm-5",
}
DENSE = {"llama-3.1-70b", "llama-3.1-8b", "qwen3-32b"}
WEIGHTS = {"fp8": "fp8", "fp4": "nvfp4", "int4": "awq4_g128", "bf16": "bf16", "": "bf16"}
BATCH_RANGES = [(1, 4), (5, 16), (17, 64), (65, 256), (257, math.inf)]

Run = dict[str, str]


@dataclass(frozen=True)
class Floor:
    seconds: float
    fits: bool
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class Worker:
    """The devices that decode one batch."""

    tp: int
    dp: int
    ep: int
    requested_batch: float


@dataclass(frozen=True)
class Result:
    run: Run
    batch: int
    floor: Floor
    is_certain: bool  # otherwise the floor is the lowest that the table allows

    @property
    def percent(self) -> float:
        return 1e5 * self.floor.seconds / float(self.run["silicon_tpot_ms"])

    @property
    def is_odd(self) -> bool:
        return self.percent > 100 or not self.floor.fits


def field(run: Run, name: str) -> int:
    """Of the worker that decodes; 0 where the table leaves it out."""
    return int(float(run[("decode_" if run["mode"] == "disagg" else "") + name] or 0))


def concurrency(run: Run) -> int:
    found = re.search(r"_c(\d+)_", run["id"])
    return int(found[1]) if found else 0


def stated_worker(run: Run) -> Worker:
    tp, dp, ep = (max(1, field(run, f"{name}_size")) for name in ("tp", "attention_dp", "moe_ep"))
    batch = field(run, "batch_size") * dp or concurrency(run)
    # Some aggregated rows multiply TP by EP, as their ids show: "tp8_ep8" is 8 GPUs, not 64.
    named = re.search(r"_tp(\d+)_", run["id"])
    is_square = ep > 1 and ep == field(run, "moe_tp_size")
    if run["mode"] == "agg" and is_square and (not named or int(named[1]) == ep):
        tp, dp = (1, ep) if dp > 1 else (ep, 1)
        batch = concurrency(run) or batch
    return Worker(tp, dp, ep, batch)


class Table:
    """Most disaggregated rows give the total concurrency, but not the number of decode workers."""

    def __init__(self, runs: list[Run]) -> None:
        self.complete: dict[tuple[object, ...], list[Worker]] = defaultdict(list)
        self.most_workers: dict[int, int] = defaultdict(lambda: 1)  # by a worker's devices
        for run in runs:
            if run["decode_num_workers"] and concurrency(run):
                worker = stated_worker(run)
                self.complete[self.job_of(run)].append(worker)
                devices = worker.tp * worker.dp
                self.most_workers[devices] = max(
                    self.most_workers[devices], field(run, "num_workers")
                )

    @staticmethod
    def job_of(run: Run) -> tuple[object, ...]:
        names = ("system", "backend", "precision", "isl", "osl")
        return (preset_of(run), concurrency(run), *(run[name] for name in names))

    def workers(self, run: Run, assumes_one: bool) -> list[Worker]:
        """Each one that the row may describe."""
        worker = stated_worker(run)
        devices = worker.tp * worker.dp
        if preset_of(run) in DENSE:
            return [replace(worker, ep=1)]
        if run["mode"] == "disagg" and not run["decode_num_workers"]:
            twins = [
                other
                for other in self.complete[self.job_of(run)]
                if devices in (1, other.tp * other.dp)
            ]
            if twins:
                return list(dict.fromkeys(twins))
            if devices == 1 and preset_of(run) != "gpt-oss-120b":
                raise ValueError("it gives the attention's TP of 1, but not the number of GPUs")
            parts = 1 if assumes_one else self.most_workers[devices]
            worker = replace(worker, requested_batch=worker.requested_batch / parts)
        elif run["mode"] == "disagg" or worker.tp <= 8:
            return [worker]
        # These rows give their GPUs as TP, even where attention was data-parallel.
        return [worker, replace(worker, tp=1, dp=devices, ep=devices)]


def preset_of(run: Run) -> str:
    for name, preset in PRESETS.items():
        if name in run["model_path"].lower():
            return preset
    raise ValueError(f"there is no preset for {run['model_path']}")


def live_batch(run: Run, worker: Worker) -> int:
    """By Little's law, from the share of its time that a request spends decoding."""
    decoding = float(run["silicon_tpot_ms"]) * (int(run["osl"]) - 1)
    share = decoding / (decoding + float(run["silicon_ttft_ms"]))
    return max(1, round(worker.requested_batch * share))


@cache
def floor(program: str, arguments: tuple[str, ...]) -> Floor:
    command = [program, "floor", *arguments, "--format", "json"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode != 0:
        raise ValueError(answer.stderr.strip())
    report = json.loads(answer.stdout)
    return Floor(report["total"]["floor_seconds"], report["limits"]["fits"], arguments)


def assess_as(program: str, run: Run, worker: Worker, is_certain: bool) -> Result:
    preset = preset_of(run)
    system = run["system"].replace("_", "-")
    # The table calls the MXFP4 experts of gpt-oss nvfp4, and its other weights are not quantized.
    weights = () if preset == "gpt-oss-120b" else ("--weights", WEIGHTS[run["precision"]])
    batch = live_batch(run, worker)
    arguments = (
        *(preset, *weights, "--kv", "bf16" if "bf16" in weights else "fp8"),
        *("--machine", system if system == "h100-sxm" else system.removesuffix("-sxm")),
        *("--batch", str(batch), "--context", str(int(run["isl"]) + int(run["osl"]) // 2)),
        *("--tp", str(worker.tp), "--dp", str(worker.dp), "--ep", str(worker.ep)),
        *("--pp", str(max(1, field(run, "pp_size")))),
    )
    return Result(run, batch, floor(program, arguments), is_certain)


def assess(program: str, run: Run, table: Table, assumes_one: bool) -> Result | str:
    """The reason, for a run that cannot be expressed."""
    try:
        workers = table.workers(run, assumes_one)
        results = [assess_as(program, run, worker, len(workers) == 1) for worker in workers]
    except ValueError as error:
        return str(error)
    return min(results, key=lambda one: (not one.floor.fits, one.floor.seconds))


def print_shares(results: list[Result]) -> None:
    by_engine: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        by_engine[result.run["backend"]].append(result)
    print("| Live batch | " + " | ".join(sorted(by_engine)) + " |")
    print("|---" * (len(by_engine) + 1) + "|")
    for low, high in BATCH_RANGES:
        cells = [f"{low} to {high}" if high < math.inf else f"over {low - 1}"]
        for engine in sorted(by_engine):
            percents = [one.percent for one in by_engine[engine] if low <= one.batch <= high]
            if len(percents) < 2:
                cells.append("")
                continue
            first, middle, third = statistics.quantiles(percents)
            cells.append(f"{middle:.0f}% ({first:.0f} to {third:.0f}; {len(percents)} runs)")
        print("| " + " | ".join(cells) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", type=Path)
    parser.add_argument("--rooftree", default=str(Path(__file__).parents[1] / "build/rooftree"))
    parser.add_argument(
        "--one-worker", action="store_true", help="assume one decode worker where none are given"
    )
    options = parser.parse_args()
    opener = gzip.open if options.table.suffix == ".gz" else open
    with opener(options.table, "rt", encoding="utf-8-sig", newline="") as file:
        runs = list(csv.DictReader(file))
    table = Table(runs)
    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(lambda run: assess(options.rooftree, run, table, options.one_worker), runs)
        )
    results = [answer for answer in answers if isinstance(answer, Result)]
    odd = [one for one in results if one.is_odd]
    print_shares([one for one in results if one.is_certain and not one.is_odd])
    print(f"\n{len(results)} of {len(runs)} runs can be expressed.")
    print(f"{sum(not one.is_certain for one in results)} of those leave their layout open.")
    for run, answer in zip(runs, answers, strict=True):
        if isinstance(answer, str):
            print(f"  {run['id']}: {answer}")
    print(f"{len(odd)} beat their floor or do not fit.")
    for one in odd:
        verdict = f"{one.percent:.0f}%" + ("" if one.floor.fits else ", does not fit")
        print(f"  {one.run['id']}: {verdict}: floor {' '.join(one.floor.arguments)}")


if __name__ == "__main__":
    main()
