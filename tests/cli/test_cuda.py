"""The CUDA host code and the CUDA form of the kernels, against the double of the driver."""

import re
import subprocess

import pytest

import numpy_decoder
from devices import DOUBLE, needs_cuda, on_double
from program import QUICK, document, generate, refusal, run, warning_codes, worst_relative_error
from tiny_models import seeded_prompt, tiny_model, write_folder

pytestmark = needs_cuda
CUDA = ["--device", "cuda:0"]
ATTENTION = ["attention", "tokens=300", "q_heads=8", "kv_heads=2", "head_dim=64"]
DENSE = ["matmul", "m=40", "n=24", "k=40", "weights=bf16", "bias=1"]
LAUNCH_SECONDS = 2.5e-3


def bench(spec, *options, **settings):
    return document("bench", *spec, *CUDA, "--hot", *QUICK, *options, env=on_double(**settings))


def test_the_list_names_cards_or_says_why_there_are_none():
    listed = document("roofs", "--list", env=on_double(devices=2))["devices"]
    assert [(d["id"], d["name"], d["instruction_sets"]) for d in listed[1:3]] == [
        ("cuda:0", "Test double 0", ["sm_89"]),
        ("cuda:1", "Test double 1", ["sm_89"]),
    ]
    for settings, reason in [
        ({"devices": 0}, "has no device"),
        ({"version": 11080}, "driver is for CUDA 11.8"),
        ({"fail": "cuDriverGetVersion:1"}, "is a stub"),
        ({"fail": "cuInit:1"}, "cuInit failed: a planted fault"),
    ]:
        missing = document("roofs", "--list", env=on_double(**settings))["unavailable"]
        assert missing[0]["id"] == "cuda"
        assert reason in missing[0]["reason"]
    assert "has 1 device" in refusal("roofs", "--device=cuda:1", code=4, env=on_double())
    assert "--threads" in refusal("roofs", *CUDA, "--threads=2", env=on_double())


def test_launches_are_those_of_the_plan_and_are_timed_in_graphs(tmp_path):
    log = tmp_path / "log"
    report = bench(ATTENTION, "--tune=tile_tokens=32", log=log)
    *lines, held = log.read_text().splitlines()
    # 4 x 3 multiprocessors make 6 partitions of 2 KV heads; a tile is 32 x (64 + 64) x 2 bytes.
    replay = [
        "graph 3",
        "launch attend_f16_x4 12 128 8192",
        "launch merge_partitions 8 128 0",
        "launch mark_time 1 32 0",
    ]
    timed = lines[lines.index("graph 3") :]
    assert timed == replay * (len(timed) // 4)
    assert held == "held 0"
    assert report["rows"][0]["verified"]
    assert report["total"]["seconds"] == pytest.approx(2 * LAUNCH_SECONDS)


@pytest.mark.parametrize("architecture", [80, 89, 90, 120])
def test_only_the_architecture_that_has_run_goes_without_a_warning(architecture):
    report = bench(["add", "rows=1", "cols=8"], architecture=architecture)
    assert ("gpu_untested" in warning_codes(report)) == (architecture != 90)


def test_a_graph_of_a_whole_step_keeps_each_operators_time(tmp_path):
    folder = write_folder(tmp_path / "model", *tiny_model())
    log = tmp_path / "log"
    step = ["profile", folder, *CUDA, "--context=4", "--weights=f16", *QUICK]
    report = document(*step, env=on_double(log=log, architecture=90))
    launches = [row["calls"] * len(row["launches"]) for row in report["rows"]]
    assert [row["seconds"] for row in report["rows"]] == pytest.approx(
        [count * LAUNCH_SECONDS for count in launches]
    )
    assert report["total"]["seconds"] == pytest.approx(sum(launches) * LAUNCH_SECONDS)
    # The timers add no launch but the last, and every kernel after the first may start early.
    *_, last_graph = log.read_text().split("graph ")
    size, *lines, _ = last_graph.splitlines()
    assert int(size) == len(lines) == sum(launches) + 1
    assert [line.endswith(" early") for line in lines] == [False] + [True] * sum(launches)


@pytest.mark.parametrize(
    ("spec", "on_tensor_cores", "without"),
    [
        (" ".join(ATTENTION), "attend_mma_f16_d64_x16", "attend_f16_x4"),
        (" ".join(ATTENTION) + " queries=9", "attend_mma_f16_d64_x64", "attend_f16_x8"),
        ("matmul m=20 n=24 k=64 weights=q4_0", "matmul_mma_q4_0", "dequantize_weights"),
        ("matmul m=20 n=24 k=64 weights=bf16", "matmul_mma_bf16", "split_activations"),
        ("gather_matmul m=20 n=9 k=64 experts=2 weights=bf16", "matmul_mma_bf16", "gemv_bf16_x4"),
    ],
)
def test_tensor_cores_that_fail_their_check_are_given_up(spec, on_tensor_cores, without):
    for faulty, kernel in enumerate((on_tensor_cores, without)):
        report = bench(spec.split(), faulty_mma=faulty)
        (row,) = report["rows"]
        assert row["verified"]
        assert kernel in [launch["kernel"] for launch in row["launches"]]
        assert ("mma_fallback" in warning_codes(report)) == bool(faulty)


@pytest.mark.parametrize("machine", ["a100-sxm-80gb", "rtx-4090", "h100-sxm", "rtx-5090"])
@pytest.mark.parametrize(
    "heads",
    ["head_dim=128", "head_dim=64 kv=bf16", "head_dim=256", "head_dim=512", "head_dim=128 kv=q8_0"],
)
def test_decode_attention_fills_one_wave_at_its_real_occupancy(machine, heads):
    spec = f"attention tokens=32k q_heads=64 kv_heads=8 {heads}"
    planned = document("plan", *spec.split(), "--machine", machine)
    compiled = document("resources", "--op", spec, "--machine", machine)["kernels"][0]
    resident = compiled["blocks_per_multiprocessor"] * planned["machine"]["gpu"]["units"]
    assert 0.7 * resident < planned["rows"][0]["launches"][0]["groups"] <= resident


@pytest.mark.parametrize(("head_dim", "blocks"), [(64, 3), (128, 2)])
def test_no_multiprocessor_of_an_h100_takes_more_than_its_share_of_decode_attention(
    head_dim, blocks
):
    spec = f"attention tokens=32k q_heads=24 kv_heads=3 head_dim={head_dim} kv=bf16 dtype=bf16"
    launch = document("plan", spec, "--machine=h100-sxm")["rows"][0]["launches"][0]
    compiled = document("resources", "--op", spec, "--machine=h100-sxm")["kernels"][0]
    assert compiled["blocks_per_multiprocessor"] == blocks
    assert launch["groups"] == 132 * blocks


@pytest.mark.parametrize(
    ("shape", "warps"),
    [
        ("m=32 n=14336 k=4096", 3),  # 224 blocks are one wave of 264; six warps would need two
        ("m=32 n=4096 k=4096", 6),
        ("m=128 n=26000 k=256", 2),  # the depth has only two chunks to share
    ],
)
def test_warps_share_the_depth_where_that_saves_time(shape, warps):
    (row,) = document("plan", f"matmul {shape} weights=q4_0", "--machine=h100-sxm")["rows"]
    assert row["settings"] == {"depth_warps": warps}


def test_a_tile_above_48_kib_is_asked_for_and_one_above_the_limit_is_refused():
    wide = ["attention", "tokens=70", "q_heads=1", "kv_heads=1", "head_dim=512"]
    assert bench(wide, "--tune=tile_tokens=32")["rows"][0]["verified"]
    too_large = ["bench", *wide, *CUDA, "--kernel=split_kv", "--tune=tile_tokens=64"]
    assert "the device has 1024 and 101376" in refusal(*too_large, env=on_double())


def test_dense_products_go_to_cublas_if_it_is_there(tmp_path):
    row = bench(DENSE, log=tmp_path / "log")["rows"][0]
    assert (row["kernel"], row["verified"]) == ("cublas", True)
    assert row["scratch"]["regions"] == {"workspace": 4 << 20, "activations": 3 * 40 * 40 * 2}
    assert "multiply 24 40 40" in (tmp_path / "log").read_text()

    (tmp_path / "libcuda.so.1").symlink_to(DOUBLE / "libcuda.so.1")
    empty = ["cc", "-shared", "-xc", "/dev/null", "-o", tmp_path / "libcublas.so.13"]
    subprocess.run(empty, check=True)
    environment = on_double() | {"LD_LIBRARY_PATH": str(tmp_path)}
    for weights, kernel in [("bf16", "mma"), ("f16", "tiled")]:
        spec = f"matmul m=40 n=24 k=40 bias=1 weights={weights}"
        report = document("bench", spec, *CUDA, "--hot", *QUICK, env=environment)
        assert (report["rows"][0]["kernel"], report["rows"][0]["verified"]) == (kernel, True)
        assert "no_cublas" in warning_codes(report)


CALLS = [
    "cuDeviceGetCount:1",
    "cuDeviceGet:1",
    "cuDevicePrimaryCtxRetain:1",
    "cuCtxSetCurrent:1",
    "cuDeviceGetName:1",
    "cuDeviceGetAttribute:3",
    "cuMemGetInfo:2",
    "cuMemsetD8:2",
    "cuMemcpyHtoD:2",
    "cuMemcpyDtoH:4",
    "cuMemcpyDtoD:1",
    "cuModuleGetFunction:2",
    "cuFuncSetAttribute:1",
    "cuFuncGetAttribute:2",
    "cuStreamCreate:1",
    "cuStreamBeginCapture:2",
    "cuStreamEndCapture:2",
    "cuGraphInstantiateWithFlags:2",
    "cuGraphUpload:1",
    "cuGraphLaunch:3",
    "cublasSetStream:1",
    "cublasCreate:1",
    "cublasSetMathMode:1",
    "cublasSetWorkspace:1",
    "cublasGemmEx:2",
    "cublasGemmEx:8",  # within a capture
]


@pytest.mark.parametrize(
    ("call", "code", "message"),
    [
        *((call, 4, call.split(":")[0] + " failed") for call in CALLS),
        ("cuLaunchKernelEx:2", 4, "launching merge_partitions failed"),
        ("cuLaunchKernelEx:9", 4, "launching mark_time failed"),  # within a capture
        ("cuModuleLoadData:1", 4, "no code for sm_89"),
        ("cuMemAlloc:3", 2, "the device refuses"),
    ],
)
def test_a_failed_call_is_named_and_nothing_stays_held(tmp_path, call, code, message):
    spec = DENSE if call.startswith("cublas") else ATTENTION
    environment = on_double(fail=call, log=tmp_path / "log")
    assert message in refusal("bench", *spec, *CUDA, *QUICK, code=code, env=environment)
    assert (tmp_path / "log").read_text().splitlines()[-1] == "held 0"


def test_a_replay_that_differs_from_the_verified_step_is_refused(tmp_path):
    step = ["profile", write_folder(tmp_path, *tiny_model()), *CUDA, "--context=4", *QUICK]
    assert "when it is replayed" in refusal(*step, code=1, env=on_double(lost_node=3))


def test_a_long_prompt_is_generated_from_without_faulty_tensor_cores(tmp_path):
    prompt = ",".join(map(str, seeded_prompt(130)))
    command = ["generate", write_folder(tmp_path, *tiny_model()), "--tokens", prompt, "-n", 1]
    options = ["--weights=q4_0", "--kv=f32", *CUDA]
    assert "mma_fallback" in warning_codes(
        document(*command, *options, env=on_double(faulty_mma=1))
    )


def test_the_short_end_of_a_long_prompt_fills_the_card():
    for queries in (8, 9, 40, 512):
        spec = f"attention tokens=32k queries={queries} q_heads=32 kv_heads=8 head_dim=128"
        (row,) = document("plan", spec, "--machine=h100-sxm")["rows"]
        assert row["launches"][0]["groups"] >= 132


def rates(roofs):
    return {roof["type"]: roof["flops_per_second"] for roof in roofs["compute"]}


def test_roofs_follow_from_the_work_of_each_probe():
    roofs = document("roofs", *CUDA, env=on_double(dry=1))
    fma = 2 * (32 * 3 * 256) * (64 * 8 * 12) / LAUNCH_SECONDS  # threads x multiply-adds of each
    dense = 2 * 8192**3 / LAUNCH_SECONDS
    tensor = dict.fromkeys(["f16", "bf16", "tf32", "int8", "fp8"], dense)
    assert rates(roofs) == pytest.approx({"f32": fma, "f64": fma, "f16_fma": 2 * fma} | tensor)
    levels = {roof["level"]: roof["bytes_per_second"] for roof in roofs["memory"]}
    assert levels == pytest.approx({"L2": 2**30 / LAUNCH_SECONDS, "DRAM": 2**31 / LAUNCH_SECONDS})
    assert roofs["launch"][0]["seconds"] == pytest.approx(LAUNCH_SECONDS)
    assert (roofs["kind"], roofs["gpu"]["architecture"]) == ("gpu", 89)
    assert "fp8" in run("roofs", *CUDA, env=on_double(fail="cuLaunchKernelEx:1")).stdout  # kept


def test_our_own_probe_stands_in_for_a_product_that_cublas_lacks():
    roofs = document("roofs", *CUDA, env=on_double(dry=1, fail="cublasLtMatmul:1"))
    mma = (32 * 3 * 8) * (512 * 12) * (2 * 16 * 8 * 32) / LAUNCH_SECONDS
    assert rates(roofs)["fp8"] == pytest.approx(mma)
    assert "unprobed_unit" in warning_codes(roofs)


def test_the_f64_roof_of_a_data_centre_card_is_its_tensor_cores():
    roofs = document("roofs", *CUDA, env=on_double(dry=1, architecture=90))
    assert rates(roofs)["f64"] == pytest.approx(2 * 4096**3 / LAUNCH_SECONDS)  # 3 fit in 1 GiB


@pytest.mark.parametrize(("architecture", "version"), [(61, 12), (75, 13)])
def test_cublas_is_no_newer_than_the_card_allows(architecture, version):
    environment = on_double(architecture=architecture, version=13000) | {"LD_DEBUG": "files"}
    loaded = run("plan", *DENSE, *CUDA, env=environment).stderr
    assert set(re.findall(r"libcublas\.so\.(\d+)", loaded)) == {str(version)}


def test_a_card_without_tensor_cores_has_its_other_roofs():
    found = rates(document("roofs", *CUDA, env=on_double(dry=1, architecture=61)))
    assert set(found) == {"f32", "f64", "f16_fma", "f16"}
    assert found["f16"] == found["f16_fma"]


@pytest.mark.parametrize("family", ["mistral", "qwen2", "qwen3"])
def test_logits(tmp_path, family, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(DOUBLE))
    config, tensors = tiny_model(family)
    prompt, folder = seeded_prompt(70), write_folder(tmp_path, config, tensors)
    logits, tokens = generate(folder, prompt, "--kv=f32", *CUDA, count=4)
    assert worst_relative_error(logits, numpy_decoder.logits(config, tensors, prompt)) < 1e-4
    assert tokens == generate(folder, prompt, "--kv=f32", count=4)[1]


def test_a_step_stays_on_the_device(tmp_path):
    folder = write_folder(tmp_path / "model", *tiny_model())
    for phase in ("decode", "prefill"):
        step = ["profile", folder, *CUDA, "--phase", phase, "--context=20", "--weights=f16", *QUICK]
        assert all(row["verified"] for row in document(*step, env=on_double())["rows"])
    # Loading and verifying make under 200 copies. Each repeat reads the time marks of its two
    # passes, and one more copy in a pass would add another 300.
    decode = ["profile", folder, *CUDA, "--context=4", *QUICK, "--repeats=150"]
    for failing in ("cuMemcpyHtoD:200", "cuMemcpyDtoH:550"):
        run(*decode, env=on_double(fail=failing))
