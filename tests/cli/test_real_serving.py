"""Real traces of serving engines, from serving/ in the folder that ROOFTREE_REAL_FILES names.

Its expected.tsv has sums over each trace's raw events, by model-labelled classes of kernels.
"""

import csv
import os
import re
from pathlib import Path

import pytest

from program import document, refusal

pytestmark = pytest.mark.skipif(
    "ROOFTREE_REAL_FILES" not in os.environ, reason="ROOFTREE_REAL_FILES is not set"
)

FOLDER = Path(os.environ.get("ROOFTREE_REAL_FILES", os.devnull)) / "serving"
SGLANG = "sglang_qwen3-8b_decode_graph_mi300x.json.gz"
CAPTURE = "sglang_qwen3-8b_decode_capture_mi300x.json.gz"
ROLES = {
    "norm": ".* norm",
    "qkv": "attn q, k, v .*",
    "rope": "rope",
    "kv_store": "kv store",
    "attention": "(window )?attention",
    "o": "attn output .*",
    "gate_up": "ffn gate, up .*",
    "act": "swiglu",
    "down": "ffn down .*",
    "head": "output head .*",
    "router": "router .*",
    "route": "route|combine",
    "exp_up": "experts gate, up .*",
    "exp_down": "experts down .*",
    "comm": "all_reduce|all_gather",
}


def expected_of(name):
    with open(FOLDER / "expected.tsv") as file:
        lines = csv.DictReader(file, delimiter="\t")
        return {line["quantity"]: line["value"] for line in lines if line["file"] == name}


def named(report, pattern):
    return [row for row in report["rows"] if re.fullmatch(pattern, row["name"])]


def kernels(rows):
    return sum(row["settings"]["kernels"] for row in rows)


def per_call(rows):
    return sum(row["flops"] for row in rows) / sum(row["calls"] for row in rows)


@pytest.mark.parametrize(
    "name",
    [
        SGLANG,
        "vllm_gpt-oss-20b_decode_graph_mi300x.json.gz",
        "vllm_gpt-oss-120b_prefill_tp8_eager_b200.json.gz",
    ],
)
def test_every_role_has_its_kernels_time_and_flops(name):
    expected = expected_of(name)
    report = document("analyze", FOLDER / name, "--model", expected["model"])
    assert report["run"]["devices"] == int(expected["tensor_parallel"])
    assert report["total"]["uncounted_seconds"] < 0.1e-6 * float(expected["kernel_us"])
    roles = {key.removesuffix(".us") for key in expected if key.endswith(".us")} - {"other"}
    for role in roles:
        rows = named(report, ROLES[role])
        assert kernels(rows) == int(expected[role + ".kernels"]), role
        time = sum(row["seconds"] for row in rows) * 1e6
        # The time stamps are doubles, and the sums are rounded to 0.1 us.
        assert time == pytest.approx(float(expected[role + ".us"]), abs=0.1), role
        if role + ".flops_per_call" in expected:
            # The expected FLOPs leave out the bias, which is one FLOP beside 2k.
            shape = rows[0]["shape"]
            without_bias = per_call(rows) * 2 * shape["k"] / (2 * shape["k"] + shape["bias"])
            assert without_bias == pytest.approx(int(expected[role + ".flops_per_call"])), role
    for layer, row in (("full", "attention"), ("window", "window attention")):
        if flops := expected.get(f"attention.flops_per_{layer}_layer"):
            assert per_call(named(report, row)) == int(flops)
    assert expected["model"] in str(document("analyze", FOLDER / name)["warnings"])
    assert "is not the model" in refusal("analyze", FOLDER / name, "--model", "llama-3.1-8b")


def test_the_sglang_step_is_told_from_its_stall():
    total = document("analyze", FOLDER / SGLANG, "--model", "qwen3-8b")["total"]
    assert total["seconds"] == pytest.approx(9.9e-3, rel=0.01)
    assert total["floor_seconds"] == pytest.approx(3.8e-3, rel=0.01)
    assert total["stall_seconds"] == pytest.approx(
        1e-6 * int(expected_of(SGLANG)["stall_us"]), 0.01
    )


def test_the_capture_tells_two_widths_apart():
    files = [FOLDER / SGLANG, FOLDER / CAPTURE]
    assert kernels(named(document("analyze", *files), "aten::mm")) == 4 * 36 + 1
    assert "fit its kernels are: qwen3-8b." in refusal("analyze", *files, "--model", "qwen3-4b")


def test_a_compiled_block():
    name = "torch-compile_block_mi300x.json.gz"
    expected, report = expected_of(name), document("analyze", FOLDER / name)
    assert kernels(report["rows"]) == int(expected["kernels"])
    assert report["total"]["uncounted_seconds"] == 0
    assert sum(row["flops"] for row in named(report, "aten::mm")) == int(expected["gemm.flops"])
    assert named(report, ".*attention")[0]["flops"] == int(expected["attention.flops"])
    for kernel in (
        "triton_poi_fused__unsafe_view_mul_silu_2",
        "triton_poi_fused__unsafe_view_add_3",
    ):
        assert named(report, kernel)[0]["bytes"] == int(expected[kernel + ".bytes"])


def test_an_export_of_two_gpus():
    first = document("analyze", FOLDER / "nsys_2gpu.sqlite")
    found = []
    for report in (first, *first["others"]):
        rows = named(report, "(?!Mem).*")
        found.append((kernels(rows), round(sum(row["seconds"] for row in rows) * 1e9)))
    assert found == [(1793, 237_473_368), (1794, 251_362_038)]
