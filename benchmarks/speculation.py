"""Times lookup speculation on SmolLM2-135M-Instruct in bf16, in turn with llama.cpp's.

It needs the packages of requirements/oracles.txt, and downloads the model. Run nothing else
meanwhile.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import huggingface_hub
import transformers

from llama_peer import require_native
from processes import rooftree
from single_kernels import spread

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = Path(__file__).with_name("prompts")
MOST_TOKENS = 256


def peer_rate(options: argparse.Namespace, prompt: Path, tokens: int, drafts: int) -> float:
    """The better of the two attention settings. With no drafts it decodes plainly."""
    rates = []
    for fused in ("on", "off"):
        command = [options.llama_lookup, "-m", options.gguf, "-f", prompt, "-n", tokens]
        command += ["-t", options.threads, "--temp", 0, "-c", 2048, "-fa", fused, "--no-escape"]
        command += ["--spec-draft-n-max", drafts]
        log = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        speed = re.search(r"decoded .* speed: +([\d.]+)", log.stderr)
        if not speed:
            sys.exit(f"{options.llama_lookup} failed:\n{log.stderr[-2000:]}")
        rates.append(float(speed[1]))
    return max(rates)


def contest(options: argparse.Namespace, folder: str, question: Path, scratch: Path) -> str:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    chat = [{"role": "user", "content": question.read_text().strip()}]
    text = str(tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False))
    (scratch / "text").write_text(text + "\n")  # llama.cpp drops a file's last line end
    (scratch / "ids").write_text(json.dumps(tokenizer(text)["input_ids"]))
    generate = ["generate", options.gguf, "--tokens", f"@{scratch}/ids", "-n"]
    # What follows the answer's end repeats itself, which would flatter a lookup.
    answer = rooftree(options.threads, *generate, MOST_TOKENS)["tokens"]
    count = [*answer, tokenizer.eos_token_id].index(tokenizer.eos_token_id)

    ours, drafted, plain = [], [], []
    for turn in range(2 * options.rounds):
        if turn % 4 in (0, 3):
            ours.append(rooftree(options.threads, *generate, count, "--draft=lookup"))
            if ours[-1]["tokens"] != answer[:count]:
                sys.exit(f"{question.name}: drafts changed the tokens")
        else:
            drafted.append(peer_rate(options, scratch / "text", count, 5))
            plain.append(peer_rate(options, scratch / "text", count, 0))
    rates = [run["tokens_per_second"] for run in ours]
    cells = [
        *(
            spread([run["speculation"][key] for run in ours], 2)
            for key in ("tokens_per_target_step", "predicted_speedup", "speedup")
        ),
        spread([a / b for a, b in zip(drafted, plain, strict=True)], 2),
        spread(rates, 0),
        spread([a / b for a, b in zip(rates, map(max, drafted, plain), strict=True)], 2),
    ]
    return f"| {question.stem} | {count} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_lookup", type=Path, help="of a native build")
    parser.add_argument("gguf", type=Path, help="the model, by convert_hf_to_gguf.py as bf16")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    isa = rooftree(options.threads, "roofs", "--list")["devices"][0]["instruction_sets"][0]
    require_native(options.llama_lookup, isa)
    folder = huggingface_hub.snapshot_download(MODEL, allow_patterns=["*.json", "*.txt"])
    titles = ["Prompt", "Tokens", "Per step", "Predicted", "Speed-up", "llama-lookup's", "tok/s"]
    print(f"| {' | '.join(titles)} | Over llama.cpp |\n|---|{'--:|' * len(titles)}")
    with tempfile.TemporaryDirectory() as scratch:
        for question in sorted(PROMPTS.glob("*.txt")):
            print(contest(options, folder, question, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
