"""What cannot be run is refused in one line that names the cause, before any roof is measured."""

import json
import random
import struct
import subprocess

import numpy as np
import pytest

from gguf_export import Type, write_gguf
from program import PROGRAM, document, refusal, run
from tiny_models import tiny_model, write_folder


@pytest.fixture(autouse=True)
def nothing_was_measured(tmp_path):
    yield
    assert not (tmp_path / "cache").exists()


@pytest.fixture
def gguf_file(tmp_path):
    return write_gguf(tmp_path / "model.gguf", *tiny_model())


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "model", *tiny_model())


def test_files_cut_off_anywhere(gguf_file, folder):
    for model, path in [(gguf_file, gguf_file), (folder, folder / "model.safetensors")]:
        whole = path.read_bytes()
        for size in [*range(1, 2000, 97), len(whole) // 2, len(whole) - 1]:
            path.write_bytes(whole[:size])
            message = refusal("profile", model)
            assert path.name in message
            assert "cut off" in message


def test_damaged_headers_never_crash(gguf_file, folder):
    seeded = random.Random(1)
    for model, path in [(gguf_file, gguf_file), (folder, folder / "model.safetensors")]:
        whole, refused = path.read_bytes(), 0
        for _ in range(100):
            damaged = bytearray(whole)
            damaged[seeded.randrange(1800)] = seeded.choice([0, 1, 0x39, 0x7F, 0x80, 0xFF])
            path.write_bytes(damaged)
            command = [PROGRAM, "generate", model, "--tokens=1", "-n", "1", "--threads=1"]
            result = subprocess.run(command, capture_output=True, timeout=60)
            assert result.returncode in (0, 2) or b"not finite" in result.stderr, result.stderr
            refused += result.returncode == 2
        path.write_bytes(whole)
        assert refused > 50
        assert subprocess.run(command, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("offset", "value", "words"),
    [
        (0, b"GGML", "is not a model"),
        (4, struct.pack("<I", 9), "version 9"),
        (4, struct.pack(">I", 3), "big-endian"),
        (8, struct.pack("<Q", 2**60), "tensor count"),
        (16, struct.pack("<Q", 2**64 - 1), "metadata count"),
        (24, struct.pack("<Q", 2**40), "string's length"),
    ],
)
def test_a_lying_gguf_header(gguf_file, offset, value, words):
    with gguf_file.open("r+b") as file:
        file.seek(offset)
        file.write(value)
    assert words in refusal("profile", gguf_file)


def test_gguf_lists_may_nest_up_to_a_limit(tmp_path, gguf_file):
    def with_lists(depth):
        value = [1, 2]
        for _ in range(depth - 1):
            value = [value]
        return write_gguf(
            tmp_path / f"{depth}.gguf", *tiny_model(), edit=lambda out: out.add_array("own", value)
        )

    assert document("floor", with_lists(64))["total"] == document("floor", gguf_file)["total"]
    assert "key 'own': nests lists more than 64 deep" in refusal("floor", with_lists(65))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"shape": [97]}, "388 bytes"),
        ({"shape": [2**40, 2**40]}, "too large"),
        ({"data_offsets": [0, 384]}, "overlap"),
        ({"data_offsets": [10**9, 10**9 + 384]}, "cut off"),
        ({"dtype": "I32"}, "no kernel runs"),
        ({"dtype": "F8_E4M3FNUZ"}, "take 96 bytes"),
        ({"dtype": "C64"}, "C64"),
    ],
)
def test_a_lying_safetensors_header(folder, change, words):
    path = folder / "model.safetensors"
    whole = path.read_bytes()
    end = 8 + int.from_bytes(whole[:8], "little")
    header = json.loads(whole[8:end])
    header["model.norm.weight"] |= change
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + whole[end:])
    message = refusal("profile", folder)
    assert words in message
    assert "model.norm.weight" in message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "mamba"}, ["config.json", "'model_type'", "mamba"]),
        ({"hidden_size": "96"}, ["config.json", "'hidden_size'", '"96"']),
        ({"num_key_value_heads": 4}, ["config.json", "num_key_value_heads", "4"]),
        ({"num_hidden_layers": 10**9}, ["num_hidden_layers", "limit"]),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, ["rope_scaling.type", "dynamic"]),
        (
            {"quantization_config": {"quant_method": "awq", "bits": 4}},
            ["quantization_config", "awq"],
        ),
        ({"num_hidden_layers": 3}, ["model.layers.2.", "missing"]),
        ({"num_hidden_layers": 1}, ["model.layers.1.", "no place"]),
        ({"intermediate_size": 128}, ["gate_proj", "[160, 96]", "[128, 96]"]),
    ],
)
def test_a_config_that_is_wrong_or_does_not_match_the_weights(tmp_path, change, words):
    config, tensors = tiny_model()
    message = refusal("profile", write_folder(tmp_path, config | change, tensors))
    assert all(word in message for word in words), message


def test_gguf_types_and_architectures_without_kernels(tmp_path):
    config, tensors = tiny_model()
    blocks = {"lm_head.weight": np.zeros((203, 3 * 40), np.uint8)}
    path = write_gguf(tmp_path / "a.gguf", config, tensors | blocks, {"lm_head.weight": Type.Q8_1})
    assert "'output.weight' is q8_1" in refusal("profile", path)
    path = write_gguf(tmp_path / "b.gguf", config, tensors)
    path.write_bytes(path.read_bytes().replace(b"llama", b"mamba"))
    assert "'general.architecture' is \"mamba\"" in refusal("profile", path)


def test_missing_and_stand_in_files(tmp_path):
    folder = write_folder(tmp_path, *tiny_model(), shards=2)
    shard = folder / "model-00002-of-00002.safetensors"
    shard.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal("profile", folder)
    shard.unlink()
    assert shard.name in refusal("profile", folder)
    assert "smollm2-135m" in refusal("profile", "smollm")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("profile llama-3.1-8b --context 1m --batch 4096", "KV cache 563 TB"),
        ("generate llama-3.1-8b --tokens 1 -n 1000m", "of memory"),
        ("bench matmul m=1 n=16m k=16m", "of memory"),
        ("profile --context 0", "--context"),
        ("profile --context 4.5k", "4.5k"),
        ("profile --phase train", "train"),
        ("profile --weights iq3_s", "iq3_s"),
        ("profile --weights q6_K", "576"),
        ("profile --kv q5_0", "q5_0"),
        ("profile --isa sse9", "sse9"),
        ("profile --kernel fastest", "fastest"),
        ("profile --tune warp=4", "warp"),
        ("profile --format pdf", "pdf"),
        ("profile -o no/such/folder.json", "no/such/folder.json"),
        ("generate smollm2-135m --tokens 1,49152", "49152"),
        ("generate smollm2-135m --tokens 1,-2", "-2"),
        ("generate smollm2-135m --tokens 1,,2", "missing"),
        ("bench matmul m=1 n=8", "k= is missing"),
        ("bench matmul m=1 n=8 k=40 weights=q4_0", "k=40"),
        ("bench matmul m=9 n=8 k=32 --kernel gemv_rows", "m=9"),
        ("plan matmul m=4000m n=4000m k=4000m", "too large"),
        ("plan convolve n=1", "convolve"),
        ("profil", "profile"),
    ],
)
def test_bad_arguments(arguments, words):
    assert words in refusal(*arguments.split())


def test_an_absent_device_has_its_own_exit_code():
    assert "cuda:0" in refusal("profile", "--device", "cuda:0", code=4)


def test_weights_that_are_not_numbers_fail_the_run(tmp_path):
    config, tensors = tiny_model()
    tensors["model.layers.0.mlp.up_proj.weight"][3, 5] = np.nan
    folder = write_folder(tmp_path, config, tensors)
    assert "not finite" in refusal("generate", folder, "--tokens=1,2", code=1)


def test_a_file_is_replaced_only_with_force(tmp_path):
    path = tmp_path / "plan.csv"
    path.write_text("mine")
    assert "--force" in refusal("plan", "add", "rows=1", "cols=8", "-o", path)
    assert path.read_text() == "mine"
    run("plan", "add", "rows=1", "cols=8", "-o", path, "--force")
    assert path.read_text().startswith("name,op,")
    assert list(tmp_path.iterdir()) == [path]
