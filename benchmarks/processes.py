"""Runs the programs that are measured."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOFTREE = Path(__file__).resolve().parents[1] / "build/rooftree"


def output(*command: object) -> str:
    words = [str(word) for word in command]
    try:
        result = subprocess.run(words, capture_output=True, text=True, check=False)
    except OSError as error:
        sys.exit(f"{words[0]}: {error.strerror}")
    if result.returncode != 0:
        sys.exit(f"{' '.join(words):.200} failed:\n{result.stderr[-2000:]}")
    return result.stdout


def document(*arguments: object) -> Any:
    return json.loads(output(ROOFTREE, *arguments, "--format", "json"))


def rooftree(threads: int, *arguments: object) -> Any:
    return document(*arguments, "--threads", threads)
