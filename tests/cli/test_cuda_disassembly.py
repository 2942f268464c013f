"""What the compiler made of the probes and of the inner loops, which decides what a GPU does."""

import re
import subprocess
import sysconfig
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from devices import compiled_kernels, needs_cuda
from program import BUILD

pytestmark = needs_cuda
TOOLS = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/bin"
ARCHITECTURES = (80, 89, 90, 120)
CHAINS, STEPS, LOADS = 12, 8, 8  # what the prober counts for a round, and for a thread


@cache
def disassembly(program, sm):
    """Each kernel's instructions, as (address, opcode, operands)."""
    command = [TOOLS / "cuobjdump", "-sass", f"-arch=sm_{sm}", BUILD / f"src/{program}.fatbin"]
    text = subprocess.check_output(command, env={"PATH": str(TOOLS)}, text=True)
    instruction = r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?(\S+)([^;]*);"
    return {
        kernel.split()[0]: [(int(at, 16), *rest) for at, *rest in re.findall(instruction, kernel)]
        for kernel in text.split("Function : ")[1:]
    }


def loops(program, kernel, sm):
    """The opcodes between each backward branch and its target."""
    code = disassembly(program, sm)[kernel]
    branches = [(int(text.split()[-1], 16), at) for at, op, text in code if op.startswith("BRA")]
    return [
        Counter(op for at, op, _ in code if target <= at <= end)
        for target, end in branches
        if target < end
    ]


def count(opcodes, pattern):
    return sum(number for op, number in opcodes.items() if re.match(pattern, op))


@pytest.mark.parametrize("program", ["rows", "matmul", "attention", "mma", "probes"])
def test_every_kernel_is_compiled_for_four_architectures_without_spills(program):
    kernels = compiled_kernels(program)
    names = {name for name, _ in kernels}
    assert len(names) >= 9
    assert kernels == {(name, f"sm_{sm}"): 0 for name in names for sm in ARCHITECTURES}


@pytest.mark.parametrize("sm", ARCHITECTURES)
def test_a_tensor_probe_does_the_multiply_adds_that_it_is_credited_with(sm):
    depths = {"f16": 16, "f16_sums": 16, "bf16": 16, "tf32": 8, "int8": 32}
    depths |= {"fp8": 32} if sm >= 89 else {}
    assert set(disassembly("tensor_probes", sm)) == {f"probe_mma_{name}" for name in depths}
    for name, depth in depths.items():
        (loop,) = loops("tensor_probes", f"probe_mma_{name}", sm)
        # HMMA.16816 multiplies 16 x 8 x 16. Hopper makes an fp8 matmul of two such.
        shapes = [re.match(r".MMA\.168(\d+)", op) for op in loop.elements()]
        assert sum(int(shape[1]) for shape in shapes if shape) == CHAINS * depth, name
    assert count(loops("tensor_probes", "probe_mma_f16_sums", sm)[0], r"HMMA.*\.F16$") == CHAINS


@pytest.mark.parametrize("sm", ARCHITECTURES)
def test_the_other_probes_do_their_work_too(sm):
    for name, opcode in {"f32_x1": "FFMA", "f64_x1": "DFMA", "f16_x2": "HFMA2"}.items():
        (loop,) = loops("probes", f"probe_{name}", sm)
        assert count(loop, opcode) == CHAINS * STEPS, name
    for name, loads, stores in [
        ("read", LOADS, 0),
        ("stream", LOADS, 0),
        ("copy", LOADS // 2, LOADS // 2),
        ("update", LOADS, LOADS),
    ]:
        opcodes = Counter(op for _, op, _ in disassembly("probes", sm)[f"probe_{name}_16"])
        assert (count(opcodes, r"LDG.*\.128"), count(opcodes, r"STG.*\.128")) == (loads, stores)


@pytest.mark.parametrize(
    ("weights", "run_bytes"), [("q4_0", 18), ("q8_0", 34), ("q4_K", 18), ("q6_K", 26.25)]
)
def test_instructions_do_not_keep_a_quantized_gemv_from_an_h100s_bandwidth(weights, run_bytes):
    # 132 multiprocessors issue two integer instructions in each clock, at 1.755 GHz.
    instructions_per_second = 132 * 2 * 1.755e9
    for loop in loops("matmul", f"gemv_{weights}_x1", 90):
        runs = count(loop, "IDP") // 8
        assert runs >= 4
        assert count(loop, r"LDG\.E\.NA\.128") >= runs
        assert instructions_per_second / loop.total() * 32 * runs * run_bytes > 0.9 * 3.35e12
