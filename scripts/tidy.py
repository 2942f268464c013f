"""Runs clang-tidy on every C++ file, or on those that changed since the commit given.

With a commit it leaves out the static analyzer, which would double the time of a large change.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The SIMD sources are compiled once per instruction set. These cover the branches in them.
LINTED_SETS = {"portable", "avx2", "avx512_vnni", "neon_dot"}

BUILD = Path("build-lint").resolve()

Command = dict[str, str]


def compile_commands() -> list[Command]:
    commands: list[Command] = json.loads((BUILD / "compile_commands.json").read_text())
    return [
        command
        for command in commands
        if not (isa := re.search(r"-DROOFTREE_ISA=(\w+)", command["command"]))
        or isa[1] in LINTED_SETS
    ]


def git_paths(*arguments: str) -> set[Path]:
    listing = subprocess.run(["git", *arguments], check=True, capture_output=True, text=True)
    return {Path(name).resolve() for name in listing.stdout.split("\0") if name}


def headers_of(path: Path, seen: set[Path]) -> set[Path]:
    for name in re.findall(r'^#include [<"]([^">]+)', path.read_text(), re.MULTILINE):
        for header in (Path(root, name).resolve() for root in ("include", "src", "tests")):
            if header.is_file() and header not in seen:
                seen.add(header)
                headers_of(header, seen)
    return seen


def changed_since(commit: str, sources: list[Path]) -> list[Path]:
    """The changed sources, and for each changed header one source that includes it."""
    changed = git_paths("diff", "-z", "--name-only", "--diff-filter=d", commit)
    changed |= git_paths("ls-files", "-z", "--others", "--exclude-standard")
    chosen = [source for source in sources if source in changed]
    unread = changed.difference(*(headers_of(source, set()) for source in chosen))
    for source in sources:
        if covered := unread & headers_of(source, set()):
            chosen.append(source)
            unread -= covered
    return chosen


def passes(source: Path, options: list[str]) -> bool:
    command = ["clang-tidy", "--quiet", "--extra-arg=-Wno-unknown-warning-option", *options]
    result = subprocess.run([*command, source], check=False, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    commands = compile_commands()
    sources = sorted({Path(command["file"]).resolve() for command in commands})
    sources = [source for source in sources if not source.is_relative_to(BUILD)]
    options = []
    if sys.argv[1:]:
        sources = changed_since(sys.argv[1], sources)
        options = ["--checks=-clang-analyzer-*"]
    print(f"clang-tidy: {len(sources)} files", flush=True)
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(commands))
        results = list(pool.map(lambda source: passes(source, ["-p", database, *options]), sources))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
