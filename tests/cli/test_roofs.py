"""Measuring and keeping roofs. Only magnitudes are asserted: scripts/benchmark judges rates."""

import json
import os
import subprocess
import sys

import pytest

from program import DATA, PROGRAM, SANITIZED, document, warning_codes

BENCH = ["bench", "matmul", "m=512", "n=512", "k=512", "--repeats=3"]
SHARE_OF_CPU = [
    sys.executable,
    "-c",
    "from time import *\nstart, end = process_time(), monotonic() + 1\n"
    "while monotonic() < end: pass\nprint(process_time() - start)",
]


def test_roofs_are_measured_once_and_kept(tmp_path):
    roofs = document("roofs")
    threads = {1, roofs["threads"]}
    compute = {(r["type"], r["threads"]): r["flops_per_second"] for r in roofs["compute"]}
    memory = {(r["level"], r["threads"]): r["bytes_per_second"] for r in roofs["memory"]}
    assert {(name, n) for name in ("f32", "f64", "int8") for n in threads} <= set(compute)
    assert {(name, n) for name in ("L1", "L2", "DRAM") for n in threads} <= set(memory)
    assert {cost["threads"] for cost in roofs["launch"]} == threads
    if not SANITIZED:
        assert all(1e9 < compute["f32", n] < 1e14 for n in threads)
        assert all(1e9 < memory["DRAM", n] < 1e12 for n in threads)
    assert document("roofs") == roofs

    # A run that beats the kept roofs raises them; one far below them says so.
    (kept,) = (tmp_path / "cache/rooftree").iterdir()
    for rate, is_slow in [(1e3, False), (1e18, True)]:
        for roof in roofs["compute"]:
            roof["flops_per_second"] = rate
        kept.write_text(json.dumps(roofs))
        codes = warning_codes(document(*BENCH))
        assert "machine_slow" in codes or not is_slow
        f32 = [r["flops_per_second"] for r in document("roofs")["compute"] if r["type"] == "f32"]
        assert max(f32) == rate if is_slow else max(f32) > rate

    kept.write_text(kept.read_text()[:200])
    assert document("roofs")["measured_at"] > roofs["measured_at"]


def test_a_cache_that_cannot_be_written_is_only_a_warning(tmp_path):
    (tmp_path / "cache").write_text("")
    assert "roofs_not_kept" in warning_codes(document("roofs", "--threads=1"))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_the_affinity_mask_sets_the_threads():
    def on_one_cpu():
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    assert document("roofs", "--list", preexec_fn=on_one_cpu)["devices"][0]["threads"] == 1
    crowded = document(
        *BENCH, "--hot", "-t", 2, "--machine", DATA / "roofs-1.json", preexec_fn=on_one_cpu
    )
    assert "oversubscribed" in warning_codes(crowded)


def test_two_runs_at_once_measure_once(tmp_path):
    command = [PROGRAM, "roofs", "--threads=1", "--format=json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json.loads(one.communicate()[0]) for one in runs)
    assert first == second or "busy_machine" in warning_codes(first) | warning_codes(second)
    assert len(list((tmp_path / "cache/rooftree").iterdir())) == 1


def test_roofs_from_a_busy_machine_are_measured_again():
    def on_one_cpu():
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    with subprocess.Popen(["sh", "-c", "while :; do :; done"], preexec_fn=on_one_cpu) as rival:
        try:
            busy = document("roofs", preexec_fn=on_one_cpu)
        finally:
            rival.kill()
    assert "busy_machine" in warning_codes(busy)
    later = (document("roofs", preexec_fn=on_one_cpu) for _ in range(50))  # until it finds it idle
    if not any(roofs["measured_at"] > busy["measured_at"] for roofs in later):
        if float(subprocess.check_output(SHARE_OF_CPU, preexec_fn=on_one_cpu)) < 0.9:
            pytest.skip("other work keeps this CPU busy")
        pytest.fail("the CPU is idle, and the busy roofs were kept")
