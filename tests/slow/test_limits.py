"""Inputs past the manual's limits are refused within 1 GB, and smaller ones cost in step with their
size. Times are printed; only memory, which does not drift, is asserted."""

import gzip
import json
import resource
import struct
import subprocess

import pytest

from program import PROGRAM
from receipts import ptxas
from serving_traces import ATTENTION, FEED_FORWARD, HEAD, ServingTrace
from written_times import google_benchmark

TRACE = b'{"traceEvents": ['
HEADER = b"name,flops,bytes,time_ms\n"


def measured(command, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    words = ["/usr/bin/time", "-qf", "%e %M", PROGRAM, command, *arguments]
    result = subprocess.run(words, capture_output=True, text=True, preexec_fn=cap, check=False)
    *message, figures = result.stderr.splitlines()
    seconds, kib = figures.split()
    return result.returncode, " ".join(message), float(seconds), int(kib)


PAST = {
    "size": ("analyze", lambda: b"x" * 101_000_000, "limit of 100 MB"),
    "lines": ("analyze", lambda: b"\n" * 99_000_000, "2,000,000 lines"),
    "log lines": ("resources", lambda: b"x\r" * 49_000_000, "2,000,000 lines"),
    "columns": ("analyze", lambda: HEADER[:-1] + b",name" * 1_900_000, "10,000 columns"),
    "cells": ("analyze", lambda: HEADER + (b"," * 9000 + b"\n") * 9000, "2,000,000 cells"),
    "rows": ("analyze", lambda: HEADER + b"a,1,1,1\n" * 600_000, "50,000 rows"),
    "nesting": ("analyze", lambda: b'{"schema":' + b"[" * 99_000_000, "64 deep"),
    "values": ("analyze", lambda: b'{"schema":[' + b"0," * 49_000_000, "10,000,000 values"),
    "gzip text": ("analyze", lambda: gzip.compress(b" " * 2**26) * 100, "300 times"),
    "gzip trace": (
        "analyze",
        lambda: gzip.compress(TRACE) + gzip.compress(b" " * 2**26) * 100,
        "300 times",
    ),
    "event": ("analyze", lambda: TRACE + b'{"name": "' + b"x" * 99_000_000, "not closed within"),
    "tensors": (
        "floor",
        lambda: b"GGUF" + struct.pack("<IQQ", 3, 2_000_000, 0) + bytes(99_000_000),
        "limit for each",
    ),
    "policy": ("gate", lambda: b"a" + b".a" * 400_000 + b" = 1", "4096 bytes"),
}


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit(tmp_path, name):
    command, content, limit = PAST[name]
    (tmp_path / "input").write_bytes(content())
    code, message, seconds, kib = measured(command, tmp_path / "input")
    (tmp_path / "input").unlink()
    print(f"\n{name}: refused in {seconds} s, with {kib // 1024} MiB", end="")
    assert code == 2
    assert limit in message


def trace(count):
    shapes = {"Input Dims": [[1, 64], [64, 64]], "Input type": ["float", "float"]}
    event = {
        "ph": "X",
        "cat": "cpu_op",
        "name": "aten::mm",
        "pid": 1,
        "tid": 1,
        "dur": 5,
        "args": shapes,
    }
    return json.dumps({"traceEvents": [event | {"ts": 10 * i} for i in range(count)]})


USUAL = {
    "table": (
        "analyze",
        2000,
        lambda n: HEADER.decode() + "".join(f"row {i},9,9,1\n" for i in range(n)),
    ),
    "benchmarks": (
        "analyze",
        1000,
        lambda n: google_benchmark({f"b{i}": [1, 2] for i in range(n)}),
    ),
    "trace": ("analyze", 50_000, trace),
    "compiler's log": ("resources", 2000, lambda n: "".join(ptxas(f"k{i}", 65) for i in range(n))),
}


@pytest.mark.parametrize("name", USUAL)
def test_ten_times_the_usual_size(tmp_path, name):
    command, usual, content = USUAL[name]
    runs = []
    for count in (usual, 10 * usual):
        (tmp_path / "input").write_text(content(count))
        runs.append(measured(command, tmp_path / "input"))
    print(f"\n{name}: {runs[0][2]} then {runs[1][2]} s; {runs[0][3]} then {runs[1][3]} KiB", end="")
    assert [run[0] for run in runs] == [0, 0]
    assert runs[1][3] <= 10 * runs[0][3]


AT_THE_LIMIT = {
    "rows": HEADER.decode() + "".join(f"row {i},9,9,1\n" for i in range(50_000)),
    "cells": "name,bytes,time_ms"
    + "".join(f",{i:0160}" for i in range(990))
    + ("\na,1,1" + ",1" * 990) * 2000,
    "runs": "| model | size | params | backend | test | t/s |\n"
    + "| deepseek2 671B | 376.65 GiB | 671.03 B | CPU | pp512+tg128 | 9 |\n" * 1024,
}


@pytest.mark.parametrize("name", AT_THE_LIMIT)
def test_a_report_at_the_limit_opens_again(tmp_path, name):
    (tmp_path / "input").write_text(AT_THE_LIMIT[name])
    report = tmp_path / "report.json"
    options = ["--machine=h200", "--model=deepseek-v3", "-o", report]
    runs = [measured("analyze", tmp_path / "input", *options), measured("analyze", report)]
    print(f"\n{name}: {report.stat().st_size} bytes; {runs}", end="")
    assert [run[0] for run in runs] == [0, 0]


def test_a_serving_trace_of_a_gigabyte_takes_under_500_mb(tmp_path):
    """Its events are shorter than real ones, so it has more of them."""
    layers = 32 * (ATTENTION + FEED_FORWARD) + HEAD
    step = ServingTrace().step("step[DECODE bs=4]", layers)
    lines = [
        json.dumps(
            event | {"ts": "@", "args": event["args"] | {"correlation": "#", "kind": "Dispatch"}},
            indent=4,
        ).split('"@"')
        for event in step.events
    ]
    with open(tmp_path / "trace.json", "w") as file:
        file.write('{"traceEvents": [')
        steps = 0
        while file.tell() < 10**9:
            steps += 1
            text = "".join(
                f"{before}{event['ts'] + steps * step.now}{after},"
                for (before, after), event in zip(lines, step.events, strict=True)
            )
            file.write(text.replace('"#"', str(steps)))
        file.write("{}]}")
    report = tmp_path / "report.json"
    code, _, seconds, kib = measured(
        "analyze", tmp_path / "trace.json", "--model", "llama-3.1-8b", "-o", report
    )
    (tmp_path / "trace.json").unlink()
    print(f"\n{steps} steps: {1000 / seconds:.0f} MB/s, with {kib // 1024} MiB", end="")
    assert code == 0
    assert len(json.loads(report.read_text())["run"]["samples_seconds"]) == steps
    assert kib < 500_000_000 / 1024
