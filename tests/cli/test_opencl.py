"""OpenCL through PoCL, and plans for GPUs that are not here."""

import json
import os

import pytest

import numpy_decoder
from devices import needs_opencl
from program import (
    DATA,
    QUICK,
    ROOT,
    document,
    generate,
    refusal,
    run,
    warning_codes,
    worst_relative_error,
)
from tiny_models import seeded_prompt, tiny_model, write_folder

OPENCL = ["--device", "opencl:0"]
GEMMA = ["attention", "tokens=64k", "q_heads=32", "kv_heads=4", "head_dim=512", "kv=f32"]


@needs_opencl
def test_a_processor_is_labelled_as_one_and_passes_the_roofline_checks():
    roofs = document("roofs", *OPENCL)
    assert roofs["kind"] == "cpu"
    assert "a CPU" in roofs["name"]
    assert 1e9 < roofs["compute"][0]["flops_per_second"] < 1e14
    assert 1e9 < roofs["memory"][-1]["bytes_per_second"] < 1e12
    report = document("bench", "matmul", "m=512", "n=512", "k=512", *OPENCL, "--repeats=3")
    assert report["rows"][0]["verified"]
    assert report["machine"] == roofs
    assert "gpu_untested" not in warning_codes(report)


@needs_opencl
def test_without_a_driver_the_program_runs_and_says_so(tmp_path):
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
    listing = run("roofs", "--list", env=environment).stdout
    assert "No opencl: no OpenCL driver is installed" in listing
    assert "no OpenCL driver" in refusal("profile", *OPENCL, code=4, env=environment)
    assert "--device opencl:99" in refusal("profile", "--device=opencl:99", code=4)


@needs_opencl
def test_logits_rings_and_drafts(tmp_path):
    config, tensors = tiny_model("mistral")
    prompt, folder = seeded_prompt(30), write_folder(tmp_path, config, tensors)
    logits, tokens = generate(folder, prompt, "--kv=f32", *OPENCL, count=110)
    assert worst_relative_error(logits, numpy_decoder.logits(config, tensors, prompt)) < 1e-4
    assert tokens == generate(folder, prompt, "--kv=f32", count=110)[1]
    drafts = ["--draft=lookup", "--draft-confidence=0", "--machine", DATA / "roofs-1.json"]
    assert tokens == generate(folder, prompt, "--kv=f32", *OPENCL, *drafts, count=110)[1]


@needs_opencl
@pytest.mark.parametrize("family", ["mixtral", "gemma3"])
def test_steps_with_experts_or_gemmas_blocks(family):
    config = DATA / f"families/{family}.json"
    for phase in ("decode", "prefill"):
        report = document("profile", config, *OPENCL, "--phase", phase, "--context=20", *QUICK)
        assert all(row["verified"] for row in report["rows"])


@needs_opencl
@pytest.mark.parametrize(
    ("spec", "planned"),
    [
        ("rms_norm rows=2048 cols=4096 dtype=bf16", 0),
        ("rope tokens=1024 heads=32 head_dim=128 dtype=bf16", 0),
        ("matmul m=8 n=512 k=16384", 0),
        ("matmul m=512 n=512 k=16384 --kernel split_k", 4_194_304),
        ("matmul m=64 n=256 k=8192 weights=affine4_g64 --kernel split_k", 2_097_152),
        (" ".join(GEMMA).replace("64k", "1k") + " --tune partitions=32", 2_105_344),
    ],
)
def test_scratch_matches_its_formula(spec, planned):
    scratch = document("bench", *spec.split(), *OPENCL, "--hot", *QUICK)["rows"][0]["scratch"]
    assert scratch["planned_bytes"] == scratch["measured_bytes"] == planned
    assert planned <= scratch["allocator_peak_bytes"] <= planned + 65536


def test_a_plan_for_an_h100_needs_no_gpu():
    report = document("plan", *GEMMA, "--machine=h100-sxm", "--tune=partitions=32")
    (row,) = report["rows"]
    assert row["scratch"]["regions"] == {"maximum": 4096, "denominator": 4096, "numerator": 2097152}
    shapes = [
        (one["groups"], one["threads"], one["dynamic_shared_bytes"]) for one in row["launches"]
    ]
    assert shapes == [(4 * 32, 128, 8 * (512 + 512) * 4), (32, 128, 0)]
    assert "gpu_untested" not in warning_codes(report)
    assert "gpu_untested" in warning_codes(document("plan", *GEMMA, "--machine=rtx-5090"))


def test_every_catalogue_gpu_has_a_plan_within_its_limits():
    for path in (ROOT / "data/machines").glob("*.json"):
        if json.loads(path.read_text())["kind"] == "cpu":
            continue
        launch = document("plan", *GEMMA, "--machine", path.stem)["rows"][0]["launches"][0]
        used = launch["static_shared_bytes"] + launch["dynamic_shared_bytes"]
        assert 0 < used <= json.loads(path.read_text())["gpu"]["group_bytes"]
