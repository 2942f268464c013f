"""Seeded DFlash and DSpark drafters, what they compute in float64, and what the program does."""

import json
import subprocess
from dataclasses import dataclass

import gguf
import numpy as np

import numpy_decoder
from llama_cpp_programs import TOKENS, add_tokenizer, finish
from program import BUILD
from tiny_models import seeded_tensors, tiny_model

HIDDEN, FFN, HEADS, KV_HEADS, DIM, LAYERS = 96, 128, 4, 2, 32, 2
EPS, THETA, MASK = 1e-6, 50000.0, 200


def tiny_target(**changes):
    shape = {"num_hidden_layers": 4, "vocab_size": len(TOKENS), "tie_word_embeddings": False}
    return tiny_model("qwen3", **shape | changes)


@dataclass(frozen=True)
class BlockDrafter:
    rank: int = 32  # of the Markov head, which DFlash lacks
    from_seed: bool = True
    window: int = 0
    windowed: tuple = (True,) * LAYERS
    causal: bool = False
    target_layers: tuple = (1, 3)
    own_head: int = 0  # rows
    like_gemma: bool = False
    sinks: bool = False
    block: int = 7

    @property
    def skipped_rows(self):
        """A block starts with the seed token, whose row gives a draft only in some drafters."""
        return 0 if self.rank and self.from_seed else 1

    def tokens_of_head(self):
        ids = np.arange(len(TOKENS), dtype=np.int64)
        return ids[::-2][: self.own_head].copy() if self.own_head else ids

    def tensors(self):
        layer = {"attn_norm": (HIDDEN,), "ffn_norm": (HIDDEN,)}
        layer |= {"attn_q": (HEADS * DIM, HIDDEN), "attn_k": (KV_HEADS * DIM, HIDDEN)}
        layer |= {"attn_q_norm": (DIM,), "attn_k_norm": (DIM,)}
        layer |= {"attn_output": (HIDDEN, HEADS * DIM), "ffn_down": (HIDDEN, FFN)}
        layer |= {"ffn_gate": (FFN, HIDDEN), "ffn_up": (FFN, HIDDEN)}
        if self.like_gemma:
            layer |= {"post_attention_norm": (HIDDEN,), "post_ffw_norm": (HIDDEN,)}
            layer |= {"layer_output_scale": (1,)}
        else:
            layer |= {"attn_v": (KV_HEADS * DIM, HIDDEN)}
        if self.sinks:
            layer |= {"attn_sinks": (HEADS,)}
        shapes = {f"blk.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()}
        shapes |= {"fc": (HIDDEN, len(self.target_layers) * HIDDEN)}
        shapes |= {"enc.output_norm": (HIDDEN,), "output_norm": (HIDDEN,)}
        if self.own_head:
            shapes |= {"token_embd": (len(TOKENS), HIDDEN), "output": (self.own_head, HIDDEN)}
        if self.rank:
            shapes |= {"markov_w1": (len(TOKENS), self.rank), "conf_proj": (1, HIDDEN + self.rank)}
            shapes |= {"markov_w2": (len(self.tokens_of_head()), self.rank)}
        named = {f"{name}.weight": shape for name, shape in shapes.items()}
        return seeded_tensors(named | ({"conf_proj.bias": (1,)} if self.rank else {}))

    def write(self, path):
        writer = gguf.GGUFWriter(path, "dflash")
        sizes = {"block_count": LAYERS, "context_length": 4096, "block_size": self.block}
        sizes |= {"embedding_length": HIDDEN, "feed_forward_length": FFN}
        sizes |= {"attention.head_count": HEADS, "attention.head_count_kv": KV_HEADS}
        sizes |= {"attention.key_length": DIM, "attention.value_length": DIM}
        for key, size in sizes.items():
            writer.add_uint32(f"dflash.{key}", size)
        writer.add_array("dflash.target_layers", self.target_layers)
        writer.add_bool("dflash.sample_from_anchor", self.from_seed)
        writer.add_bool("dflash.attention.causal", self.causal)
        writer.add_layer_norm_rms_eps(EPS)
        writer.add_rope_freq_base(THETA)
        if self.window:
            writer.add_sliding_window(self.window)
            writer.add_array("dflash.attention.sliding_window_pattern", self.windowed)
        if self.like_gemma:
            writer.add_float32("dflash.embedding_scale", 4)
            writer.add_float32("dflash.attention.scale", 0.25)
            writer.add_string("dflash.hidden_activation", "gelu_pytorch_tanh")
        add_tokenizer(writer)
        writer.add_mask_token_id(MASK)
        finish(writer, self.tensors() | ({"d2t": self.tokens_of_head()} if self.own_head else {}))
        return path


def normed(x, gain=1):
    return x / np.sqrt((x**2).mean(axis=-1, keepdims=True) + EPS) * gain


class Reference:
    """Works each block out afresh from the whole sequence, so it has no cache to get wrong."""

    def __init__(self, drafter, target, tokens):
        self.drafter, self.tokens, self.own = drafter, tokens, drafter.tensors()
        states = []
        numpy_decoder.logits(*target, tokens, states)
        features = np.concatenate([states[i] for i in drafter.target_layers], axis=1)
        self.fused = normed(features @ self.weight("fc").T, self.weight("enc.output_norm"))
        self.embedding = self.own.get("token_embd.weight", target[1]["model.embed_tokens.weight"])
        self.head = self.own.get("output.weight", target[1]["lm_head.weight"])

    def weight(self, name):
        return self.own[name + ".weight"].astype(np.float64)

    def attend(self, layer, history, block):
        def heads(x, part):
            return (x @ self.weight(f"blk.{layer}.attn_{part}").T).reshape(len(x), -1, DIM)

        def turned(x, part):
            gain = self.weight(f"blk.{layer}.attn_{part}_norm")
            return numpy_decoder.turned(normed(heads(x, part), gain), {"rope_theta": THETA})

        drafter, rows = self.drafter, np.concatenate([history, block])
        q = turned(rows, "q")[len(history) :]
        v = normed(heads(rows, "k")) if drafter.like_gemma else heads(rows, "v")
        k, v = (np.repeat(x, HEADS // KV_HEADS, axis=1) for x in (turned(rows, "k"), v))
        scores = np.einsum("qhd,khd->hqk", q, k) * (0.25 if drafter.like_gemma else DIM**-0.5)
        age = np.subtract.outer(np.arange(len(history), len(rows)), np.arange(len(rows)))
        if drafter.window and drafter.windowed[layer]:
            scores[:, age >= drafter.window] = -np.inf
        if drafter.causal:
            scores[:, age < 0] = -np.inf
        weights = np.exp(scores)
        sink = np.exp(self.weight(f"blk.{layer}.attn_sinks"))[:, None, None] if drafter.sinks else 0
        weights /= weights.sum(axis=-1, keepdims=True) + sink
        return np.einsum("hqk,khd->qhd", weights, v).reshape(len(block), -1)

    def layer(self, index, history, x):
        def own(name):
            return self.weight(f"blk.{index}.{name}")

        gemma = self.drafter.like_gemma
        update = self.attend(index, history, normed(x, own("attn_norm"))) @ own("attn_output").T
        x = x + (normed(update, own("post_attention_norm")) if gemma else update)
        gate, up = (normed(x, own("ffn_norm")) @ own(name).T for name in ("ffn_gate", "ffn_up"))
        argument = np.sqrt(8 / np.pi) * (gate + 0.044715 * gate**3) if gemma else gate
        update = (gate / (1 + np.exp(-argument)) * up) @ own("ffn_down").T
        if gemma:
            return (x + normed(update, own("post_ffw_norm"))) * own("layer_output_scale")
        return x + update

    def block(self, first, seed, count):
        """The drafts, logits and confidences after the features of positions [first, seed)."""
        drafter, previous = self.drafter, self.tokens[seed]
        ids = [previous] + [MASK] * (count + drafter.skipped_rows - 1)
        x = self.embedding[ids].astype(np.float64) * (4 if drafter.like_gemma else 1)
        for index in range(LAYERS):
            x = self.layer(index, self.fused[first:seed], x)
        drafts, logits, confidences = [], [], []
        for hidden in normed(x, self.weight("output_norm"))[drafter.skipped_rows :]:
            logits.append(self.head @ hidden)
            if drafter.rank:
                embedded = self.weight("markov_w1")[previous]
                logits[-1] += self.weight("markov_w2") @ embedded
                score = self.weight("conf_proj")[0] @ np.concatenate([hidden, embedded])
                confidences.append(1 / (1 + np.exp(-score - self.own["conf_proj.bias"][0])))
            previous = int(drafter.tokens_of_head()[logits[-1].argmax()])
            drafts.append(previous)
        return drafts, np.array(logits), confidences


def probed_rounds(target, drafter, prompt, answer, script, drafts=5, device="cpu"):
    """What the program drafted in each round. draft_probe.cc explains the script."""
    result = subprocess.run(
        [BUILD / "tests/draft_probe", target, drafter, str(drafts), script, device],
        input="".join(",".join(map(str, ids)) + "\n" for ids in (prompt, answer)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


KINDS = {
    "dspark": BlockDrafter(window=12),
    "no window": BlockDrafter(target_layers=(0, 2, 3)),
    "one full layer": BlockDrafter(window=12, windowed=(True, False)),
    "dflash": BlockDrafter(rank=0, window=20),
    "bonus seed, causal, sinks": BlockDrafter(window=12, from_seed=False, causal=True, sinks=True),
    "own head": BlockDrafter(window=12, own_head=100),
    "gemma": BlockDrafter(window=70, like_gemma=True),
}
# Every number of accepted drafts, a pause longer than most windows, and gaps.
SCRIPT = "0531p42" + "p" * 23 + "5052g130gg555"
