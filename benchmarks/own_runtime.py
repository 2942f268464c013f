"""Tokens per second on Rooftree's own runtime."""

from pathlib import Path

from processes import rooftree

NEW_TOKENS = 128
PROMPT_TOKENS = 512


def decode_rate(model: Path, threads: int, depth: int, tokens: int = NEW_TOKENS) -> float:
    prompt = ",".join(str(i % 100) for i in range(max(depth, 1)))
    command = ["generate", model, "--tokens", prompt, "-n", tokens + 1]
    return float(rooftree(threads, *command)["tokens_per_second"])


def prefill_rate(model: Path, threads: int, tokens: int = PROMPT_TOKENS) -> float:
    command = ["profile", model, "--phase=prefill", "--context", tokens]
    return float(rooftree(threads, *command, "--repeats=3")["total"]["tokens_per_second"])
