"""Counts `rooftree compare`'s verdicts on a kernel with itself, and with 10% more work."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections import Counter

from processes import ROOFTREE, output

ROWS = {"itself": 120, "slower": 132}


def bench(rows: int) -> str:
    shape = ["matmul", f"m={rows}", "n=256", "k=256", "--hot", "--threads=1", "--repeats=5"]
    return shlex.join([str(ROOFTREE), "bench", *shape, "--format=json"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--only", choices=ROWS)
    options = parser.parse_args()
    output(ROOFTREE, "roofs", "--threads=1")
    for name in [options.only] if options.only else ROWS:
        rows = ROWS[name]
        command = [str(ROOFTREE), "compare", "--run", bench(120), bench(rows), "--format=json"]
        start = time.monotonic()
        results = [
            json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
            for _ in range(options.trials)
        ]
        ratio = statistics.median(result["rows"][0]["ratio"] for result in results)
        seconds = (time.monotonic() - start) / options.trials
        verdicts = dict(Counter(result["verdict"] for result in results))
        print(f"{name}: {verdicts}; median ratio {ratio:.3f}; {seconds:.1f} s each", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        main()
