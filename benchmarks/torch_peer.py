"""Times Rooftree's kernels and PyTorch's in turn on one device, and prints the ratios as Markdown.

It needs only PyTorch. Both sides rotate their buffers past the caches, and on CUDA PyTorch's calls
are replayed from a graph, so that Python costs it nothing.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

COLD_BYTES = 512 << 20
LAPS = 8  # through the buffers in one graph, which makes it about as long as one of our samples
ROUNDS = 3

Call = Callable[[], object]
Random = Callable[..., Any]


def attention(tokens: int, batch: int, random: Random) -> Call:
    # A KV head's four query heads are rows of one query, so no back end has to repeat the keys.
    q, keys, values = (random(batch, 8, rows, 128) for rows in (4, tokens, tokens))
    return lambda: functional.scaled_dot_product_attention(q, keys, values)


def prefill(tokens: int, random: Random) -> Call:
    q, keys, values = (random(1, heads, tokens, 128) for heads in (32, 8, 8))
    attend = functional.scaled_dot_product_attention
    return lambda: attend(q, keys, values, is_causal=True, enable_gqa=True)


def product(m: int, n: int, k: int, random: Random) -> Call:
    x, weights = random(m, k), random(n, k)
    return lambda: functional.linear(x, weights)


def rms_norm(random: Random) -> Call:
    x, gain = random(2048, 4096), random(4096)
    return lambda: functional.rms_norm(x, (4096,), gain)


def softmax(random: Random) -> Call:
    x = random(2048, 4096)
    return lambda: functional.softmax(x, -1)


HEADS = "q_heads=32 kv_heads=8 head_dim=128 kv=bf16"
CASES: dict[str, Callable[[Random], Call]] = {
    f"attention tokens=32768 {HEADS}": partial(attention, 32768, 1),
    f"attention tokens=4096 batch=16 {HEADS}": partial(attention, 4096, 16),
    f"attention tokens=2048 queries=2048 {HEADS}": partial(prefill, 2048),
    "matmul m=1 n=14336 k=4096": partial(product, 1, 14336, 4096),
    "matmul m=512 n=2048 k=2048": partial(product, 512, 2048, 2048),
    "rms_norm rows=2048 cols=4096": rms_norm,
    "softmax rows=2048 cols=4096": softmax,
}


def timer_of(calls: list[Call], on_cuda: bool) -> Callable[[], float]:
    """Something that gives the seconds of all the calls."""

    def by_clock() -> float:
        start = time.perf_counter()
        for call in calls:
            call()
        return time.perf_counter() - start

    by_clock()
    if not on_cuda:
        return by_clock
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(LAPS):
            by_clock()

    def by_events() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()  # keeps the GPU busy while the host launches the timed one
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / LAPS

    return by_events


def timers_of(spec: str, calls: list[Call], on_cuda: bool) -> list[Callable[[], float]]:
    """PyTorch's default is not always its fastest attention, so each back end is timed."""
    timers = [timer_of(calls, on_cuda)]
    if on_cuda and spec.startswith("attention"):
        for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION):
            # A back end refuses what it cannot run on this card.
            with contextlib.suppress(RuntimeError), sdpa_kernel(backend):
                timers.append(timer_of(calls, on_cuda))
    return timers


def compare(program: str, device: str, spec: str) -> str:
    on_cuda = device.startswith("cuda")
    random = partial(torch.randn, dtype=torch.bfloat16, device=device if on_cuda else "cpu")
    command = [program, "bench", *spec.split(), "dtype=bf16", "--device", device]
    ours: list[Any] = []
    theirs: list[float] = []
    for _ in range(ROUNDS):
        text = subprocess.check_output([*command, "--repeats=5", "--format=json"])
        ours.append(json.loads(text)["total"])
        if not theirs:
            calls = [CASES[spec](random) for _ in range(-(-COLD_BYTES // ours[0]["bytes"]))]
            timers = timers_of(spec, calls, on_cuda)
        fastest = min(statistics.median(timer() for _ in range(5)) for timer in timers)
        theirs.append(fastest / len(calls))
    ratios = sorted(peer / own["seconds"] for own, peer in zip(ours, theirs, strict=True))
    seconds, share = (
        statistics.median(own[key] for own in ours) for key in ("seconds", "percent_of_optimal")
    )
    return (
        f"| {spec} | {1e6 * seconds:.1f} | {1e6 * statistics.median(theirs):.1f} "
        f"| {statistics.median(ratios):.2f} | {ratios[0]:.2f} to {ratios[-1]:.2f} | {share:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooftree", help="the program")
    parser.add_argument("device", help="cuda:N; for any other, PyTorch runs on the CPU")
    options = parser.parse_args()
    print(f"PyTorch {torch.__version__}, bf16, cold buffers, {ROUNDS} rounds.\n")
    print("| Case | Ours, us | PyTorch, us | Speed-up | Range | % of optimal |")
    print("|---|--:|--:|--:|--:|--:|")
    with torch.no_grad():
        for spec in CASES:
            print(compare(options.rooftree, options.device, spec), flush=True)


if __name__ == "__main__":
    main()
