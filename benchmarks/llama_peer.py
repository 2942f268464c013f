"""The llama-bench programs of llama.cpp and of its fork ik_llama.cpp."""

import json
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from processes import output

# What a build that uses each instruction set has in its disassembly.
TELLTALES = {
    "avx512_vnni": r"vpdpbusd\s.*%zmm",
    "avx512": r"vfmadd\w+\s.*%zmm",
    "avx2_vnni": r"vpdpbusd\s",
    "avx2": r"vfmadd\w+\s.*%ymm",
    "neon_dot": r"\bsdot\s",
    "neon": r"\bfmla\s",
}


Settings = tuple[object, ...]
FLASH_ATTENTION = ("-fa", 1)


def require_native(program: Path, isa: str) -> None:
    """A build without the processor's vector instructions is several times slower."""
    if not program.is_file():
        sys.exit(f"{program}: there is no such program")
    # ik_llama.cpp keeps its kernels in libggml itself, and that in another folder.
    places = ("libggml-cpu*.so", "../lib/libggml-cpu*.so", "../ggml/src/libggml.so")
    libraries = [path for place in places for path in program.resolve().parent.glob(place)]
    codes = (output("objdump", "-d", path) for path in libraries or [program])
    if not any(re.search(TELLTALES.get(isa, ""), code) for code in codes):
        sys.exit(f"{program} has no {isa} code; build it for that, as with -DGGML_NATIVE=ON")


@dataclass(frozen=True)
class Test:
    """A prompt, or else some tokens generated after `depth` others."""

    model: Path
    threads: int
    repeats: int
    prompt: int = 0
    generated: int = 0
    depth: int = 0


class LlamaBench:
    def __init__(self, program: Path, isa: str) -> None:
        require_native(program, isa)
        self.program = program.resolve()
        usage = subprocess.run([self.program, "--help"], capture_output=True, check=False).stdout
        self.is_ik = b"--run-time-repack" in usage
        self.name = "ik_llama.cpp" if self.is_ik else "llama.cpp"
        self.version = "unknown"

    def rate(self, test: Test, settings: Settings, launcher: Settings = ()) -> float:
        """Tokens per second: the median over the repeats."""
        shape: Settings = ("-p", test.prompt, "-n", test.generated)
        if test.depth and self.is_ik:
            shape = ("-p", 0, "-n", 0, "-gp", f"{test.depth},{test.generated}")
        elif test.depth:
            shape += ("-d", test.depth)
        common = ("-m", test.model, "-t", test.threads, "-r", test.repeats, "-o", "json")
        (result,) = json.loads(output(*launcher, self.program, *common, *shape, *settings))
        self.version = result["build_commit"]
        return float(statistics.median(result["samples_ts"]))

    def at_its_best(self, test: Test) -> Callable[[], float]:
        repacking = [(*FLASH_ATTENTION, "-rtr", repacks) for repacks in (0, 1)]
        plain = [("-ngl", 0, "-fa", flash) for flash in (0, 1)]
        return keeping_the_best(
            [partial(self.rate, test, one) for one in (repacking if self.is_ik else plain)]
        )


def keeping_the_best(rates: Sequence[Callable[[], float]]) -> Callable[[], float]:
    """The first call tries every rate. Later ones try those that came within 10% of the best."""
    contenders = list(rates)

    def best() -> float:
        found = [(rate(), rate) for rate in contenders]
        highest = max(figure for figure, _ in found)
        contenders[:] = [rate for figure, rate in found if figure >= 0.9 * highest]
        return highest

    return best


def fastest_of(peers: Sequence[LlamaBench], test: Test) -> Callable[[], float]:
    """Every call runs every peer, each at its best settings."""
    rates = [peer.at_its_best(test) for peer in peers]

    def fastest() -> float:
        found = {peer.name: round(rate(), 2) for peer, rate in zip(peers, rates, strict=True)}
        print(f"  {test.model.stem} -p {test.prompt} -d {test.depth}: {found}", file=sys.stderr)
        return max(found.values())

    return fastest


def versions_of(peers: Sequence[LlamaBench]) -> str:
    return "; ".join(f"{peer.name} {peer.version}" for peer in peers)
