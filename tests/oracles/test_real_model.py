"""HuggingFaceTB/SmolLM2-135M-Instruct, against transformers and llama.cpp."""

import huggingface_hub
import pytest
import torch
import transformers
from engines import llama_logits, llama_quantize, tensors_of, transformers_run

from gguf_export import write_gguf
from program import document, generate, relative_error, worst_relative_error

QUESTIONS = [
    "Why does reading memory, and not arithmetic, limit how fast a language model writes?",
    "Rewrite this in C++:\n\ndef mean(values):\n    return sum(values) / len(values)",
    "A train leaves at 9:40 and covers 210 km at 84 km/h. When does it arrive? Show each step.",
]


@pytest.fixture(scope="module")
def folder():
    return huggingface_hub.snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.safetensors", "*.txt"]
    )


@pytest.fixture(scope="module")
def model(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@pytest.fixture(scope="module")
def prompts(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    return tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]


@pytest.fixture(scope="module")
def float_gguf(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("smollm2") / "f32.gguf"
    yield write_gguf(path, model.config.to_dict(), tensors_of(model))
    path.unlink()


@pytest.mark.parametrize("index", range(len(QUESTIONS)))
def test_f32_logits_and_32_greedy_tokens(folder, float_gguf, model, prompts, index):
    expected, expected_tokens = transformers_run(model, prompts[index], 32)
    for name, source in [("safetensors", folder), ("GGUF", float_gguf)]:
        logits, tokens = generate(source, prompts[index], "--weights=f32", "--kv=f32", count=32)
        error = worst_relative_error(logits, expected)
        print(f"\n{name}: worst relative error {error:.1e}", end="")
        assert error < 1e-3
        assert tokens == expected_tokens


@pytest.mark.parametrize(("weights", "limit"), [("f32", 1e-4), ("bf16", 1e-4), ("q8_0", 0.05)])
def test_opencl_agrees_with_the_cpu(folder, prompts, weights, limit):
    # Against quantized weights the CPU rounds its activations to 8 bits, and a GPU only in decode.
    options = ["--weights", weights, "--kv=f32"]
    expected, expected_tokens = generate(folder, prompts[0], *options, count=16)
    logits, tokens = generate(folder, prompts[0], *options, "--device=opencl:0", count=16)
    error = relative_error(logits, expected)
    print(f"\n{weights} on OpenCL: relative error {error:.1e}", end="")
    assert error < limit
    assert tokens == expected_tokens or weights == "q8_0"


@pytest.mark.parametrize("weights", ["bf16", "q4_0"])
def test_drafts_change_no_token(folder, prompts, weights):
    ids = ",".join(map(str, prompts[2]))  # its answer repeats the question, so some drafts hold
    command = ["generate", folder, "--tokens", ids, "-n", 96, "--weights", weights]
    options = ["--draft=lookup", "--draft-confidence=0", "--no-baseline", "--no-backoff"]
    drafted = document(*command, *options)
    assert 0 < drafted["drafts_accepted"] < drafted["speculation"]["drafts_proposed"]
    assert drafted["tokens"] == document(*command, "--threads=1")["tokens"]


def test_the_hub_name_finds_what_huggingface_hub_cached(folder, prompts, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", huggingface_hub.constants.HF_HUB_CACHE)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    by_name = generate("hf:HuggingFaceTB/SmolLM2-135M-Instruct", prompts[0], count=4)
    assert by_name[1] == generate(folder, prompts[0], count=4)[1]


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0"])
def test_quantized_error_beside_llama_cpp(float_gguf, model, prompts, tmp_path, kind):
    path = llama_quantize(float_gguf, tmp_path / "model.gguf", kind)
    for prompt in prompts:
        text = prompt + transformers_run(model, prompt, 64)[1]
        expected, _ = transformers_run(model, text)
        ours = relative_error(generate(path, text)[0], expected)
        theirs = min(relative_error(llama_logits(path, text, fused), expected) for fused in (0, 1))
        print(
            f"\n{kind}: ours {ours:.4f}, llama.cpp {theirs:.4f}, ratio {ours / theirs:.2f}", end=""
        )
        assert theirs < 0.5, "llama.cpp did not run this model, so its error is no yardstick"
        assert ours <= 1.25 * theirs
