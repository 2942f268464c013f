"""Traces of serving engines, whose kernels are replayed from graphs."""

import gzip
import json
import os
import sqlite3

import pytest

from program import document, refusal, run, warning_codes
from serving_traces import (
    ATTENTION,
    FEED_FORWARD,
    GEMM,
    HEAD,
    NORM,
    STEP,
    STEP_MICROSECONDS,
    ServingTrace,
    write_model,
)
from traces import BF16, Trace

DECODE = "step[DECODE bs=4 g_sq=4 g_sqsq=4 g_sqsk=4001 g_sk=4001]"
FLOPS_PER_PAIR = 3 * 4 * 32 * 128  # over the three layers


@pytest.fixture
def analyze(tmp_path):
    def call(trace, *options, command=document, **changes):
        path = trace.save(tmp_path / "trace.json")
        return command("analyze", path, "--model", write_model(tmp_path, **changes), *options)

    return call


def rows(report):
    return {row["name"]: row for row in report["rows"]}


def microseconds(report):
    return {name: round(row["seconds"] * 1e6) for name, row in rows(report).items()}


def test_each_kernel_gets_the_role_of_its_place(analyze):
    report = analyze(ServingTrace().step(DECODE))
    assert microseconds(report) == {
        "rms norm": 14,
        "attn q, k, v bf16": 90,
        "attention": 150,
        "attn output bf16": 60,
        "ffn gate, up bf16": 330,
        "swiglu": 9,
        "ffn down bf16": 180,
        "output head bf16": 130,
    }
    assert rows(report)["ffn down bf16"]["flops"] == 3 * 2 * 4 * 4096 * 14336
    assert rows(report)["attention"]["flops"] == 4001 * FLOPS_PER_PAIR
    assert rows(report)["rms norm"]["kernel"] == "vllm::rms_norm_kernel"
    assert report["total"]["tokens_per_second"] == pytest.approx(4e6 / STEP_MICROSECONDS)


@pytest.mark.parametrize(
    ("annotation", "tokens", "requests", "pairs"),
    [
        ("step[EXTEND bs=1 toks=107]", 107, 1, 107 * 108 // 2),
        ("execute_context_2(30_500)_generation_0(0)", 30, 2, 55 + 210),
        # Prompts of 10 and 20 tokens, the first after 100 cached ones, beside 3 decoding requests.
        (
            "execute_33_context_2(sq30sk130sqsq500sqsk1500)_generation_3(sq3sk700sqsq3sqsk700)",
            33,
            5,
            10 * 100 + 55 + 210 + 700,
        ),
        ("step[MIXED bs=2 c=1 g=1 c_sq=5 c_sk=8 c_sqsq=25 c_sqsk=40 g_sq=1 g_sk=12]", 6, 2, 42),
        ("execute_context_1(4)_generation_2(2)", 6, 3, 10 + 2 * 64),
        ("step[DECODE bs=32]", 32, 32, 32 * 64),
    ],
)
def test_the_work_comes_from_the_annotation(analyze, annotation, tokens, requests, pairs):
    found = rows(analyze(ServingTrace().step(annotation), "--context", 64))
    assert found["ffn down bf16"]["flops"] == 3 * 2 * tokens * 4096 * 14336
    assert found["output head bf16"]["shape"]["m"] == requests
    assert found["attention"]["flops"] == pairs * FLOPS_PER_PAIR


def test_attention_without_lengths_asks_for_them(analyze, tmp_path):
    report = analyze(ServingTrace().step("step[DECODE bs=32]"))
    assert "context_unknown" in warning_codes(report)
    assert rows(report)["attention"]["flops"] is None
    assert report["step"]["context"] is None
    (tmp_path / "saved.json").write_text(json.dumps(report))
    assert document("analyze", tmp_path / "saved.json") == report


def test_steps_are_grouped_by_kind_and_stalls_stand_apart(analyze):
    trace = ServingTrace().step("step[EXTEND bs=1 toks=9]")
    for slowdown in (1, 4, 2):
        trace.step(DECODE, slowdown=slowdown)
    trace.step(DECODE, [*STEP[:5], ("", 50), *STEP[5:9], ("", 80000), *STEP[9:]])
    trace.step(DECODE, slowdown=3)
    trace.kernel("sample", trace.now, trace.now + 2, 1000)
    report = analyze(trace)
    assert sorted(round(one * 1e6) for one in report["run"]["samples_seconds"]) == [
        STEP_MICROSECONDS,
        STEP_MICROSECONDS + 50,
        *(factor * STEP_MICROSECONDS for factor in (2, 3, 4)),
    ]
    assert microseconds(report)["attention"] == 2 * 150
    assert report["total"]["stall_seconds"] == pytest.approx(0.08 / 5)
    assert report["advice"][0]["code"] == "stalls"
    assert "outside_steps" in warning_codes(report)
    assert [other["step"]["phase"] for other in report["others"]] == ["prefill"]


def test_without_annotations_each_replay_is_a_step(analyze):
    trace = ServingTrace().step(None, STEP[:-1]).step(None, STEP[:-1])
    assert "--batch" in json.dumps(analyze(trace)["warnings"])
    found = microseconds(analyze(trace, "--batch", 4, "--context", 100))
    assert found["ffn down bf16"] == 180
    assert "output head bf16" not in found


def test_kernels_that_do_not_line_up_get_no_role(analyze):
    unfused = [(NORM, 2), (GEMM, 55), (GEMM, 55), ("act_and_mul", 3), (GEMM, 60)]
    report = analyze(ServingTrace().step(DECODE, 3 * (ATTENTION + unfused) + HEAD))
    assert "priced_by_class" in warning_codes(report)
    assert not any(name.startswith("ffn") for name in rows(report))
    matmuls = [row for row in report["rows"] if row["op"] in ("matmul", "custom")]
    values = 3 * 4096 * (6144 + 4096 + 3 * 14336) + 32000 * 4096
    assert sum(row["flops"] for row in matmuls) == 2 * 4 * values


def test_an_operator_may_be_several_kernels(analyze):
    attention = [*ATTENTION[:3], ("merge_state_kernel", 5), (GEMM, 20), ("splitKreduce_kernel", 4)]
    report = analyze(ServingTrace().step(DECODE, 3 * (attention + FEED_FORWARD) + HEAD))
    assert microseconds(report)["attention"] == 165
    assert microseconds(report)["attn output bf16"] == 72
    assert rows(report)["attn output bf16"]["calls"] == 3


def test_users_can_name_their_kernels(tmp_path):
    renamed = [("My_Decode" if "flash" in name else name, length) for name, length in STEP]
    path = ServingTrace().step(DECODE, renamed).save(tmp_path / "trace.json")
    command = ["analyze", path, "--model", write_model(tmp_path)]
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path)}
    report = document(*command, env=environment)
    assert "priced_by_class" in warning_codes(report)
    assert "ffn down bf16" not in rows(report)
    table = tmp_path / "rooftree/kernels.json"
    table.parent.mkdir()
    table.write_text('{"classes": [{"class": "attention", "names": ["my_decode"]}]}')
    assert microseconds(document(*command, env=environment))["attention"] == 150
    table.write_text('{"classes": [{"class": "atention", "names": ["x"]}]}')
    assert "kernels.json: 'classes[0].class'" in refusal(*command, env=environment)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"num_hidden_layers": 4}, "it has 4 attention layers, and the step ran 3"),
        (
            {"model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2},
            "it has experts",
        ),
    ],
)
def test_a_wrong_model_is_refused(analyze, changes, reason):
    assert reason in analyze(ServingTrace().step(DECODE), command=refusal, **changes)


def test_without_a_model_the_presets_that_fit_are_named(tmp_path):
    trace = ServingTrace().step(DECODE, 126 * (ATTENTION + FEED_FORWARD) + HEAD)
    report = document("analyze", trace.save(tmp_path / "trace.json"))
    assert report["total"]["percent_of_optimal"] is None
    assert report["advice"][0]["command"].endswith("--model llama-3.1-405b")


def test_a_model_is_not_confirmed_by_its_own_shapes(tmp_path):
    normed = [*ATTENTION[:2], (NORM, 1), (NORM, 1), *ATTENTION[2:]]
    path = (
        ServingTrace().step(DECODE, 36 * (normed + FEED_FORWARD) + HEAD).save(tmp_path / "t.json")
    )
    assert "qwen3-4b, qwen3-8b" in str(document("analyze", path, "--model=qwen3-4b")["warnings"])


def test_options_that_contradict_the_trace_are_not_passed_over(analyze):
    trace = ServingTrace().step(DECODE)
    assert "has no collective" in analyze(trace, "--tp", 2, command=refusal)
    for option in ("--batch", "--context"):
        assert option in str(analyze(trace, option, 9)["warnings"])


def test_two_runs_at_nearly_the_same_context_can_be_compared(tmp_path):
    before = ServingTrace().step(DECODE).save(tmp_path / "a.json")
    after = ServingTrace().step(DECODE.replace("4001", "4040")).save(tmp_path / "b.json")
    assert "too few samples" in run("compare", before, after, code=3).stdout


def capture_of(batches):
    trace = Trace()
    shapes = 3 * [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)] + [(32000, 4096)]
    now = 0
    for batch in batches:
        matrices = iter(shapes)
        for name in ["Begin", *(name for name, _ in STEP), "End"]:
            now += 10
            if name == GEMM:
                n, k = next(matrices)
                trace.operator("aten::mm", now, 5, (BF16, [batch, k]), (BF16, [k, n]))
            call = f"cudaStream{name}Capture" if name in ("Begin", "End") else "cudaLaunchKernel"
            trace.add("cuda_runtime", call, now + 1, 1, correlation=now)
    return trace.text()


def test_a_capture_gives_shapes_and_shows_a_wrong_width(tmp_path):
    traces = tmp_path / "traces"
    (traces / "captures").mkdir(parents=True)
    ServingTrace().step(DECODE).save(traces / "step.json")
    (traces / "captures/all.json").write_text(capture_of([64, 8, 2]))
    matmuls = [row for row in document("analyze", traces)["rows"] if row["op"] == "matmul"]
    assert {row["shape"]["m"] for row in matmuls} == {8}
    assert sum(row["calls"] for row in matmuls) == 13
    report = document("analyze", traces, "--model", write_model(tmp_path))
    assert "model_assumed" not in warning_codes(report)
    narrower = write_model(tmp_path, intermediate_size=11008)
    assert "28672 x 4096" in refusal("analyze", traces, "--model", narrower)


def rank_trace(matmul_slowdown, wait):
    def reduced(block):
        slowed = [(name, time * (matmul_slowdown if name == GEMM else 1)) for name, time in block]
        return [*slowed, ("ncclDevKernel_AllReduce_Sum_bf16", 10 + wait)]

    layers = 3 * (reduced(ATTENTION) + reduced(FEED_FORWARD))
    kernels = [("ncclDevKernel_AllReduce_Sum_bf16", 10), *layers, *HEAD]
    return ServingTrace().step(DECODE, kernels).step(DECODE, kernels)


def test_the_slowest_rank_is_reported_with_the_wait_of_the_others(tmp_path):
    folder = tmp_path / "ranks"
    folder.mkdir()
    for rank, trace in enumerate([rank_trace(1, 110), rank_trace(2, 0)]):
        trace.save(folder / f"{rank}.json", distributedInfo={"rank": rank, "world_size": 2})
    command = ["--model", write_model(tmp_path)]
    report = document("analyze", folder, *command)
    assert report == document("analyze", folder / "1.json", folder / "0.json", *command)
    waits = [(one["name"], round(one["wait_seconds"] * 1e6)) for one in report["ranks"]]
    assert waits == [("rank 1", 0), ("rank 0", 6 * 110)]
    assert rows(report)["ffn down bf16"]["shape"]["k"] == 14336 // 2
    assert microseconds(report)["ffn down bf16"] == 360
    assert report["total"]["communication_floor_seconds"] == pytest.approx(7 * 4 * 8192 / 450e9)
    assert "missing_ranks" not in warning_codes(report)
    assert "wait up to 660 us" in " ".join(run("analyze", folder, *command).stdout.split())

    (folder / "1.json").write_bytes(gzip.compress(b"{}")[:12] + bytes(40))
    assert {"missing_ranks", "skipped"} <= warning_codes(document("analyze", folder, *command))


def test_an_nsight_systems_export_takes_the_same_path(tmp_path):
    path = tmp_path / "report.sqlite"
    rank_trace(1, 110).add_to_database(path, 7)
    rank_trace(2, 0).add_to_database(path, 8)
    command = ["--model", write_model(tmp_path)]
    report = document("analyze", path, *command)
    assert microseconds(report)["ffn down bf16"] == 360
    assert [round(one["wait_seconds"] * 1e6) for one in report["ranks"]] == [0, 660]
    assert report["machine"]["name"] == "NVIDIA H100 SXM"
    (tmp_path / "packed.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert document("analyze", tmp_path / "packed.gz", *command) == report

    (tmp_path / "cut.sqlite").write_bytes(path.read_bytes()[:5000])
    assert "damaged or incomplete" in refusal("analyze", tmp_path / "cut.sqlite")
    with sqlite3.connect(path) as database:
        database.execute("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = 'soon' WHERE rowid = 3")
    assert "'end' is soon" in refusal("analyze", path)


def test_a_cut_off_trace_keeps_its_whole_steps(tmp_path):
    text = ServingTrace().step(DECODE).step(DECODE, slowdown=2).text()
    path = tmp_path / "trace.json"
    path.write_text(text[: len(text) * 3 // 4])
    report = document("analyze", path, "--model", write_model(tmp_path))
    assert report["run"]["samples_seconds"] == [pytest.approx(STEP_MICROSECONDS * 1e-6)]
    assert "incomplete_file" in warning_codes(report)
    path.write_text(text[: len(text) // 4])
    report = document("analyze", path, "--model", write_model(tmp_path))
    assert "cut off" in report["total"]["no_verdict_reason"]


def test_a_card_without_a_name_is_recognised_unless_two_are_alike(analyze):
    trace = ServingTrace().step(DECODE)
    card = {"id": 0, "name": "", "computeMajor": 9, "warpSize": 64, "numSms": 304}
    trace.properties = [card | {"totalGlobalMem": 206141652992}]
    report = analyze(trace)
    assert "MI300X" in report["machine"]["name"]
    assert "machine_assumed" in warning_codes(report)
    # An H100, or an H800.
    trace.properties = [card | {"totalGlobalMem": 85 * 10**9, "numSms": 132, "warpSize": 32}]
    assert analyze(trace)["machine"] is None


def eager_row(tmp_path, name, *inputs, annotation=None):
    trace = Trace()
    if annotation:
        trace.add("user_annotation", annotation, 0, 10)
    trace.operator(name, 1, 5, *inputs)
    trace.kernel("kernel", 2, 20, 1000)
    (tmp_path / "eager.json").write_text(trace.text())
    report = document("analyze", tmp_path / "eager.json")
    return report["rows"][0], warning_codes(report)


def test_the_bytes_of_a_compiled_kernel(tmp_path):
    x = (BF16, [8, 1024])
    row, codes = eager_row(tmp_path, "triton_poi_fused_mul_silu_2", x, x, "8192")
    assert (row["bytes"], "in_place_assumed" in codes) == (3 * 16384, True)
    row, codes = eager_row(tmp_path, "triton_poi_fused_gelu_0", x, x, "8192")
    assert (row["bytes"], "in_place_assumed" in codes) == (2 * 16384, False)
    table, ids = (BF16, [50000, 1024]), ("long int", [8])
    row, _ = eager_row(tmp_path, "triton_red_fused_embedding_mean_0", ids, table, x, "8", "1024")
    assert row["bytes"] == 64 + 2 * 16384


def test_the_engines_own_attention_and_experts_in_an_eager_trace(tmp_path):
    q, k = (BF16, [4, 32, 128]), (BF16, [4, 8, 128])
    name = "vllm::unified_attention_with_output"
    assert eager_row(tmp_path, name, q, k, k, q, annotation=DECODE)[0]["flops"] == 4001 * 16384
    assert eager_row(tmp_path, name, q, k, k, q)[0]["flops"] is None
    weights = [(BF16, [8, 1024, 256]), (BF16, [8, 256, 512])]
    routes = [("float", [3, 2]), ("int", [3, 2])]
    row, _ = eager_row(tmp_path, "vllm::inplace_fused_experts", (BF16, [3, 256]), *weights, *routes)
    assert row["flops"] == 2 * 3 * 2 * 3 * 512 * 256
    assert row["bytes"] == 4.625 * 3 * 512 * 256 * 2
