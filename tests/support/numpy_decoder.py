"""A Llama-family decoder in float64, on Hugging Face's config and tensor names."""

import numpy as np

from gguf_export import head_dim, llama3_divisors, rotary


def turned(x, config):
    """x: [positions, heads, dim]."""
    dim, rope = x.shape[-1], rotary(config)
    frequencies = rope["rope_theta"] ** (-np.arange(0, dim, 2) / dim)
    if rope["rope_type"] == "llama3":
        frequencies /= llama3_divisors(rope, dim)
    elif rope["rope_type"] == "linear":
        frequencies /= rope["factor"]
    pairs = x[..., : dim // 2] + 1j * x[..., dim // 2 :]
    pairs = pairs * np.exp(1j * np.arange(len(x))[:, None, None] * frequencies)
    return np.concatenate([pairs.real, pairs.imag], axis=-1)


def attention(q, k, v, window):
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    age = np.subtract.outer(np.arange(len(q)), np.arange(len(q)))
    scores = q.transpose(1, 0, 2) @ k.transpose(1, 2, 0) / np.sqrt(q.shape[-1])
    scores[:, (age < 0) | (age >= (window or len(q)))] = -np.inf
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    mixed = weights / weights.sum(axis=-1, keepdims=True) @ v.transpose(1, 0, 2)
    return mixed.transpose(1, 0, 2).reshape(len(q), -1)


def logits(config, tensors, tokens, hidden_states=None):
    """`hidden_states` receives the input of each layer, and the output of the last."""

    def linear(x, name):
        return x @ tensors[name + ".weight"].T + tensors.get(name + ".bias", 0)

    def norm(x, name):
        scale = np.sqrt((x**2).mean(axis=-1, keepdims=True) + config["rms_norm_eps"])
        return x / scale * tensors[name + ".weight"]

    states = [] if hidden_states is None else hidden_states
    x = tensors["model.embed_tokens.weight"][tokens].astype(np.float64)
    for layer in (f"model.layers.{i}." for i in range(config["num_hidden_layers"])):
        states.append(x)
        h = norm(x, layer + "input_layernorm")
        q, k, v = (
            linear(h, f"{layer}self_attn.{part}_proj").reshape(len(x), -1, head_dim(config))
            for part in "qkv"
        )
        if config["model_type"] == "qwen3":
            q, k = norm(q, layer + "self_attn.q_norm"), norm(k, layer + "self_attn.k_norm")
        mixed = attention(turned(q, config), turned(k, config), v, config.get("sliding_window"))
        x = x + linear(mixed, layer + "self_attn.o_proj")
        h = norm(x, layer + "post_attention_layernorm")
        gate, up = linear(h, layer + "mlp.gate_proj"), linear(h, layer + "mlp.up_proj")
        x = x + linear(gate / (1 + np.exp(-gate)) * up, layer + "mlp.down_proj")
    states.append(x)
    head = "model.embed_tokens" if config.get("tie_word_embeddings") else "lm_head"
    return linear(norm(x, "model.norm"), head)
