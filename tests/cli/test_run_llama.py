"""`run` on a real llama.cpp. The oracle is the same program on ggml's own kernels."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from llama_cpp_programs import (
    PROGRAMS,
    SANITIZER,
    native_nodes,
    needs_llama_cpp,
    quantized,
    server,
    write_hybrid,
    write_latent,
    write_lora,
    write_model,
)
from program import DATA, PROGRAM, SANITIZED, run, validated

pytestmark = needs_llama_cpp

PROMPT = [1, *np.random.default_rng(0).integers(3, 259, 70).tolist()]
TEXT = "thequickbrownfox"
# The relative error with float weights. ggml's attention sums in f16, with steps of 1e-3.
FLOAT_ERROR = 0.005


@pytest.fixture(autouse=True)
def sanitizer_options(monkeypatch):
    for name, value in SANITIZER.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def stats(tmp_path):
    return tmp_path / "stats.json"


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "tiny.gguf")


def error(found, expected):
    """Of the logits, which are the log-probabilities less their mean."""
    found, expected = (rows - rows.mean(axis=1, keepdims=True) for rows in (found, expected))
    return float(
        np.median(np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1))
    )


def both(model, stats, talk, *options):
    """What `talk` gets from a server on our kernels, and from one on ggml's."""
    with server(model, *options, stats=stats) as ours, server(model, *options) as stock:
        return talk(ours), talk(stock)


def dictation(one):
    return one.log_probabilities(PROMPT, TEXT)


def bench(model, *options):
    return [PROGRAMS / "llama-bench", "-m", model, "-p", 16, "-n", 4, "-r", 1, "-t", 2, *options]


@pytest.mark.parametrize(
    ("family", "kind", "cache", "native_type"),
    [
        ("llama3", "F32", "f16", "f32"),
        ("qwen2", "F16", "bf16", "f16"),
        ("qwen3", "Q4_K_M", "f16", "q4_K"),
        ("smollm2", "Q4_0", "q8_0", "q4_0"),
        ("qwen3", "Q8_0", "q4_0", "q8_0"),
        ("llama3", "Q2_K", "f16", "q2_K"),
        ("llama3", "Q3_K_M", "f16", "q3_K"),
        ("qwen3", "IQ4_XS", "f16", "iq4_xs"),
        ("qwen3", "IQ4_NL", "f16", "iq4_nl"),
    ],
)
def test_logits_are_llama_cpps(tmp_path, stats, family, kind, cache, native_type):
    model = quantized(write_model(tmp_path / "tiny.gguf", family), kind)
    ours, stock = both(model, stats, dictation, "-ctk", cache, "-ctv", cache)
    # Each rounds the activations in its own way, so both are held to the same weights in f32.
    with server(quantized(model, "F32")) as unrounded:
        exact = dictation(unrounded)
    assert error(ours, exact) < 1.25 * error(stock, exact) + FLOAT_ERROR
    assert native_nodes(stats, "MUL_MAT", native_type) > 0
    assert native_nodes(stats, "FLASH_ATTN_EXT", cache) >= 2 * len(TEXT)
    assert "ran on ggml's kernels" not in stats.read_text()


def test_a_type_without_our_kernels_runs_on_ggmls(model, stats):
    model = quantized(model, "IQ3_S")
    # From 32 rows on, stock llama.cpp would give these matmuls to BLAS, which rounds nothing.
    ours, stock = both(model, stats, dictation, "-ub", 16)
    with server(quantized(model, "F32")) as unrounded:
        exact = dictation(unrounded)
    assert error(ours, exact) < 1.25 * error(stock, exact) + FLOAT_ERROR
    assert native_nodes(stats, "MUL_MAT", "q6_K") > 0
    assert "matmuls on iq3_s weights" in stats.read_text()


def test_experts(tmp_path, stats):
    model = write_model(tmp_path / "experts.gguf", experts=True)
    assert error(*both(model, stats, dictation)) < FLOAT_ERROR
    assert native_nodes(stats, "MUL_MAT_ID") >= 6 * len(TEXT)


def test_the_gated_delta_rule_and_its_convolution(tmp_path, stats):
    def talk(one):
        with ThreadPoolExecutor(2) as clients:
            return list(clients.map(lambda p: one.log_probabilities(p, TEXT), (PROMPT, PROMPT[9:])))

    ours, stock = both(write_hybrid(tmp_path / "hybrid.gguf"), stats, talk, "-np", 2)
    assert max(map(error, ours, stock)) < FLOAT_ERROR
    for op in ("GATED_DELTA_NET", "SSM_CONV", "GET_ROWS", "CPY"):
        assert native_nodes(stats, op) >= 3 * len(TEXT)
    # One SiLU is fused with each convolution, and another gates the layer's result.
    assert native_nodes(stats, "SILU") == 2 * native_nodes(stats, "SSM_CONV")


def test_logits_do_not_depend_on_the_number_of_threads(model, stats):
    def on(threads):
        with server(model, "-t", threads, stats=stats) as ours:
            return dictation(ours)

    assert np.array_equal(on(1), on(2))


def test_latent_attention(tmp_path, stats):
    assert error(*both(write_latent(tmp_path / "latent.gguf"), stats, dictation)) < FLOAT_ERROR
    assert native_nodes(stats, "FLASH_ATTN_EXT") >= 2 * len(TEXT)


@pytest.mark.parametrize("cache", ["--kv-unified", "--no-kv-unified"])
def test_parallel_slots_keep_to_their_own_sequences(model, stats, cache):
    def talk(one):
        with ThreadPoolExecutor(6) as clients:
            prompts = (PROMPT[9 * client :] for client in range(6))
            return list(clients.map(lambda p: one.log_probabilities(p, 3 * TEXT), prompts))

    ours, stock = both(model, stats, talk, "-np", 6, "-c", 1536, cache)
    assert max(map(error, ours, stock)) < FLOAT_ERROR
    assert error(ours[0], stock[1]) > 10 * FLOAT_ERROR


def test_context_shift(model, stats):
    def talk(one):
        return one.log_probabilities(PROMPT, 16 * TEXT)[-40:]  # the 256 cells are full by then

    options = ["-np", 1, "-c", 256, "--context-shift"]
    assert error(*both(model, stats, talk, *options)) < FLOAT_ERROR


def test_a_slot_that_we_saved_is_restored_by_both(model, stats, tmp_path):
    def resume(one):
        one.ask("/slots/0?action=restore", {"filename": "slot"})
        assert one.dictate([*PROMPT, 50], "a")["timings"]["prompt_n"] == 1
        return one.log_probabilities([*PROMPT, 50], TEXT)

    options = ["-np", 1, "--slot-save-path", tmp_path]
    with server(model, *options, stats=stats) as first:
        first.dictate(PROMPT, "a")
        first.ask("/slots/0?action=save", {"filename": "slot"})
        expected = first.log_probabilities([*PROMPT, 50], TEXT)
    ours, stock = both(model, stats, resume, *options)
    assert np.array_equal(ours, expected)
    assert error(stock, expected) < FLOAT_ERROR


def test_lora(model, stats, tmp_path):
    def talk(one):
        scales = ([{"id": 0, "scale": scale}] for scale in (1, 0))
        return [one.log_probabilities(PROMPT, TEXT, lora=lora) for lora in scales]

    ours, stock = both(model, stats, talk, "--lora", write_lora(tmp_path / "lora.gguf"))
    assert max(map(error, ours, stock)) < FLOAT_ERROR
    assert error(*ours) > 10 * FLOAT_ERROR


def test_a_model_that_drafts_for_itself_is_believed(model, stats):
    options = ["-md", model, "--spec-type", "draft-simple", "--spec-draft-p-min", 0]
    ascii_only = [[token, False] for token in (*range(3), *range(131, 259))]
    with server(model, *options, stats=stats) as ours:
        body = {"prompt": PROMPT, "n_predict": 40, "temperature": 0}
        timings = ours.ask("/completion", body | {"logit_bias": ascii_only})["timings"]
    assert timings["draft_n_accepted"] >= 5  # a wrong drafter would be right once in 128


def test_the_line_and_the_stats_count_the_same_nodes(model, stats):
    result = run("run", "--stats", stats, "--", *bench(model, "-fa", 1, "--no-warmup"))
    counts = validated(json.loads(stats.read_text()))
    assert result.stderr.splitlines()[-1] == f"rooftree: {counts['summary']}"
    assert ";" not in counts["summary"]  # it has nothing to warn of
    assert counts["graphs"] == 5  # the prompt, and four tokens
    assert native_nodes(stats, "MUL_MAT") == 5 * (2 * 7 + 1)
    assert counts["native_nodes"] + counts["delegated_nodes"] == sum(
        entry["nodes"] for entry in counts["ops"]
    )
    assert not {"VIEW", "RESHAPE", "PERMUTE"} & {entry["op"] for entry in counts["ops"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-ngl", 0], "nothing was accelerated: the program ran nothing on the Rooftree device"),
        (["-ngl", 1, "-fa", 1], "llama.cpp put only 6% of the matmuls there"),  # the head, of 15
        (["-fa", 0], "flash attention is off: add -fa 1"),
    ],
)
def test_settings_that_lose_the_gain_are_named(model, options, message):
    assert message in run("run", "--", *bench(model, *options)).stderr


def test_a_program_that_fails_early_gets_no_advice_on_its_options(tmp_path):
    result = run("run", "--", *bench(tmp_path / "missing.gguf"), code=1)
    assert "ended with status 1 before it ran a model" in result.stderr


@pytest.mark.skipif(SANITIZED, reason="a sanitizer has a library of its own to preload")
def test_the_printed_environment_does_the_same(model):
    variables = dict(line.split("=", 1) for line in run("run", "--print-env").stdout.splitlines())
    result = subprocess.run(
        [*map(str, bench(model, "-fa", 1))],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stderr.splitlines()[-1].startswith("rooftree: Rooftree's ")


def test_the_instruction_set_can_be_chosen(model):
    chosen = run("run", "--isa=portable", "--", *bench(model, "-fa", 1))
    assert "Rooftree's portable kernels ran" in chosen.stderr
    misspelt = run("run", "--", "env", "ROOFTREE_ISA=avx3", *bench(model))
    assert "nothing was accelerated" in misspelt.stderr
    assert "ROOFTREE_ISA" in misspelt.stderr


def test_record_profiles_our_kernels_as_a_cpu(model):
    options = ["--format=json", "--machine", DATA / "roofs-1.json", "--phase=decode"]
    command = [PROGRAMS / "llama-bench", "-m", model, "-p", 0, "-n", 16, "-r", 1, "-t", 2, "-fa", 1]
    ours, stock = (
        validated(json.loads(run("record", *options, "--", *launcher, *command).stdout))
        for launcher in ([PROGRAM, "run", "--"], [])
    )
    assert ours["run"]["engine"] == stock["run"]["engine"] + " with Rooftree's kernels"
    assert ours["run"]["threads"] == 2
    assert ours["total"]["flops"] == stock["total"]["flops"]
    assert ours["run"]["run_command"] == ""
    assert stock["run"]["run_command"].startswith("rooftree run -- ")
