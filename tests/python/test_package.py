"""The Python package gives what the commands give."""

import json
import pickle
import subprocess
import sys
import tomllib
import typing
from xml.etree import ElementTree

import numpy as np
import pytest

import rooftree
from program import BUILD, DATA, ROOT, document, refusal, run, validated
from rooftree import _native, _options

ROOFS = DATA / "roofs-1.json"
MATMUL = "matmul m=4 n=64 k=64"


@pytest.mark.parametrize(
    ("call", "command"),
    [
        (
            lambda: rooftree.floor(
                "llama-3.1-8b", machine="rtx-4090", quant="Q4_K_M", context=4096
            ),
            "floor llama-3.1-8b --machine rtx-4090 --quant Q4_K_M --context 4096",
        ),
        (
            lambda: rooftree.floor(
                "qwen3-8b", machine=["h100-sxm", "rtx-4090"], batch=np.array([1, 8])
            ),
            "floor qwen3-8b --machine h100-sxm,rtx-4090 --batch 1,8",
        ),
        (
            lambda: rooftree.floor("qwen3-32b", machine="rtx-3090", host="ryzen-7950x", fit=True),
            "floor qwen3-32b --machine rtx-3090 --host ryzen-7950x --fit",
        ),
        (lambda: rooftree.analyze(DATA / "report-1.json"), "analyze DATA/report-1.json"),
        (lambda: rooftree.roofs(machine="h100-sxm"), "roofs --machine h100-sxm"),
        (
            lambda: rooftree.plan(MATMUL, machine=ROOFS, kernel="split_k", tune={"partitions": 2}),
            f"plan {MATMUL} --machine DATA/roofs-1.json --kernel split_k --tune partitions=2",
        ),
        (
            lambda: rooftree.compare(DATA / "report-1.json", DATA / "report-1.json"),
            "compare DATA/report-1.json DATA/report-1.json",
        ),
    ],
)
def test_to_dict_is_the_commands_json(call, command):
    words = [word.replace("DATA", str(DATA)) for word in command.split()]
    report = call()
    assert report.to_dict() == document(*words, code=report.exit_code)
    assert f"{report}\n" == run(*words, code=report.exit_code).stdout


def untimed(report):
    keys = ("name", "op", "shape", "calls", "flops", "bytes", "floor_seconds")
    return sorted(json.dumps([row[key] for key in keys]) for row in report["rows"])


def test_timed_commands_count_the_same():
    quick = {"machine": ROOFS, "repeats": 1}
    flags = ["--machine", ROOFS, "--repeats", 1]
    for report, words in [
        (rooftree.bench(MATMUL, **quick), ["bench", MATMUL]),
        (rooftree.profile(context=8, **quick), ["profile", "--context=8"]),
    ]:
        assert untimed(validated(report.to_dict())) == untimed(document(*words, *flags))
        assert report.total.seconds > 0


def test_a_gate_tries_a_plug_in_and_writes_its_evidence(tmp_path, monkeypatch):
    (policy := tmp_path / "policy.toml").write_text(
        f"""shapes = ["attention tokens=64 q_heads=2 kv_heads=2 head_dim=32 kv=f32"]
machine = "{ROOFS}"
baseline.kernel = "split_kv"
candidate.plugin = "{BUILD}/tests/libfaulty_plugin.so"
"""
    )
    monkeypatch.setenv("FAULT", "changes_input")
    report = rooftree.gate(policy, evidence=tmp_path / "evidence.json")
    assert (report.verdict, report.exit_code) == ("fail", 1)
    assert report.to_dict() == json.loads((tmp_path / "evidence.json").read_text())
    assert report.gates == document("gate", policy, code=1, cwd=tmp_path)["gates"]


def test_a_report_stands_for_its_file():
    roofs = rooftree.roofs(machine="t4")
    assert rooftree.floor("gpt2", machine=roofs).total == rooftree.floor("gpt2", machine="t4").total
    saved = rooftree.analyze(DATA / "report-1.json")
    files = rooftree.compare(DATA / "report-1.json", DATA / "report-1.json")
    assert rooftree.compare(saved, saved).rows == files.rows


@pytest.mark.parametrize("batches", [[4], [4.0, np.int64(8)]])
def test_a_sweep_of_any_length_has_runs(batches):
    report = rooftree.floor("gpt2", batch=batches, wide=np.True_)
    assert [run.step.batch for run in report.runs] == batches


def test_a_command_is_not_a_list():
    with pytest.raises(rooftree.Error, match="one string"):
        rooftree.compare(["sleep", "1"], ["sleep", "2"], run=True)


def test_attributes_and_a_table():
    report = rooftree.floor("llama-3.1-8b", bandwidth="1TB/s", context=1)
    # 7.5 billion bf16 weights, since only one row of the embedding is read.
    assert report.total.floor_seconds == pytest.approx(7.505e9 * 2 / 1e12, rel=0.01)
    table = report.to_pandas()
    assert list(table["name"]) == [row.name for row in report.rows]
    assert table["floor_seconds"].sum() == pytest.approx(report.total.floor_seconds)
    with pytest.raises(AttributeError, match="floor_seconds"):
        _ = report.total.flor
    with pytest.raises(TypeError, match="to_dict"):
        pickle.dumps(report)


def test_saving_and_showing(tmp_path):
    report = rooftree.floor("gpt2", machine="h100-sxm")
    for name in ("a.json", "a.svg", "a.html", "a.csv"):
        report.save(tmp_path / name)
    assert rooftree.analyze(tmp_path / "a.json").total == report.total
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    with pytest.raises(rooftree.Error, match="force"):
        report.save(tmp_path / "a.json")
    report.save(tmp_path / "a.json", format="csv", force=True)
    assert (tmp_path / "a.json").read_text() == (tmp_path / "a.csv").read_text()
    frame = ElementTree.fromstring(report._repr_html_().replace("\n", "&#10;"))
    assert frame.get("srcdoc") == (tmp_path / "a.html").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"contxt": 1}, "did you mean 'context'"),
        ({"context": []}, "context: the list is empty"),
        ({"context": True}, "context takes a value"),
        ({"context": 1.5}, "1.5"),
        ({"fit": "yes"}, "True or False"),
        ({"machine": object()}, "machine: expected text"),
        ({"machine": "a\0b"}, "null character"),
        ({"output": "a.json"}, "save"),
    ],
)
def test_bad_arguments(options, words):
    with pytest.raises(rooftree.Error, match=words):
        rooftree.floor("gpt2", **options)


@pytest.mark.parametrize("model", ["lama-3.1-8b", "a\x1b[2J.gguf"])
def test_errors_are_the_commands(model):
    with pytest.raises(rooftree.Error) as caught:
        rooftree.floor(model)
    assert refusal("floor", model) == f"rooftree: {caught.value}\n"


def test_a_value_is_never_taken_for_an_option():
    with pytest.raises(rooftree.Error, match="--help"):
        rooftree.floor("--help")


@pytest.mark.parametrize(
    "command", ["floor", "analyze", "roofs", "plan", "bench", "profile", "compare", "gate"]
)
def test_the_types_list_every_option(command):
    typed = typing.get_type_hints(getattr(_options, f"{command.title()}Options")).keys()
    options = {word for word in _native.keywords(command) if word.islower()}
    assert set(typed) - {"force"} == options - {"output", "format", "force"}


def test_time_places_a_callable():
    events = []
    report = rooftree.time(
        lambda: events.append("call"),
        "matmul m=512 n=512 k=512 dtype=bf16 weights=bf16",
        synchronize=lambda: events.append("wait"),
        machine="h100-sxm",
        seconds=0,
    )
    assert events[:3] == ["wait", "call", "wait"]
    assert events[-1] == "wait"
    assert validated(report.to_dict())["total"]["flops"] == 2 * 512**3
    assert report.total.seconds > 0


def test_time_checks_its_spec_first_and_passes_on_exceptions():
    with pytest.raises(rooftree.Error, match="matmul"):
        rooftree.time(lambda: 1 / 0, "matmull", machine=ROOFS)
    with pytest.raises(ZeroDivisionError):
        rooftree.time(lambda: 1 / 0, MATMUL, machine=ROOFS)


def test_the_command_and_the_version():
    printed = subprocess.check_output([sys.executable, "-m", "rooftree", "--version"], text=True)
    assert printed == run("--version").stdout
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["version"] == rooftree.__version__ == printed.split()[1]


def test_the_example_runs(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples/python/sizing.py"], cwd=tmp_path, check=True)
    assert (tmp_path / "best.html").exists()
