"""`run` as a launcher. test_run_llama.py runs models through it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from program import BUILD, DATA, PROGRAM, document, refusal, run, validated

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="run needs Linux")

MOCKS = BUILD / "mock_ggml"


@pytest.fixture(autouse=True)
def other_programs_may_leak(monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")


def test_streams_arguments_and_exit_status_are_the_programs():
    script = 'cat; echo "$1" >&2; exit 7'
    result = run("run", "--", "sh", "-c", script, "-", "--stats $HOME", code=7, input="in\n")
    assert result.stdout == "in\n"
    own, summary = result.stderr.splitlines()
    assert own == "--stats $HOME"
    assert summary.startswith("rooftree: nothing was accelerated")


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "QUIT", "USR1"])
def test_a_signal_reaches_the_program(name):
    script = f"trap 'exit 42' {name}; echo ready; while :; do sleep 0.05; done"
    number = signal.Signals[f"SIG{name}"]
    with subprocess.Popen(
        [PROGRAM, "run", "--", "sh", "-c", script],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        try:
            assert process.wait(30) == 42
        finally:
            process.kill()


def test_a_killed_launcher_leaves_no_server_behind():
    command = [PROGRAM, "run", "--", "sh", "-c", "echo ready; exec sleep 600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(timeout=30)[0] == b""  # the pipe has no writer left


def test_stats_are_written_even_after_a_crash(tmp_path):
    stats = tmp_path / "stats.json"
    run("run", "--stats", stats, "--", "sh", "-c", "kill -KILL $$", code=137)
    assert validated(json.loads(stats.read_text()))["graphs"] == 0


def test_stats_replace_only_earlier_stats(tmp_path):
    stats, model = tmp_path / "stats.json", tmp_path / "model.gguf"
    stats.write_text(json.dumps(validated(json.loads((DATA / "backend-1.json").read_text()))))
    run("run", "--stats", stats, "--", "true")
    assert json.loads(stats.read_text())["ops"] == []
    model.write_text("GGUF")
    assert "--force" in refusal("run", "--stats", model, "--", "echo", "started")
    assert model.read_text() == "GGUF"


@pytest.mark.parametrize("name", ["on_own_ggml", "all_static"])
def test_a_static_build_is_refused_with_the_remedy(name):
    assert "-DBUILD_SHARED_LIBS=ON" in refusal("run", "--", MOCKS / name)


def test_bad_commands_are_refused():
    assert "the program is missing" in refusal("run")
    assert "no-such-program" in refusal("run", "--", "no-such-program")
    assert "runs nothing" in refusal("run", "--print-env", "--", "true")


def test_print_env_names_a_library_that_stays(tmp_path):
    name, path = run("run", "--print-env").stdout.rstrip("\n").split("=")
    assert name == "LD_PRELOAD"
    assert Path(path).is_relative_to(tmp_path)
    assert Path(path).read_bytes().startswith(b"\x7fELF")
    spaced = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "my cache")}
    assert "XDG_CACHE_HOME" in refusal("run", "--print-env", env=spaced)


def test_an_instruction_set_is_checked_and_printed():
    assert "avx3" in refusal("run", "--isa=avx3", "--", "true")
    assert "avx3" in refusal("run", "--isa=avx3", "--print-env")
    assert run("run", "--isa=portable", "--print-env").stdout.endswith("\nROOFTREE_ISA=portable\n")
    chosen, misspelt = (os.environ | {"ROOFTREE_ISA": name} for name in ("portable", "avx3"))
    assert run("run", "--print-env", env=chosen).stdout.endswith("\nROOFTREE_ISA=portable\n")
    assert "ROOFTREE_ISA" in refusal("run", "--", "true", env=misspelt)


def test_record_keeps_the_run_command_without_its_secrets():
    words = ["plan", "it's", "--api-key", "k1", "--hf-token=k2"]
    options = ["--format=json", "--machine", DATA / "roofs-1.json"]
    report = json.loads(run("record", *options, "--", MOCKS / "on_shared_ggml", *words).stdout)
    assert report["run"]["run_command"].endswith(
        r"plan 'it'\''s' --api-key SECRET --hf-token=SECRET"
    )


@pytest.mark.parametrize(("share", "is_advised"), [(0.25, True), (2, False)])
def test_run_is_advised_where_our_kernels_would_win(tmp_path, share, is_advised):
    report = json.loads((DATA / "report-1-record.json").read_text())
    report["run"]["run_command"] = "rooftree run -- llama-bench"
    for row in report["rows"]:
        row["rooftree_kernel"] = {"kernel": "ours", "seconds": share * row["seconds"]}
    path = tmp_path / "report.json"
    path.write_text(json.dumps(report))
    first = document("analyze", path)["advice"][0]
    assert (first["command"] == "rooftree run -- llama-bench") == is_advised
