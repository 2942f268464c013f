"""Tiny models made and saved by transformers."""

import copy

import gguf
import pytest
import torch
import transformers
from engines import llama_logits, llama_quantize, tensors_of, transformers_run

from gguf_export import write_gguf
from program import generate, relative_error, worst_relative_error
from tiny_models import FAMILIES, SHAPE, seeded_prompt, seeded_tensors

PROMPT = seeded_prompt(150)
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256}
CASES = FAMILIES | {
    "llama-biases": {"model_type": "llama", "attention_bias": True, "mlp_bias": True},
    "qwen2-yarn": {"model_type": "qwen2", "rope_scaling": YARN},
    "qwen2-window": {
        "model_type": "qwen2",
        "use_sliding_window": True,
        "sliding_window": 23,
        "max_window_layers": 1,
    },
    "qwen3-default-head": {"model_type": "qwen3"},
}


def make(case, **changes):
    config = transformers.AutoConfig.for_model(**copy.deepcopy(SHAPE | CASES[case] | changes))
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
    held = tensors_of(model)
    for name, values in seeded_tensors({name: t.shape for name, t in held.items()}).items():
        held[name][:] = values
    return model


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_saved_folder(tmp_path, case, dtype):
    make(case).to(dtype).save_pretrained(tmp_path, max_shard_size="150KB")
    assert (tmp_path / "model.safetensors.index.json").exists()
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    expected, expected_tokens = transformers_run(model, PROMPT, 32)
    logits, tokens = generate(tmp_path, PROMPT, "--kv=f32", count=32)
    assert worst_relative_error(logits, expected) < 1e-4
    assert tokens == expected_tokens


@pytest.mark.parametrize("case", ["llama2", "llama3", "qwen2", "qwen2-yarn", "qwen3"])
def test_gguf_means_what_it_means_to_llama_cpp(tmp_path, case):
    model = make(
        case, hidden_size=256, intermediate_size=256, num_attention_heads=4, num_key_value_heads=2
    )
    expected, _ = transformers_run(model, PROMPT)
    path = write_gguf(tmp_path / "f32.gguf", model.config.to_dict(), tensors_of(model))
    assert relative_error(llama_logits(path, PROMPT, False), expected) < 1e-2  # its cache is f16
    assert worst_relative_error(generate(path, PROMPT, "--kv=f32")[0], expected) < 1e-4

    path = llama_quantize(path, tmp_path / "q4_0.gguf", "Q4_0")
    assert "Q6_K" in {tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}
    theirs = relative_error(llama_logits(path, PROMPT, False), expected)
    assert relative_error(generate(path, PROMPT)[0], expected) <= 1.25 * theirs

    path = llama_quantize(tmp_path / "f32.gguf", tmp_path / "q4_k_m.gguf", "Q4_K_M")
    assert "Q4_K" in {tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}
    theirs = relative_error(llama_logits(path, PROMPT, False), expected)
    assert relative_error(generate(path, PROMPT)[0], expected) <= 1.25 * theirs
