"""Traces from the pinned PyTorch's own profiler, held to its FLOP counter."""

import pytest
import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

from program import DATA, document, warning_codes
from tiny_models import SHAPE

TOKENS = torch.arange(40).reshape(1, 40)


def llama(attention):
    config = transformers.LlamaConfig(**SHAPE)
    return transformers.AutoModelForCausalLM.from_config(
        config, attn_implementation=attention
    ).eval()


def analyze(path, model, *options, shapes=True):
    with torch.no_grad(), torch.profiler.profile(record_shapes=shapes, with_stack=True) as profiler:
        model(TOKENS)
    profiler.export_chrome_trace(str(path))
    return document("analyze", path, *options), profiler


def flops_of(report, op):
    return sum(row["flops"] for row in report["rows"] if row["op"] == op)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_products_and_their_times(tmp_path, dtype):
    model = llama("eager").to(dtype)
    report, profiler = analyze(
        tmp_path / "trace.json.gz", model, "--machine", DATA / "roofs-1.json"
    )
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(TOKENS)
    assert flops_of(report, "matmul") == counter.get_total_flops()
    (products,) = (event for event in profiler.key_averages() if event.key == "aten::mm")
    rows = [row for row in report["rows"] if row["name"] == "aten::mm"]
    assert sum(row["calls"] for row in rows) == products.count
    assert sum(row["seconds"] for row in rows) == pytest.approx(
        products.cpu_time_total * 1e-6, rel=1e-3
    )
    assert sum(row["calls"] for row in report["rows"] if row["op"] == "opaque") < 10


def test_fused_attention_on_this_machine(tmp_path):
    report, _ = analyze(tmp_path / "trace.json", llama("sdpa"))
    assert flops_of(report, "attention") == 2 * 2 * (40 * 41 // 2) * 6 * 32
    assert report["machine"]["source"] == "measured"


def test_without_shapes(tmp_path):
    report, _ = analyze(tmp_path / "trace.json", llama("sdpa"), "--machine=h200", shapes=False)
    assert "no_shapes" in warning_codes(report)
    assert report["total"]["flops"] is None
