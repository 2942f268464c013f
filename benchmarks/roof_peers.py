"""OpenBLAS, likwid-bench and clpeak. Each rate is the peer's best, which a roof must exceed."""

import ctypes
import os
import re
import time

import numpy as np

from processes import output

ROW_MAJOR, PLAIN, TRANSPOSED = 101, 111, 112
LIKWID_SUFFIXES = {"avx512": "_avx512", "avx2": "_avx"}


class OpenBlas:
    def __init__(self, threads: int) -> None:
        for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
            os.environ.pop(name, None)
        self.blas = ctypes.CDLL("libopenblas.so.0")
        self.blas.openblas_set_num_threads(threads)
        self.blas.openblas_get_config.restype = ctypes.c_char_p
        self.version = self.blas.openblas_get_config().decode()  # names the kernel it chose

    def seconds(self, m: int, n: int, k: int, repeats: int) -> list[float]:
        """Times of [m, k] x [n, k] in f32: sgemv for one row, otherwise sgemm."""
        random = np.random.default_rng(0)
        arrays = [random.random(shape, np.float32) for shape in ((m, k), (n, k), (m, n))]
        x, w, y = (ctypes.c_void_p(array.ctypes.data) for array in arrays)
        one, zero = ctypes.c_float(1), ctypes.c_float(0)
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            if m == 1:
                self.blas.cblas_sgemv(ROW_MAJOR, PLAIN, n, k, one, w, k, x, 1, zero, y, 1)
            else:
                shape = (ROW_MAJOR, PLAIN, TRANSPOSED, m, n, k)
                self.blas.cblas_sgemm(*shape, one, x, k, w, k, zero, y, n)
            times.append(time.perf_counter() - start)
        time.sleep(0.5)  # its threads spin for a while, and would slow whoever runs next
        return times


class Likwid:
    def __init__(self, threads: int, isa: str) -> None:
        self.threads = threads
        self.suffix = LIKWID_SUFFIXES.get(isa.removesuffix("_vnni"), "")

    def rate(self, test: str, size: str, iterations: int, unit: str) -> float:
        group = f"N:{size}:{self.threads}"
        text = output("likwid-bench", "-t", test, "-W", group, "-i", iterations)
        return 1e6 * float(re.findall(rf"^M{unit}/s:\s*([\d.]+)", text, re.MULTILINE)[0])

    def flops_per_second(self) -> float:
        test = f"peakflops_sp{self.suffix}_fma" if self.suffix else "peakflops_sp"
        return self.rate(test, f"{16 * self.threads}kB", 100_000, "Flops")

    def bytes_per_second(self, megabytes: int) -> float:
        tests = ("load", "copy_mem", "stream_mem", "update") if self.suffix else ("load", "update")
        return max(self.rate(test + self.suffix, f"{megabytes}MB", 5, "Byte") for test in tests)


def clpeak(test: str) -> float:
    """Its best rate over all vector widths, on the first OpenCL device."""
    text = output("clpeak", "--platform", 0, "--device", 0, f"--{test}")
    return 1e9 * max(
        map(float, re.findall(r"^ +(?:float|double)\d* +: ([\d.]+)", text, re.MULTILINE))
    )
