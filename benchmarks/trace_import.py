"""Times `rooftree analyze` on a large PyTorch trace, plain and gzipped.

The trace is made of operators, launches and kernels alone. Real ones are mostly Python frames and
flow events, which cost less to pass over.
"""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

OPERATOR = (
    '{"ph":"X","cat":"cpu_op","name":"%s","pid":1,"tid":1,"ts":%.3f,"dur":%d,'
    '"args":{"External id":%d,"Concrete Inputs":["",""],'
    '"Input type":["c10::BFloat16","c10::BFloat16"],'
    '"Input Strides":[[4096,1],[1,4096]],"Input Dims":[[%d,4096],[4096,4096]]}},\n'
)
EVENT = (
    '{"ph":"X","cat":"%s","name":"%s","pid":1,"tid":1,"ts":%.3f,"dur":2.5,'
    '"args":{"correlation":%d}},\n'
)


def write_trace(path: Path, size: int) -> int:
    """Returns the number of products in it."""
    products = 0
    with path.open("w") as file:
        written = file.write(
            '{"deviceProperties":[{"id":0,"name":"NVIDIA H200"}],"traceEvents":[\n'
        )
        while written < size:
            products += 1
            start = 1.7e12 + 20.125 * products
            rows = 1 + products % 1000
            written += file.write(
                OPERATOR % ("aten::matmul", start, 15, 2 * products, rows)
                + OPERATOR % ("aten::mm", start + 1, 10, 2 * products + 1, rows)
                + EVENT % ("cuda_runtime", "cudaLaunchKernel", start + 2, products)
                + EVENT % ("kernel", "gemm", start + 8, products)
            )
        file.write("{}]}")
    return products


def measure(program: str, path: Path, products: int) -> tuple[float, float]:
    """Seconds, and the peak memory in MB."""
    report = path.with_name("report.json")
    started = time.perf_counter()
    process = subprocess.Popen([program, "analyze", path, "--force", "-o", report])
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if (
        status != 0
        or sum(row["calls"] for row in json.loads(report.read_text())["rows"]) != products
    ):
        raise SystemExit("the trace was not read whole")
    return seconds, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/rooftree")
    parser.add_argument("--megabytes", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        plain, packed = Path(folder, "trace.json"), Path(folder, "trace.json.gz")
        products = write_trace(plain, options.megabytes * 10**6)
        with plain.open("rb") as source, gzip.open(packed, "wb") as target:
            shutil.copyfileobj(source, target)
        for path in (plain, packed):
            runs = sorted(measure(options.program, path, products) for _ in range(5))
            rates = [options.megabytes / seconds for seconds, _ in runs]
            peak = max(memory for _, memory in runs)
            print(
                f"{path.name}: {rates[2]:.0f} MB/s ({rates[-1]:.0f}-{rates[0]:.0f}), {peak:.0f} MB"
            )


if __name__ == "__main__":
    main()
