"""Real llama.cpp programs, with and without `rooftree run`, and tiny models for them."""

import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import gguf
import numpy as np
import pytest

from gguf_export import write_gguf
from program import PROGRAM, ROOT, validated
from tiny_models import seeded_tensors, tiny_model

PROGRAMS = Path(os.environ.get("ROOFTREE_LLAMA_CPP", ROOT / ".venv/llama.cpp/bin"))
needs_llama_cpp = pytest.mark.skipif(
    not (PROGRAMS / "llama-server").exists(),
    reason="scripts/test installs llama.cpp"
    if shutil.which("micromamba")
    else "there is no micromamba to install llama.cpp with",
)
# llama.cpp's own leaks are not ours, and `record` preloads its library before the sanitizer's.
SANITIZER = {"ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0"}

HIDDEN, FFN, EXPERTS = 256, 512, 4
# One token for each byte. Their 259 rows are no whole number of panels.
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]


def add_tokenizer(writer):
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_types([2, 3, 3] + [6] * 256)


def finish(writer, tensors):
    for name, values in tensors.items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_layers(path, architecture, sizes, layers, edit=lambda writer, tensors: None):
    """A model with these metadata sizes, and with these shapes of tensors in each layer."""
    writer = gguf.GGUFWriter(path, architecture)
    common = {"block_count": len(layers), "context_length": 4096, "vocab_size": len(TOKENS)}
    common |= {"embedding_length": HIDDEN, "feed_forward_length": FFN}
    for key, size in (common | sizes).items():
        writer.add_uint32(f"{architecture}.{key}", size)
    writer.add_layer_norm_rms_eps(1e-6)
    add_tokenizer(writer)
    shapes = {"token_embd.weight": (len(TOKENS), HIDDEN), "output_norm.weight": (HIDDEN,)}
    shapes["output.weight"] = (len(TOKENS), HIDDEN)
    every = {
        "attn_norm": (HIDDEN,),
        "ffn_gate": (FFN, HIDDEN),
        "ffn_up": (FFN, HIDDEN),
        "ffn_down": (HIDDEN, FFN),
    }
    for index, layer in enumerate(layers):
        for name, shape in (every | layer).items():
            suffix = "" if name in ("ssm_a", "ssm_dt.bias") else ".weight"
            shapes[f"blk.{index}.{name}{suffix}"] = shape
    random = np.random.default_rng(0)
    tensors = {
        name: random.normal(
            len(shape) == 1, 0.1 if len(shape) == 1 else shape[-1] ** -0.5, shape
        ).astype(np.float32)
        for name, shape in shapes.items()
    }
    edit(writer, tensors)
    finish(writer, tensors)
    return path


def write_hybrid(path):
    """As Qwen3.5: three layers of the gated delta rule, and one of attention."""
    sizes = {
        "attention.head_count": 2,
        "attention.head_count_kv": 1,
        "attention.key_length": 64,
        "attention.value_length": 64,
    }
    sizes |= {"rope.dimension_count": 64, "ssm.conv_kernel": 4, "ssm.inner_size": 4 * 64}
    # A state of 4 x 64 x 64 values is large enough to be shared among threads.
    sizes |= {"ssm.state_size": 64, "ssm.time_step_rank": 4, "ssm.group_count": 2}
    norm = {"post_attention_norm": (HIDDEN,)}
    recurrent = {"attn_qkv": (512, HIDDEN), "attn_gate": (256, HIDDEN), "ssm_conv1d": (512, 4)}
    recurrent |= {"ssm_beta": (4, HIDDEN), "ssm_alpha": (4, HIDDEN), "ssm_norm": (64,)}
    recurrent |= {"ssm_out": (HIDDEN, 256), "ssm_dt.bias": (4,), "ssm_a": (4,)}
    attention = {"attn_q": (256, HIDDEN), "attn_k": (64, HIDDEN), "attn_v": (64, HIDDEN)}
    attention |= {"attn_output": (HIDDEN, 128), "attn_q_norm": (64,), "attn_k_norm": (64,)}

    def edit(writer, tensors):
        writer.add_rope_dimension_sections([11, 11, 10, 0])
        for index in range(3):
            tensors[f"blk.{index}.ssm_a"] *= -0.1  # so the state remembers some tokens

    return write_layers(path, "qwen35", sizes, [norm | recurrent] * 3 + [norm | attention], edit)


def write_latent(path):
    """As DeepSeek's dense layers: 16 heads share keys of 576, whose first 512 are the values."""
    sizes = {"attention.head_count": 16, "attention.head_count_kv": 1, "attention.key_length": 576}
    sizes |= {
        "attention.value_length": 512,
        "attention.key_length_mla": 96,
        "attention.value_length_mla": 32,
    }
    sizes |= {
        "attention.q_lora_rank": 64,
        "attention.kv_lora_rank": 512,
        "rope.dimension_count": 64,
    }
    sizes |= {"leading_dense_block_count": 2, "expert_count": 2, "expert_used_count": 1}
    sizes |= {"expert_shared_count": 1, "expert_feed_forward_length": 32}
    layer = {"attn_q_a": (64, HIDDEN), "attn_q_a_norm": (64,), "attn_q_b": (16 * 96, 64)}
    layer |= {"attn_kv_a_mqa": (576, HIDDEN), "attn_kv_a_norm": (512,), "attn_k_b": (16, 512, 32)}
    layer |= {"attn_v_b": (16, 32, 512), "attn_output": (HIDDEN, 16 * 32), "ffn_norm": (HIDDEN,)}
    return write_layers(path, "deepseek2", sizes, [layer] * 2)


def write_model(path, family="llama3", experts=False, layers=2):
    config, tensors = tiny_model(
        family,
        vocab_size=len(TOKENS),
        hidden_size=HIDDEN,
        intermediate_size=FFN,
        num_hidden_layers=layers,
        num_attention_heads=4,
        head_dim=64,
    )

    def edit(writer):
        add_tokenizer(writer)
        if not experts:
            return
        writer.add_expert_count(EXPERTS)
        writer.add_expert_used_count(2)
        shapes = {"gate_inp": (EXPERTS, HIDDEN), "down_exps": (EXPERTS * HIDDEN, FFN)}
        shapes |= dict.fromkeys(["gate_exps", "up_exps"], (EXPERTS * FFN, HIDDEN))
        named = {f"blk.{i}.ffn_{n}.weight": s for i in range(layers) for n, s in shapes.items()}
        for name, rows in seeded_tensors(named).items():
            writer.add_tensor(
                name, rows.reshape(EXPERTS, -1, rows.shape[1]) if "exps" in name else rows
            )

    kept = {name: values for name, values in tensors.items() if not (experts and "mlp" in name)}
    return write_gguf(path, config, kept, edit=edit)


def quantized(model, kind):
    path = model.with_name(f"{model.stem}-{kind}.gguf")
    subprocess.run(
        [PROGRAMS / "llama-quantize", "--allow-requantize", model, path, kind],
        check=True,
        capture_output=True,
    )
    return path


def write_lora(path, rank=8):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", rank)
    shapes = {"blk.1.ffn_down.weight.lora_a": (rank, FFN)}
    shapes["blk.1.ffn_down.weight.lora_b"] = (HIDDEN, rank)
    finish(writer, seeded_tensors(shapes))
    return path


def native_nodes(stats, op, kind=None):
    entries = validated(json.loads(stats.read_text()))["ops"]
    return sum(
        e["nodes"] for e in entries if e["op"] == op and e["native"] and kind in (None, e["type"])
    )


class Server:
    def __init__(self, port, process):
        self.port, self.process = port, process

    def resident_kibibytes(self):
        """Of a server under `rooftree run`."""
        launcher = self.process.pid
        (child,) = subprocess.check_output(["pgrep", "-P", str(launcher)], text=True).split()
        return int(Path(f"/proc/{child}/status").read_text().split("VmRSS:")[1].split()[0])

    def ask(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}{path}", data, {"Content-Type": "application/json"}
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=300) as reply:
            return json.loads(reply.read().decode(errors="replace"))

    def dictate(self, prompt, text, **options):
        """Has it generate `text`, so that two servers see the same tokens whatever they prefer."""
        body = {"prompt": prompt, "grammar": f'root ::= "{text}"', "n_predict": len(text)}
        return self.ask("/completion", body | {"temperature": 0} | options)

    def log_probabilities(self, prompt, text, **options):
        """[position, token] while it generates `text`."""
        steps = self.dictate(prompt, text, n_probs=len(TOKENS), **options)
        rows = [
            [entry["logprob"] for entry in sorted(step["top_logprobs"], key=lambda e: e["id"])]
            for step in steps["completion_probabilities"]
        ]
        assert len(rows) == len(text)
        return np.array(rows)


@contextmanager
def server(model, *options, stats=None):
    """llama-server on the loopback interface; under `rooftree run` if it is to write `stats`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [PROGRAM, "run", "--stats", stats, "--"] if stats else []
    command = [PROGRAMS / "llama-server", "-m", model, "--host", "127.0.0.1", "--port", port]
    log = Path(model).with_suffix(f".{port}.log")
    with log.open("w") as output:
        process = subprocess.Popen(
            [*map(str, [*launcher, *command, "-t", 2, "--poll", 0, *options])],
            stdout=output,
            stderr=output,
            env=os.environ | SANITIZER | {"OMP_WAIT_POLICY": "passive"},
        )
    try:
        ready = Server(port, process)
        for _ in range(1200):
            assert process.poll() is None, log.read_text(errors="replace")[-3000:]
            try:
                ready.ask("/health")
                break
            except OSError:
                time.sleep(0.1)
        yield ready
    finally:
        process.terminate()
        process.wait(60)
    assert process.returncode == 0, log.read_text(errors="replace")[-3000:]
