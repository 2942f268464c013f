"""Runs the program under test."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import jsonschema
import numpy as np
import referencing

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests/data"
PROGRAM = os.environ.get("ROOFTREE", str(ROOT / "build/rooftree"))
BUILD = Path(PROGRAM).parent
SANITIZED = bool(os.environ.get("ROOFTREE_SANITIZE"))
# For runs whose floor does not matter: nothing is probed, and one repeat is timed.
QUICK = ["--machine", DATA / "roofs-1.json", "--repeats", 1]

SCHEMAS = referencing.Registry().with_resources(
    (path.name, referencing.Resource.from_contents(json.loads(path.read_text())))
    for path in (ROOT / "schemas").glob("*.json")
)


def run(*arguments, code=0, **options):
    result = subprocess.run(
        [PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
    assert result.returncode == code, result.stdout + result.stderr
    return result


def validated(document):
    name = document["schema"].removeprefix("rooftree.").replace("/", "-") + ".json"
    jsonschema.Draft202012Validator(SCHEMAS.contents(name), registry=SCHEMAS).validate(document)
    return document


def document(*arguments, **options):
    """The command's JSON, which must match its schema."""
    return validated(json.loads(run(*arguments, "--format", "json", **options).stdout))


def refusal(*arguments, code=2, **options):
    """The one-line message of a command that must be refused."""
    result = run(*arguments, code=code, **options)
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def warning_codes(report):
    return {warning["code"] for warning in report["warnings"]}


def generate(model, prompt, *options, count=0):
    """The prompt's logits, and `count` greedy tokens."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "logits.npy")
        ids = ",".join(map(str, prompt))
        result = document(
            "generate", model, "--tokens", ids, "-n", count, "--logits", path, *options
        )
        return np.load(path), result["tokens"]


def relative_error(found, expected):
    """In the 2-norm over all positions."""
    assert found.shape == expected.shape
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def worst_relative_error(found, expected):
    """The largest error at any position, over that position's largest logit."""
    assert found.shape == expected.shape
    return float((np.abs(found - expected).max(axis=1) / np.abs(expected).max(axis=1)).max())
