"""Mixtures of experts and Gemma: the tiny configs of tests/data/families, on seeded weights."""

import json

import numpy as np
import pytest
import torch
import transformers
from engines import llama_logits, transformers_run
from family_files import completed

from program import DATA, QUICK, document, generate, relative_error, worst_relative_error
from tiny_models import seeded_prompt

PROMPT = seeded_prompt(70)
FAMILIES = ["mixtral", "qwen3-moe", "gemma2", "gemma3", "gemma4-edge", "gemma4-moe"]
LINEAR = {"rope_type": "linear", "factor": 4.0}
CASES = [
    *((family, {}) for family in FAMILIES),
    ("qwen3-moe", {"norm_topk_prob": True, "mlp_only_layers": [1]}),
    (
        "gemma2",
        {"attn_logit_softcapping": 1.5, "final_logit_softcapping": 2.0, "query_pre_attn_scalar": 9},
    ),
    ("gemma3", {"rope_theta": 5e5, "rope_local_base_freq": 500.0, "rope_scaling": LINEAR}),
]


def seeded_model(family, changes):
    settings = json.loads((DATA / f"families/{family}.json").read_text()) | changes
    config = transformers.AutoConfig.for_model(**json.loads(json.dumps(settings)))
    model = transformers.AutoModelForCausalLM.from_config(
        config, dtype=torch.float32, attn_implementation="eager"
    ).eval()
    torch.manual_seed(5)
    for values in model.state_dict().values():
        values.normal_(0, values.shape[-1] ** -0.5) if values.ndim > 1 else values.uniform_(0.5, 1)
    return settings, model


@pytest.mark.parametrize("family", ["mixtral", "gemma2", "gemma3", "gemma4-edge"])
def test_windows_over_many_wraps(tmp_path, family):
    _, model = seeded_model(family, {"sliding_window": 24, "max_position_embeddings": 2048})
    model.save_pretrained(tmp_path)
    prompt = seeded_prompt(1300)
    expected, expected_tokens = transformers_run(model, prompt, 150)
    drafts = ["--draft", tmp_path, "--draft-confidence=0", "--no-backoff", "--no-baseline"]
    for options in ([], ["--ring=64", *drafts]):
        logits, tokens = generate(tmp_path, prompt, "--kv=f32", *options, count=150)
        assert worst_relative_error(logits, expected) < 1e-3
        assert tokens == expected_tokens


@pytest.mark.parametrize(("family", "changes"), CASES)
def test_against_transformers(tmp_path, family, changes):
    settings, model = seeded_model(family, changes)
    model.save_pretrained(tmp_path)
    expected, expected_tokens = transformers_run(model, PROMPT, 16)
    for _ in ("as transformers saves it", "as it was published"):
        logits, tokens = generate(tmp_path, PROMPT, "--kv=f32", count=16)
        assert worst_relative_error(logits, expected) < 1e-4
        assert tokens == expected_tokens
        (tmp_path / "config.json").write_text(json.dumps(settings))
    # Without the prompt's logits, layers that share a cache run on its last token alone.
    ids = ",".join(map(str, PROMPT))
    assert document("generate", tmp_path, "--tokens", ids, "-n", 16, "--kv=f32")["tokens"] == tokens
    report = document("profile", tmp_path, "--phase=prefill", "--context=20", "--batch=2", *QUICK)
    assert all(row["verified"] for row in report["rows"])


@pytest.mark.parametrize("family", FAMILIES)
def test_against_llama_cpp(tmp_path, family):
    path = completed(DATA / f"families/{family}.gguf", tmp_path, np.random.default_rng(3))
    ours, theirs = generate(path, PROMPT)[0], llama_logits(path, PROMPT, False)
    errors = sorted(map(relative_error, ours, theirs))
    # Its cache and its GELU are f16, which can tip a near tie between experts at one position.
    assert errors[-2 if family == "gemma4-moe" else -1] < 1e-2
