"""Calls leave the interpreter as they found it."""

import ctypes
import gc
import locale
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import rooftree
from program import DATA

ROOFS = DATA / "roofs-1.json"


def process_state():
    """With the handlers that the kernel has, which Python's signal module does not see."""
    handlers = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE, signal.SIGCHLD):
        action = ctypes.create_string_buffer(256)
        assert ctypes.CDLL(None).sigaction(number, None, action) == 0
        handlers.append(action.raw[:8])
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    return handlers, mask, os.sched_getaffinity(0), len(os.listdir("/proc/self/fd"))


def test_no_call_pins_the_thread_or_changes_a_handler():
    before = process_state()
    rooftree.profile(context=8, machine=ROOFS, repeats=1)
    with pytest.raises(rooftree.Error):
        rooftree.compare("false", "false", run=True)
    assert process_state() == before


def test_optional_packages_are_not_imported():
    code = "import rooftree, sys; print({'torch', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "call",
    [
        lambda: rooftree.profile(context=8, machine=ROOFS, repeats=100_000),
        lambda: rooftree.bench("matmul m=512 n=1024 k=1024", machine=ROOFS, repeats=100_000),
        lambda: rooftree.roofs(refresh=True),
        lambda: rooftree.floor("deepseek-v3", machine="h200", context=range(1, 1024)),
        lambda: rooftree.compare("sleep 900", "sleep 900", run=True),
    ],
)
def test_ctrl_c_stops_a_long_call(call):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    # The timer is a Python thread, so it only fires if the call has released the GIL.
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()
    assert not [path for path in Path("/proc/self/task").glob("*/children") if path.read_text()]
    assert not list(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.json"))
    assert rooftree.floor("gpt2").total.flops > 0


def test_progress_shows_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    rooftree.roofs(refresh=True)
    assert "%" in capsys.readouterr().err


def test_a_locale_with_a_decimal_comma(tmp_path, monkeypatch):
    def results():
        report = rooftree.floor("gpt2", bandwidth="1.5TB/s", tokens_per_second=10.5)
        return report.to_dict(), str(report), report._repr_html_()

    expected = results()
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "UTF-8", tmp_path / "tr"], check=True)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_ALL)
    locale.setlocale(locale.LC_ALL, "tr")
    try:
        assert results() == expected
        assert locale.localeconv()["decimal_point"] == ","
    finally:
        locale.setlocale(locale.LC_ALL, before)


def test_a_thousand_calls_leak_nothing():
    def resident_bytes_after(calls):
        for _ in range(calls):
            rooftree.floor("gpt2", machine="h100-sxm").to_dict()
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    warm = resident_bytes_after(100)
    assert resident_bytes_after(1000) - warm < 2**20


@pytest.mark.parametrize(
    "ending",
    [
        "assert multiprocessing.get_context('fork').Pool(1).apply(flops) > 0",
        "pass",
    ],
)
def test_a_fork_or_an_exit_while_another_thread_is_in_a_call(ending):
    code = f"""
import multiprocessing, threading, time, rooftree
def flops():
    return rooftree.floor("gpt2").total.flops
def long_call():
    rooftree.compare("sleep 900", "sleep 900", run=True)
threading.Thread(target=long_call, daemon=True).start()
time.sleep(0.5)
{ending}
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)
