"""Every portable kernel under Oclgrind: races, bounds, and the bytes that it loads."""

import json
import os
import re
import subprocess

import pytest

from devices import compiled_kernels, needs_cuda
from program import PROGRAM, QUICK

HEADS = "attention tokens=150 kv_heads=1 head_dim=64 value_dim=32 window=100 sinks=1"
CASES = [
    *(
        f"matmul m={m} n=17 k=1280 bias=1 weights={weights}"
        for m in (1, 5)
        for weights in (
            "f32",
            "f16",
            "bf16",
            "q4_0",
            "q8_0",
            "affine2_g64",
            "q4_K",
            "q5_K",
            "q6_K",
            "mxfp4",
        )
    ),
    "matmul m=1 n=3 k=2304 weights=q4_0",
    "matmul m=1 n=3 k=1032 dtype=bf16",
    "matmul m=2 n=3 k=37 weights=f16 dtype=bf16",
    "matmul m=65 n=3 k=70 bias=1",
    "matmul m=9 n=66 k=256 batch=2 weights=q4_K --kernel split_k --tune partitions=2",
    "gather_matmul m=2 n=17 k=64 experts=3 top_k=2 weights=affine4_g32 bias=1",
    "gather_matmul m=9 n=9 k=64 experts=7 top_k=2 weights=bf16",
    "gather_matmul m=1 n=9 k=64 experts=7 top_k=2",
    *(
        f"{HEADS} q_heads={heads} kv={kv} --tune partitions=2 --tune tile_tokens=16"
        for heads in (3, 9)
        for kv in ("f32", "f16", "bf16", "q8_0")
    ),
    "attention tokens=70 queries=9 q_heads=2 kv_heads=1 head_dim=5 softcap=2",
    f"{HEADS} q_heads=3 queries=2 --kernel staged --tune partitions=2",
    "attention tokens=1100 q_heads=1 kv_heads=1 head_dim=32 kv=q8_0 --kernel staged",
    *(
        f"{op} rows=2 cols=1031 dtype={dtype}"
        for op in ("add_rms_norm", "layer_norm", "softmax", "cross_entropy", "geglu")
        for dtype in ("f32", "bf16")
    ),
    "add_rms_norm rows=1 cols=4200 dtype=f16",
    "rms_norm rows=2 cols=4200",
    "swiglu rows=2 cols=1030",
    "softmax rows=1 cols=4200",
    "route rows=2 experts=70 top_k=3 bias=1 bias_as=factor",
    "combine rows=2 cols=35 top_k=2",
    "embedding tokens=2 vocabulary=3 cols=256 weights=q5_1",
    "rope tokens=3 heads=3 head_dim=71 dims=34",
    "kv_store tokens=3 offset=63 kv_heads=2 head_dim=70 value_dim=9",
    "kv_store tokens=2 kv_heads=2 head_dim=64 kv=q8_0",
]


def simulate(spec, *checks, options="", command="bench"):
    words = ["oclgrind", "--local-mem-size", "65536", *checks, PROGRAM, command, *spec.split()]
    words += ["--device=opencl:0", "--hot", *(QUICK if command == "bench" else [])]
    return subprocess.run(
        [*map(str, words), "--format=json"],
        capture_output=True,
        text=True,
        env=os.environ | {"ROOFTREE_OPENCL_OPTIONS": options},
        check=False,
    )


@pytest.mark.parametrize("spec", CASES)
def test_no_race_and_no_access_out_of_bounds(spec):
    result = simulate(spec, "--data-races", "--uniform-writes", "--check-api")
    assert (result.returncode, result.stderr) == (0, "")
    # Without the barriers that stand in for a warp's shuffles, only the results may be wrong.
    stubbed = simulate(spec, "--data-races", "--uniform-writes", options="-DSTUB_WARPS")
    assert [line for line in stubbed.stderr.splitlines() if "failed its check" not in line] == []


def test_a_missing_barrier_is_found():
    result = simulate(CASES[0], "--data-races", options="-Dbarrier=(void)")
    assert "data race" in result.stderr


@needs_cuda
def test_the_cases_reach_every_portable_kernel():
    plans = (json.loads(simulate(spec, command="plan").stdout) for spec in CASES)
    reached = {launch["kernel"] for plan in plans for launch in plan["rows"][0]["launches"]}
    programs = ("rows", "matmul", "attention")
    compiled = {name for program in programs for name, _ in compiled_kernels(program)}
    assert compiled - reached == {"split_activations", "dequantize_weights"}  # these feed cuBLAS


def loaded_bytes(spec):
    """By each kernel's first launch, with its groups."""
    text = simulate(spec, "--inst-counts").stdout
    counts = re.findall(r"kernel '(\w+)':.*?load global \((\d+) bytes", text, re.DOTALL)
    (row,) = json.loads(simulate(spec, command="plan").stdout)["rows"]
    first = dict(reversed(counts))
    return [(int(first[one["kernel"]]), one["groups"]) for one in row["launches"]], row


# For 32 weights, a lane loads their codes, their block's scales and any sub-scales. Lanes that
# share a block each count its scales, though the card fetches them once.
RUN_BYTES = {
    "f32": 128,
    "bf16": 64,
    "q8_0": 32 + 2,
    "q4_0": 16 + 2,
    "affine4_g64": 16 + 4,
    "q4_K": 16 + 4 + 2,
}


@pytest.mark.parametrize("weights", RUN_BYTES)
def test_a_decode_product_loads_its_weights_once(weights):
    launches, _ = loaded_bytes(f"matmul m=1 n=32 k=2304 weights={weights}")
    # Each of 16 warps has two rows, and reads the 72 runs of activations for them.
    activations = 128 if weights in ("f32", "bf16") else 40
    assert launches[-1][0] == 16 * 72 * (2 * RUN_BYTES[weights] + activations)


def test_a_gather_loads_an_expert_once_for_four_routes():
    spec = "gather_matmul n=8 k=2048 experts=2 top_k=2 weights=q8_0"
    alone, together = (loaded_bytes(f"{spec} m={m}")[0][-1][0] for m in (1, 4))
    weights, activations = 2 * 8 * 64 * 34, 2 * 4 * 64 * 40  # of two experts; of two routes
    ids = 2 * 128 * 4  # every thread reads its tile's
    assert alone == weights + activations + ids
    assert weights + 4 * activations < together < 2 * weights + 4 * activations


@pytest.mark.parametrize(("kv", "bits"), [("f32", 32), ("f16", 16), ("q8_0", 8.5)])
def test_decode_attention_loads_keys_and_values_once(kv, bits):
    spec = f"attention tokens=250 q_heads=8 kv_heads=1 head_dim=128 kv={kv} --tune partitions=2"
    ((loaded, groups), _), _ = loaded_bytes(spec)
    ratio = (loaded - groups * 8 * 128 * 4) / (2 * 250 * 128 * bits / 8)
    print(f"\n{kv} keys and values: {ratio:.3f}", end="")
    assert 1 <= ratio <= 1.1


def test_staged_attention_loads_what_it_planned():
    launches, row = loaded_bytes(
        "attention tokens=256 q_heads=4 kv_heads=1 head_dim=64 --kernel staged"
    )
    cache, scores = 256 * 64 * 2, 4 * 256 * 4
    assert launches[0][0] - launches[0][1] * 4 * 64 * 4 == cache
    assert launches[2][0] == cache + 2 * scores
    assert sum(loaded for loaded, _ in launches) <= row["traffic_bytes"]
