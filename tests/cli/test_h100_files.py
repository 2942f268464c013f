"""A graph-replayed trace and an Nsight Compute export that were recorded on an H100."""

import gzip
import json

import pytest

from program import DATA, document

TRACE = DATA / "h100/graph_decode.json.gz"
# The shapes of benchmarks/graph_trace.py, whose values all take two bytes.
LAYERS, HIDDEN, FFN, BATCH, CONTEXT = 16, 2048, 8192, 8, 1024


def seconds_in_the_median_step(*names):
    events = json.loads(gzip.decompress(TRACE.read_bytes()))["traceEvents"]
    steps = [event for event in events if event.get("cat") == "gpu_user_annotation"]
    _, step, _ = sorted(steps, key=lambda event: event["dur"])
    median = [
        e for e in events if e.get("cat") == "kernel" and 0 <= e["ts"] - step["ts"] < step["dur"]
    ]
    return sum(k["dur"] for k in median if any(name in k["name"] for name in names)) * 1e-6


def test_a_replayed_step_is_divided_among_the_models_operators():
    report = document("analyze", TRACE, "--model=llama-3.2-1b", f"--context={CONTEXT}")
    rows = {row["name"]: row for row in report["rows"]}
    for name, kernels, stored_values in [
        ("attention", ["sdpa", "lean_reduction"], BATCH * CONTEXT * 2 * 8 * 64),
        ("ffn gate, up bf16", ["tst_128x8"], 2 * FFN * HIDDEN),
        ("ffn down bf16", ["splitK"], FFN * HIDDEN),
    ]:
        assert rows[name]["calls"] == LAYERS
        assert rows[name]["seconds"] == pytest.approx(seconds_in_the_median_step(*kernels))
        floor = LAYERS * 2 * stored_values / 3.35e12
        assert rows[name]["floor_seconds"] == pytest.approx(floor, rel=0.01)


def test_the_trace_alone_suggests_its_model():
    (advice, *_) = document("analyze", TRACE)["advice"]
    assert advice["command"].endswith("--model llama-3.2-1b")


def test_the_bytes_that_nsight_compute_measured_are_those_that_are_counted():
    (row,) = document("analyze", DATA / "h100/q4_0_gemv_ncu.csv")["rows"]
    assert (row["name"], row["calls"]) == ("gemv_q4_0_x1", 4)
    assert row["seconds"] == pytest.approx((15_808 + 14_272 + 14_464 + 14_560) * 1e-9)
    gemv = document("plan", "matmul m=1 n=14336 k=4096 weights=q4_0", "--machine=h100-sxm")
    assert row["bytes"] == pytest.approx(4 * gemv["total"]["bytes"], rel=0.01)
