"""Records decode steps as vLLM runs them: the layers replayed from a CUDA graph, and the LM head
launched eagerly, inside vLLM's annotation of the step. The model has the shapes of Llama 3.2 1B,
and random weights.

Usage: python graph_trace.py OUTPUT.json.gz. It needs a GPU.
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

LAYERS, HIDDEN, FFN, VOCABULARY = 16, 2048, 8192, 128256
HEADS, KV_HEADS, HEAD_DIM = 32, 8, 64
BATCH, CONTEXT, STEPS = 8, 1024, 3


def random(*shape: int) -> Any:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda") * shape[-1] ** -0.5


class Layer:
    def __init__(self) -> None:
        self.gains = random(2, HIDDEN)
        self.qkv = random((HEADS + 2 * KV_HEADS) * HEAD_DIM, HIDDEN)
        self.output = random(HIDDEN, HEADS * HEAD_DIM)
        self.gate_up, self.down = random(2 * FFN, HIDDEN), random(HIDDEN, FFN)
        self.cache = random(2, BATCH, KV_HEADS, CONTEXT, HEAD_DIM)

    def __call__(self, x: Any, angles: Any) -> Any:
        normed = functional.rms_norm(x, (HIDDEN,), self.gains[0])
        heads = functional.linear(normed, self.qkv).view(BATCH, -1, HEAD_DIM)
        turned, values = heads.split([HEADS + KV_HEADS, KV_HEADS], 1)
        turned = turned * angles[0] + turned.roll(HEAD_DIM // 2, -1) * angles[1]
        q, keys = turned.split([HEADS, KV_HEADS], 1)
        self.cache[0, :, :, -1], self.cache[1, :, :, -1] = keys, values
        attended = functional.scaled_dot_product_attention(
            q[:, :, None], self.cache[0], self.cache[1], enable_gqa=True
        )
        x = x + functional.linear(attended.reshape(BATCH, -1), self.output)
        normed = functional.rms_norm(x, (HIDDEN,), self.gains[1])
        gate, up = functional.linear(normed, self.gate_up).chunk(2, -1)
        return x + functional.linear(functional.silu(gate) * up, self.down)


def main() -> None:
    table, gain, angles = random(VOCABULARY, HIDDEN), random(HIDDEN), random(2, HEAD_DIM)
    layers = [Layer() for _ in range(LAYERS)]
    ids = torch.arange(BATCH, device="cuda")

    def forward() -> Any:
        x = functional.embedding(ids, table)
        for layer in layers:
            x = layer(x, angles)
        return functional.rms_norm(x, (HIDDEN,), gain)

    functional.linear(forward(), table).argmax(-1).tolist()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        hidden = forward()
    graph.replay()
    with torch.profiler.profile(record_shapes=True) as profile:
        for _ in range(STEPS):
            with torch.profiler.record_function(
                f"execute_context_0(0)_generation_{BATCH}({BATCH})"
            ):
                graph.replay()
                ids.copy_(functional.linear(hidden, table).argmax(-1))
                ids.tolist()
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        profile.export_chrome_trace(file.name)
        trace = json.loads(Path(file.name).read_text())
    for private in ("traceName", "host_name"):
        trace.pop(private, None)
    Path(sys.argv[1]).write_bytes(gzip.compress(json.dumps(trace).encode()))


if __name__ == "__main__":
    main()
