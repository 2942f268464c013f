"""Tensor, data, expert and pipeline parallelism, against numbers worked out by hand."""

import json

import pytest

from program import document, refusal, run, warning_codes

H100 = ["--machine", "h100-sxm"]
LLAMA_LAYER = 4096 * (6144 + 4096 + 3 * 14336)  # the matrices' values in a layer of Llama 8B
LLAMA_KV = 32 * 2 * 8 * 128 * 2  # bytes for each token


def row(report, name):
    (found,) = [one for one in report["rows"] if one["name"].startswith(name)]
    return found


def planned(report):
    return report["run"]["planned_memory_bytes"]


@pytest.mark.parametrize(
    ("spec", "machine", "link", "seconds"),
    [
        # Each tensor has 2^30 bytes. A100's switch does not reduce, and H100's does.
        ("all_reduce devices=8", "a100-sxm-80gb", "NVLink", 2 * 7 / 8 / 300e9),
        ("all_reduce devices=8", "h100-sxm", "NVLink", 1 / 450e9),
        ("all_reduce devices=32", "h100-sxm", "network", 2 * 3 / 4 / 8 / 50e9),
        ("all_reduce devices=2", "mi300x", "xGMI", 1 / 64e9),
        ("all_reduce devices=2", "rtx-4060", "PCIe 4.0 x8", 1 / 15.8e9),
        ("all_gather devices=4", "h100-sxm", "NVLink", 3 / 450e9),
        ("all_gather devices=16", "h100-sxm", "NVLink", 14 / 450e9),
        ("all_to_all devices=8", "h100-sxm", "NVLink", 7 / 8 / 450e9),
        ("all_to_all devices=16 top_k=2", "h100-sxm", "network", 3 / 4 / 50e9),
        ("all_to_all devices=4 groups=1 top_k=2", "h100-sxm", "NVLink", 3 / 450e9),
        ("send devices=4", "h100-sxm", "NVLink", 1 / 450e9),
        ("send devices=8", "h100-sxm", "network", 1 / 50e9),
    ],
)
def test_the_floor_of_a_collective(spec, machine, link, seconds):
    report = document("plan", *spec.split(), "rows=16384", "cols=16384", "--machine", machine)
    assert report["total"]["floor_seconds"] == pytest.approx(2**30 * seconds)
    assert (report["rows"][0]["bound"], report["rows"][0]["link"]) == ("link", link)


def test_tensor_parallelism_adds_communication_to_the_ideal_split():
    step = ["floor", "llama-3.1-8b", *H100, "--batch", 64]
    ideal, real = document(*step, "--devices", 4), document(*step, "--tp", 4)
    assert planned(real)["weights"] == planned(ideal)["weights"]
    assert row(real, "all_reduce")["calls"] == 2 * 32 + 1
    sent = 65 * 64 * 4096 * 2 + 3 * 64 * 128256 // 4 * 2
    total = real["total"]
    assert total["communication_floor_seconds"] == pytest.approx(sent / 450e9)
    assert total["floor_seconds"] == pytest.approx(ideal["total"]["floor_seconds"], rel=1e-3)
    assert total["floor_without_overlap_seconds"] == pytest.approx(
        total["floor_seconds"] + sent / 450e9
    )
    slow = document(*step, "--tp", 4, "--link-bandwidth", "1GB/s")["total"]
    assert slow["floor_seconds"] == slow["communication_floor_seconds"] > sent / 1e9


def test_copies_of_a_dense_model_share_the_batch_and_do_not_communicate():
    one = document("floor", "llama-3.1-8b", *H100, "--batch", 8)
    four = document("floor", "llama-3.1-8b", *H100, "--batch", 32, "--dp", 4)
    assert four["total"]["floor_seconds"] == one["total"]["floor_seconds"]
    assert four["total"]["communication_floor_seconds"] is None
    assert four["limits"]["largest_batch"] == 4 * one["limits"]["largest_batch"]
    assert four["model"]["kv_cache_bytes"] == 32 * 512 * LLAMA_KV


def test_deepseek_on_72_gpus_fits_and_is_below_its_floor(tmp_path):
    step = ["floor", "deepseek-v3", *H100, "--dp", 72, "--ep", 72, "--batch", 18432]
    report = document(*step, "--context", 2000, "--tokens-per-second", 200538)
    assert report["limits"]["fits"]
    assert 20 < report["total"]["percent_of_optimal"] < 100
    assert planned(report)["kv_cache"] == 256 * 2000 * 61 * 1152
    experts = row(report, "experts down")
    assert experts["flops"] == 58 * 2 * (256 * 8) * 7168 * 2048
    assert experts["shape"]["experts"] == 4
    other_nodes = 8 * (1 - (8 / 9) ** 8)
    for name, size in (("all_to_all dispatch", 1), ("all_to_all combine", 2)):
        assert row(report, name)["link_bytes"] == pytest.approx(
            58 * 256 * 7168 * size * other_nodes, rel=1e-3
        )
    (tmp_path / "saved.json").write_text(json.dumps(report))
    assert document("analyze", tmp_path / "saved.json") == report


def test_skewed_routing_reads_fewer_experts_and_loads_one_device():
    def experts(*options):
        return row(document("floor", "mixtral-8x7b", *H100, *options), "experts down")

    # With weights 1 / i^4, the first expert is always chosen, and the second by 3 tokens in 4.
    assert experts("--batch", 8, "--routing-skew", 4)["shape"]["routed"] == 3
    spread = ["--batch", 1000, "--tp", 8, "--ep", 8]
    assert experts(*spread)["shape"]["m"] == 1000 * 2 / 8
    assert experts(*spread, "--routing-skew", 4)["shape"]["m"] == 1000


def test_pipeline_stages_add_for_one_sequence_and_overlap_for_a_long_prompt():
    def floor(*options):
        return document("floor", "llama-3.1-8b", *H100, *options)

    whole, staged = floor(), floor("--pp", 4)
    assert staged["total"]["floor_seconds"] == pytest.approx(whole["total"]["floor_seconds"], 1e-3)
    assert row(staged, "send")["calls"] == 3
    assert planned(staged)["weights"] == pytest.approx(2 * (8 * LLAMA_LAYER + 128256 * 4096), 1e-3)
    assert planned(staged)["kv_cache"] == 512 * LLAMA_KV / 4
    prompt = floor("--pp", 4, "--phase", "prefill", "--context", 8192)
    assert row(prompt, "ffn down")["flops"] == 8 * 2 * 8192 * 4096 * 14336
    # Four micro-batches of 16 each read the last stage's weights, and a quarter of the KV cache.
    batch = floor("--pp", 4, "--batch", 64, "--context", 8192)
    assert batch["layout"]["micro_batches"] == 4
    read = 4 * 2 * (8 * LLAMA_LAYER + 128256 * 4096) + 64 * 8192 * LLAMA_KV / 4
    assert batch["total"]["floor_seconds"] == pytest.approx(read / 3.35e12, rel=0.01)


def test_a_pipeline_counts_every_sequence_and_all_of_a_long_prompt():
    def floor(*options):
        return document("floor", "llama-3.1-8b", *H100, "--pp", 4, *options)

    def attention_flops(report):
        return sum(one["flops"] for one in report["rows"] if one["name"] == "attention")

    per_pair = 8 * 4 * 32 * 128  # in a stage
    # The largest micro-batch of seven sequences has two, and goes through all four stages.
    assert attention_flops(floor("--batch", 7, "--context", 100000)) == 2 * 4 * 100000 * per_pair
    for batch in (1, 4):
        mixed = floor("--batch", batch, "--prefill-tokens", 32768)
        assert attention_flops(mixed) == (batch * 512 + 32768 * 32769 // 2) * per_pair
    short, long = (floor("--phase", "prefill", "--context", tokens) for tokens in (1023, 1024))
    assert short["total"]["floor_seconds"] <= long["total"]["floor_seconds"]


def test_a_mixed_step_shares_its_weights_between_decoding_and_a_prompt():
    options = ["--batch", 8, "--context", 1000, "--prefill-tokens", 100]
    report = document("floor", "llama-3.1-8b", *H100, *options)
    assert report["step"]["phase"] == "mixed"
    assert row(report, "ffn down")["flops"] == 32 * 2 * 108 * 4096 * 14336
    assert row(report, "output head")["shape"]["m"] == 9
    assert row(report, "attention")["flops"] == 32 * 4 * 32 * 128 * (8 * 1000 + 100 * 101 // 2)
    assert planned(report)["kv_cache"] == 8100 * LLAMA_KV


@pytest.mark.parametrize(
    "model",
    [
        ["llama-3.1-8b"],
        ["llama-3.1-8b", "--quant", "Q4_K_M"],
        ["qwen3.5-35b-a3b", "--tp", 2, "--pp", 2],
        ["qwen3-235b-a22b", "--tp", 2, "--dp", 4, "--ep", 8],
    ],
)
def test_the_largest_batch_fits_and_the_next_does_not(model):
    step = ["floor", *model, *H100, "--context", 4096]
    largest = document(*step)["limits"]["largest_batch"]
    assert document(*step, "--batch", largest)["limits"]["fits"]
    assert not document(*step, "--batch", largest + 1)["limits"]["fits"]


def test_layouts_are_ranked_by_throughput_and_charted():
    step = ["floor", "llama-3.1-70b", *H100, "--layouts", 4, "--context", 4096]
    best = {}
    for one in document(*step)["runs"]:
        rate = one["total"]["floor_tokens_per_second"] if one["limits"]["fits"] else 0
        best[one["layout"]["flags"]] = max(rate, best.get(one["layout"]["flags"], 0))
    names = "--tp 4,--tp 2 --dp 2,--dp 4,--tp 2 --pp 2,--dp 2 --pp 2,--pp 4"
    assert set(best) == set(names.split(","))
    assert list(best.values()) == sorted(best.values(), reverse=True)
    assert next(iter(best)) == "--tp 4"
    assert best["--dp 4"] == 0
    assert "--tp 4 has the highest throughput" in run(*step).stdout
    chart = run(*step, "--format", "svg").stdout
    assert "tokens per second per GPU" in chart
    assert "tokens per second per user" in chart


def test_splitting_a_latent_cache_points_to_dp():
    def advice(*options):
        return {one["code"]: one["message"] for one in document("floor", *options)["advice"]}

    latent = ["deepseek-v3", "--machine", "h200"]
    assert "--dp 8" in advice(*latent, "--devices", 8)["data_parallel_attention"]
    assert not advice(*latent, "--dp", 8, "--ep", 8)
    assert not advice("llama-3.1-8b", *H100, "--devices", 8)


def test_a_machine_without_links_says_so():
    step = ["floor", "llama-3.1-8b", "--bandwidth", "1TB/s", "--tp", 2]
    assert "no_link_roof" in warning_codes(document(*step))
    assert "no_link_roof" not in warning_codes(document(*step, "--link-bandwidth", "32GB/s"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("mixtral-8x7b --ep 4", "must divide --tp x --dp"),
        ("mixtral-8x7b --dp 16 --ep 16", "only 8 experts"),
        ("llama-3.1-8b --tp 2 --ep 2", "has no experts"),
        ("llama-3.1-8b --pp 33", "only 32 layers"),
        ("llama-3.1-8b --tp 0", "--tp"),
        ("llama-3.1-8b --tp 2 --devices 2", "without communication"),
        ("llama-3.1-8b --tp 2 --layouts 4", "--layouts chooses"),
        ("llama-3.1-8b --tp 2 --gpu-layers 3", "offloading"),
        ("llama-3.1-8b --prefill-tokens 8 --phase prefill", "one decode step"),
        ("mixtral-8x7b --routing-skew 9", "from 0 to 4"),
    ],
)
def test_a_layout_that_cannot_be_is_refused(options, words):
    assert words in refusal("floor", *options.split(), *H100)
