"""generate --draft and floor --draft, with DFlash and DSpark drafters."""

import json

import numpy as np
import pytest

from block_drafters import KINDS, SCRIPT, BlockDrafter, Reference, probed_rounds, tiny_target
from devices import needs_opencl
from gguf_export import write_gguf
from program import DATA, document, generate, refusal, warning_codes, worst_relative_error
from tiny_models import seeded_prompt

PROMPT = seeded_prompt(75)
IDS = ["--tokens", ",".join(map(str, PROMPT))]
ROOFS = ["--machine", DATA / "roofs-1.json"]
H100 = ["--machine", "h100-sxm"]


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    return write_gguf(tmp_path_factory.mktemp("target") / "target.gguf", *tiny_target())


def check_rounds(target, drafter, folder, count, **options):
    answer = generate(target, PROMPT, "--kv=f32", count=count)[1]
    path = drafter.write(folder / "drafter.gguf")
    rounds = probed_rounds(target, path, PROMPT, answer, SCRIPT, **options)
    assert len(rounds) > count / 10
    reference = Reference(drafter, tiny_target(), PROMPT + answer)
    for found in rounds:
        drafts, logits, confidences = reference.block(found["first"], found["seed"], 5)
        assert worst_relative_error(np.array(found["logits"]), logits) < 1e-4, found["seed"]
        assert found["drafts"] == drafts
        if drafter.rank:
            assert found["confidences"] == pytest.approx(confidences, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_drafts_match_float64_through_rejections_pauses_and_gaps(target, tmp_path, kind):
    check_rounds(target, KINDS[kind], tmp_path, 500)


def test_a_drafter_reads_the_output_of_the_last_layer(target, tmp_path):
    check_rounds(target, BlockDrafter(window=12, target_layers=(4, 2)), tmp_path, 60)


@needs_opencl
def test_drafts_on_a_gpu_device(target, tmp_path):
    check_rounds(target, KINDS["dspark"], tmp_path, 100, device="opencl")


def decode(target, drafter, *options, count=300):
    return document("generate", target, *IDS, "-n", count, "--draft", drafter, *ROOFS, *options)


@pytest.mark.parametrize("options", [["--no-backoff"], ["--weights=q8_0"], ["--no-baseline"]])
@pytest.mark.parametrize("kind", ["dspark", "dflash", "own head"])
def test_the_output_is_that_of_plain_decoding(target, tmp_path, kind, options):
    drafter = KINDS[kind].write(tmp_path / "drafter.gguf")
    report = decode(target, drafter, "--draft-confidence=0", *options)
    weights = [option for option in options if "weights" in option]
    assert report["tokens"] == generate(target, PROMPT, *weights, count=300)[1]
    assert report["speculation"]["drafts_proposed"] > 0


def test_the_confidence_head_cuts_the_block(target, tmp_path):
    drafter = KINDS["dspark"]
    options = ["--kv=f32", "--no-backoff", "--draft-confidence=0.5"]
    report = decode(target, drafter.write(tmp_path / "drafter.gguf"), *options)
    tokens = PROMPT + report["tokens"]
    reference, seed, lengths = Reference(drafter, tiny_target(), tokens), len(PROMPT), []
    while seed < len(tokens) - 2:
        drafts, _, confidences = reference.block(0, seed, 5)
        kept = drafts[: int(np.cumprod(np.array(confidences) >= 0.5).sum())]
        kept = kept[: len(tokens) - seed - 2]
        lengths.append(len(kept))
        seed += 1 + int(np.cumprod(np.equal(kept, tokens[seed + 1 :][: len(kept)])).sum())
    assert len(set(lengths)) > 3
    assert report["speculation"]["drafts_proposed"] == sum(lengths)


def test_a_window_bounds_the_memory(target, tmp_path):
    def cache_bytes(kind, count):
        report = decode(target, KINDS[kind].write(tmp_path / "drafter.gguf"), count=count)
        return report["speculation"]["allocated_kv_bytes"]

    position = 2 * 2 * 2 * 32 * 2  # layers, keys and values, heads, their size, f16
    assert cache_bytes("dspark", 100) == cache_bytes("dspark", 3000) == 64 * position
    assert cache_bytes("no window", 3000) > 3000 * position


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"hidden_size": 64}, "hidden states of width 96, and those of"),
        ({"num_hidden_layers": 2}, "after 3 layers"),
        ({"vocab_size": 300}, "its vocabulary has 259 tokens"),
    ],
)
@pytest.mark.parametrize("kind", ["dspark", "dflash"])
def test_a_drafter_of_another_target_is_refused(tmp_path, kind, change, reason):
    other = write_gguf(tmp_path / "other.gguf", *tiny_target(**change))
    drafter = KINDS[kind].write(tmp_path / "drafter.gguf")
    for command in (["generate", other, *IDS], ["floor", other, *H100]):
        message = refusal(*command, "--draft", drafter)
        assert "was made for another target" in message
        assert reason in message


def test_a_drafter_is_no_model_of_its_own(tmp_path):
    assert "--draft" in refusal("generate", KINDS["dspark"].write(tmp_path / "d.gguf"), *IDS)


def matmul_flops(report):
    return sum(r["flops"] for r in report["rows"] if r["op"] == "matmul" and "draft" in r["name"])


def test_the_floor_of_a_block_from_a_header(target, tmp_path):
    drafter = KINDS["dspark"].write(tmp_path / "drafter.gguf")
    report = document("floor", target, "--draft", drafter, "--draft-tokens=4", *H100)
    keys_and_values = 2 * 64 * 96
    features = 96 * 192 + 2 * keys_and_values
    block = 2 * (2 * 128 * 96 + keys_and_values + 3 * 128 * 96) + 259 * 96
    heads = 259 * 32 + 128
    biases = 4 * (259 + 1)
    assert matmul_flops(report) == 2 * (5 * features + 4 * (block + heads)) + biases


def test_the_floor_of_a_block_from_a_config(tmp_path):
    config = {"model_type": "qwen3", "hidden_size": 4096, "intermediate_size": 12288}
    config |= {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128}
    config |= {"num_hidden_layers": 5, "vocab_size": 151936, "num_target_layers": 36}
    config |= {"block_size": 16, "dflash_config": {"target_layer_ids": [1, 9, 17, 25, 33]}}
    (path := tmp_path / "config.json").write_text(json.dumps(config))
    report = document("floor", "qwen3-8b", "--draft", path, "--draft-tokens=15", *H100)
    keys_and_values = 2 * 1024 * 4096
    features = 5 * 4096 * 4096 + 5 * keys_and_values
    layers = 5 * (2 * 4096 * 4096 + keys_and_values + 3 * 12288 * 4096)
    assert matmul_flops(report) == 2 * (16 * (features + layers) + 15 * 151936 * 4096)
    # One pass reads each weight once, however many tokens it drafts.
    blocks = report["run"]["speculation"]["block_floors_seconds"]
    once = 2 * (features + layers + 151936 * 4096) / 3.35e12
    assert len(blocks) == 16
    assert 0.97 * once < blocks[1] <= blocks[15] < 1.03 * once
    path.write_text(json.dumps(config | {"num_target_layers": 40}))
    assert "its target has 40 layers" in refusal("floor", "qwen3-8b", "--draft", path, *H100)


def test_the_floor_of_a_models_own_prediction_layer():
    report = document("floor", "deepseek-v3", "--draft=mtp", "--draft-tokens=2", *H100)
    latent = 7168 * (1536 + 576) + 128 * (1536 * 192 + 2 * 512 * 128 + 128 * 7168)
    experts = 256 * 7168 + (8 + 1) * 3 * 2048 * 7168  # the router, 8 chosen and 1 shared
    rows = [r for r in report["rows"] if "matmul" in r["op"] and "draft" in r["name"]]
    weights = 2 * 7168 * 7168 + latent + experts + 129280 * 7168
    assert sum(row["flops"] for row in rows) == 2 * 2 * weights
    assert "prediction" in refusal("floor", "llama-3.1-8b", "--draft=mtp", *H100)


def test_a_prediction_layer_has_the_types_of_the_quant():
    report = document("floor", "deepseek-v3", "--draft=mtp", "--quant=Q4_K_M", *H100)
    names = {row["name"] for row in report["rows"]}
    assert {"output head q6_K", "draft output head q6_K", "draft input projection q4_K"} <= names


DSPARK = json.loads((DATA.parent / "fuzz/seeds/config/dspark.json").read_text())
DSPARK |= {"hidden_size": 4096, "vocab_size": 151936}


def floor_of_config(folder, config, *options, reader=document):
    (path := folder / "config.json").write_text(json.dumps(config))
    return reader("floor", "qwen3-8b", "--draft", path, *H100, *options)


def test_a_window_in_the_drafters_own_settings(tmp_path):
    config = DSPARK | {"dflash_config": {"use_swa": True, "swa_window_size": 512}}
    rows = floor_of_config(tmp_path, config, "--context=32k")["rows"]
    assert {row["shape"]["window"] for row in rows if row["name"] == "draft attention"} == {512}


@pytest.mark.parametrize(
    "change",
    [{"selector_rank": 256}, {"markov_head_type": "rnn"}, {"architectures": ["Eagle3Qwen3"]}],
)
def test_other_kinds_of_drafter_are_refused(tmp_path, change):
    message = floor_of_config(tmp_path, DSPARK | change, reader=refusal)
    assert next(iter(change)) in message
    assert "another kind of drafter" in message


def test_a_markov_head_that_fits_the_cache_comes_from_memory_once(tmp_path):
    report = floor_of_config(tmp_path, DSPARK | {"markov_rank": 32}, "--draft-tokens=4")
    first, later = (row for row in report["rows"] if row["name"] == "draft markov head bf16")
    assert (first["calls"], later["calls"]) == (1, 3)
    assert first["floor_seconds"] == pytest.approx(151936 * 32 * 2 / 3.35e12, rel=0.1)
    assert "cache_resident" not in warning_codes(report)


def test_a_confidence_head_as_llama_quantize_writes_it(target, tmp_path):
    class Quantized(BlockDrafter):
        def tensors(self):
            tensors = super().tensors()
            return tensors | {"conf_proj.weight": tensors["conf_proj.weight"][0]}

    def proposed(drafter):
        path = drafter.write(tmp_path / "drafter.gguf")
        report = decode(target, path, "--no-backoff", "--draft-confidence=0.5", count=60)
        return report["speculation"]["drafts_proposed"]

    assert proposed(Quantized()) == proposed(BlockDrafter()) > 0
