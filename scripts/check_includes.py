"""Holds the includes in src/ to the layers that src/CMakeLists.txt declares.

It also checks that no layer but the front ends cli and python names the command line's types.
"""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

LAYER = re.compile(r"^ *rooftree_layer\(([\w/]+)(?: SHARED| MODULE)?(?: USES ([a-z_/ ]+))?", re.M)
COMMAND_LINE = re.compile(r"\bArguments\b|\bcli::")
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def allowed_layers(source: Path) -> dict[str, set[str]]:
    """What each layer may include: itself, what it uses, and what those may."""
    allowed: dict[str, set[str]] = {}
    for name, uses in LAYER.findall((source / "CMakeLists.txt").read_text()):
        allowed[name] = {name}.union(*(allowed[used] for used in uses.split()))
    return allowed


def layer_of(path: str, layers: Iterable[str]) -> str:
    """The layer that a path below src/ is in, or else its first folder."""
    return next((name for name in layers if path.startswith(name + "/")), path.split("/")[0])


def violations(source: Path) -> list[str]:
    allowed = allowed_layers(source)
    found = []
    for path in sorted([*source.rglob("*.cc"), *source.rglob("*.h")]):
        layer = layer_of(path.relative_to(source).as_posix(), allowed)
        if layer not in allowed:
            found.append(f"{path}: {layer} is not a layer")
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if layer not in ("cli", "python") and COMMAND_LINE.search(line.split("//")[0]):
                found.append(f"{path}:{number}: {layer} may not know the command line")
            if not (include := INCLUDE.match(line)):
                continue
            used = layer_of(include[2], allowed)
            ours = include[1] == '"' or used in allowed
            if ours and (used not in allowed[layer] or ".." in include[2].split("/")):
                found.append(f"{path}:{number}: {layer} may not include {include[2]}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1] if sys.argv[1:] else "src"))) or 0)
