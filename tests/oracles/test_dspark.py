"""Block drafters against llama.cpp's, which gets the features from its own run of the target."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import engines  # noqa: F401, which silences llama.cpp
import llama_cpp
import numpy as np
import pytest

from block_drafters import HIDDEN, KINDS, MASK, SCRIPT, probed_rounds, tiny_target
from gguf_export import write_gguf
from llama_cpp_programs import TOKENS, add_tokenizer, native_nodes
from program import PROGRAM, generate, worst_relative_error
from tiny_models import seeded_prompt

PROMPT = seeded_prompt(75)
LIBRARY = llama_cpp.llama_cpp._lib


def floats(function, context, shape, *arguments):
    function.restype = ctypes.POINTER(ctypes.c_float)
    return np.ctypeslib.as_array(function(ctypes.c_void_p(context), *arguments), shape).copy()


def open_context(path, target=None):
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx = settings.n_batch = settings.n_ubatch = 1024
    settings.n_threads = settings.n_threads_batch = 1
    settings.type_k = settings.type_v = settings.flash_attn_type = 0  # f32, and off
    settings.ctx_other = target
    model = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    context = llama_cpp.llama_init_from_model(model, settings)
    assert context
    return context


def decode(context, first, rows):
    """`rows` are tokens, or features."""
    width = rows.shape[1] if isinstance(rows, np.ndarray) else 0
    batch = llama_cpp.llama_batch_init(len(rows), width, 1)
    batch.n_tokens = len(rows)
    np.ctypeslib.as_array(batch.embd if width else batch.token, np.shape(rows))[:] = rows
    for i in range(len(rows)):
        batch.pos[i], batch.logits[i] = first + i, not width
        batch.n_seq_id[i], batch.seq_id[i][0] = 1, 0
    assert llama_cpp.llama_decode(context, batch) == 0
    llama_cpp.llama_batch_free(batch)


def features_of(context, tokens, layers):
    for layer in layers:
        LIBRARY.llama_set_embeddings_layer_inp(ctypes.c_void_p(context), layer, True)
    decode(context, 0, tokens)
    read, shape = LIBRARY.llama_get_embeddings_layer_inp, (len(tokens), HIDDEN)
    return np.concatenate([floats(read, context, shape, layer) for layer in layers], axis=1)


@pytest.mark.parametrize("kind", KINDS)
def test_logits_and_confidences(tmp_path, kind):
    drafter = KINDS[kind]
    target = write_gguf(tmp_path / "target.gguf", *tiny_target(), edit=add_tokenizer)
    path = drafter.write(tmp_path / "drafter.gguf")
    answer = generate(target, PROMPT, "--kv=f32", count=500)[1]
    tokens = PROMPT + answer

    llama_cpp.llama_backend_init()
    theirs = open_context(target)
    features = features_of(theirs, tokens, drafter.target_layers)
    context = open_context(path, theirs)
    LIBRARY.llama_set_embeddings_nextn(ctypes.c_void_p(context), True, True)
    llama_cpp.llama_set_causal_attn(context, drafter.causal)
    rows, errors = 5 + drafter.skipped_rows, []
    for found in probed_rounds(target, path, PROMPT, answer, SCRIPT):
        first, seed = found["first"], found["seed"]
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), True)
        if first < seed:
            decode(context, first, features[first:seed])
        decode(context, seed, [tokens[seed]] + [MASK] * (rows - 1))
        logits = floats(LIBRARY.llama_get_logits, context, (rows, len(TOKENS)))
        expected = logits[drafter.skipped_rows :, drafter.tokens_of_head()]
        errors.append(worst_relative_error(np.array(found["logits"]), expected))
        if drafter.rank:
            confidences = floats(LIBRARY.llama_get_embeddings_nextn, context, (rows, HIDDEN))
            assert found["confidences"] == pytest.approx(confidences[-5:, 0], abs=2e-3)
    print(f"{kind}: {len(errors)} rounds, largest error {max(errors):.1e}")
    # ggml looks GELU up in a table of f16 values.
    assert max(errors) < (2e-3 if drafter.like_gemma else 1e-4)


@pytest.mark.skipif(
    "ROOFTREE_LLAMA_TOOLS" not in os.environ, reason="ROOFTREE_LLAMA_TOOLS is not set"
)
@pytest.mark.parametrize("kind", ["dspark", "no window"])
def test_llama_cpps_own_speculation_on_our_kernels(tmp_path, kind):
    target = write_gguf(tmp_path / "target.gguf", *tiny_target(), edit=add_tokenizer)
    command = [Path(os.environ["ROOFTREE_LLAMA_TOOLS"], "llama-speculative-simple"), "-m", target]
    command += ["-md", KINDS[kind].write(tmp_path / "drafter.gguf"), "--spec-type", "draft-dspark"]
    command += ["-p", "lighthouse", "-n", "80", "--temp", "0", "-c", "512", "--ignore-eos", "-v"]
    # Seeded logits have near ties, which the rounding of an f16 cache would decide.
    command += ["-ctk", "f32", "-ctv", "f32", "-ctkd", "f32", "-ctvd", "f32"]

    def text_and_drafts(*launcher):
        result = subprocess.run([*launcher, *command], capture_output=True, check=True)
        return result.stdout, re.findall(rb"candidate +0, pos +\d+: +(\d+)", result.stderr)

    text, drafts = text_and_drafts()
    assert len(drafts) > 200
    stats = tmp_path / "stats.json"
    assert text_and_drafts(PROGRAM, "run", "--stats", stats, "--") == (text, drafts)
    assert native_nodes(stats, "MUL_MAT") > 1000
