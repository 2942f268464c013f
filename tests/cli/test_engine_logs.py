"""The speeds that engines print, the placements in them, and the advice that follows."""

import json
import re
import subprocess

import pytest

from llama_cpp_programs import PROGRAMS, needs_llama_cpp, write_model
from program import DATA, document, refusal, run, warning_codes

LOGS = DATA / "engine_logs"
SERVER = (LOGS / "server.log").read_text()
CARD = "  Device 0: NVIDIA GeForce RTX 3090, compute capability 8.6, VMM: yes\n"
LLAMA = "llama 8B Q8_0 | 7.95 GiB | 8.03 B"
GPT_OSS = "gpt-oss 120B MXFP4 MoE | 59.02 GiB | 116.83 B"


def analyzed(text, *options):
    return document("analyze", "-", *options, input=text)


def runs_of(report):
    return [
        (
            *(row["shape"][key] for key in ("phase", "context", "batch")),
            round(row["tokens_per_second"], 2),
        )
        for row in report["rows"]
    ]


def table(model, backend, columns, *rows):
    head = f"| model | size | params | backend | {columns} | test | t/s |\n"
    return head + "".join(f"| {model} | {backend} | {row} ± 0.1 |\n" for row in rows)


def advice_of(report):
    return {one["code"]: one["message"] for one in report["advice"]}


EXPECTED = {
    "server.log": [("prefill", 1000, 1, 500), ("decode", 1100, 1, 12.5)],
    "ollama.txt": [("prefill", 30, 1, 150), ("decode", 230, 1, 40)],
    "mlx.txt": [
        ("prefill", 40, 1, 210.5),
        ("decode", 140, 1, 33.25),
        ("prefill", 64, 4, 900),
        ("decode", 192, 4, 80),
    ],
    # 80 requests that decode for 2 s each in 21 s are 7.6 at once.
    "serving.txt": [("decode", 601, 8, 400), ("prefill", 1000, 1, 5000), ("decode", 1101, 1, 100)],
    "sweeps.md": [
        ("prefill", 128, 4, 2000),
        ("decode", 144, 4, 160),
        ("prefill", 4608, 1, 1000),
        ("decode", 4224, 1, 32),
        ("decode", 64, 1, 30),
        ("decode", 64, 1, 36),
    ],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_log_gives_its_runs(name):
    report = document("analyze", LOGS / name)
    assert runs_of(report) == EXPECTED[name]
    assert runs_of(analyzed(json.dumps(report))) == EXPECTED[name]
    quoted = "".join(f"> {line}\r\n" for line in (LOGS / name).read_text().splitlines())
    assert runs_of(analyzed(quoted)) == EXPECTED[name]
    for form in ("text", "html", "csv"):
        assert run("analyze", LOGS / name, "--format", form, "--wide").stdout


def test_a_thread_keeps_what_can_be_used():
    broken = table(LLAMA, "CUDA", "ngl", "99 | tg128 | fast")
    report = analyzed(
        broken + "\nAnd mine:\n" + "\n".join((LOGS / name).read_text() for name in EXPECTED)
    )
    assert runs_of(report) == [one for runs in EXPECTED.values() for one in runs]
    assert any("line 2: 't/s'" in warning["message"] for warning in report["warnings"])


def test_what_is_missing_is_named():
    assert warning_codes(document("analyze", LOGS / "ollama.txt")) == {"model_unknown", "no_roofs"}
    report = document(
        "analyze",
        LOGS / "ollama.txt",
        "--model=llama-3.1-8b",
        "--quant=Q8_0",
        "--bandwidth=400GB/s",
    )
    # 7.5 B weights of 8.5 bits, without the embedding.
    assert report["rows"][1]["percent_of_optimal"] == pytest.approx(
        100 * 40 * 7.975 / 400, rel=0.01
    )
    assert "--tokens-per-second" in refusal("analyze", "-", input="I get 40 tokens a second")
    assert "line 1" in refusal("analyze", "-", input="eval time = 12.0 ms / 5 tok")


def test_start_up_lines_give_the_model_the_card_and_the_placement():
    report = analyzed(SERVER, "--host-bandwidth=50GB/s")
    decode = report["runs"][1]
    assert (decode["model"]["name"], decode["model"]["quant"]) == ("llama-3.1-8b", "Q8_0")
    assert (decode["machine"]["name"], decode["placement"]["flags"]) == (
        "NVIDIA GeForce RTX 3060",
        "-ngl 25",
    )
    layer = 218_103_808 * 34 / 32 + 4096 * 1050
    assert decode["total"]["floor_tokens_per_second"] == pytest.approx(
        1 / (8 * layer / 50e9 + (24 * layer + 128256 * 4096 * 34 / 32) / 360e9), rel=0.01
    )
    assert "-ngl 33" in advice_of(report)["better_split"]
    assert "RAM delivers at least" in " ".join(run("analyze", "-", input=SERVER).stdout.split())


def test_speculation_gets_no_verdict():
    report = analyzed(SERVER + "draft acceptance rate = 0.7\n", "--host-bandwidth=50GB/s")
    assert report["rows"][1]["percent_of_optimal"] is None


@needs_llama_cpp
def test_what_llama_cpp_itself_prints(tmp_path):
    def printed(last_line, program, *options):
        # llama.cpp exits without waiting for its logging thread, so it can lose its last lines.
        for _ in range(30):
            text = subprocess.run(
                [PROGRAMS / program, "-m", model, *options],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                check=True,
            ).stdout.decode(errors="replace")
            if re.search(last_line, text):
                return text
        pytest.fail(f"{program} never printed {last_line}:\n{text}")

    model = write_model(tmp_path / "model.gguf")
    options = ("-p", "hello", "-n", "5", "--ignore-eos", "-v")
    report = analyzed(printed("total time =", "llama-completion", *options))
    assert [one[0] for one in runs_of(report)] == ["prefill", "decode"]
    assert report["model"]["architecture"] == "llama"
    for form, row in (("md", r"\| +8 \| +4 \|"), ("jsonl", '"speed_tg"')):
        options = ("-npp", "8", "-ntg", "4", "-npl", "2", "--output-format", form)
        text = printed(row, "llama-batched-bench", *options)
        assert [one[:3] for one in runs_of(analyzed(text))] == [
            ("prefill", 8, 2),
            ("decode", 12, 2),
        ]


def test_columns_and_options_give_the_same_placement():
    def floor(column, value, *options):
        text = CARD + table(GPT_OSS, "CUDA", column, f"{value} | tg128 | 20")
        return analyzed(text, "--host-bandwidth=80GB/s", *options)["rows"][0]["floor_seconds"]

    assert floor("n_cpu_moe", 36) == floor("ot", "exps=CPU") == floor("ngl", 99, "--n-cpu-moe=36")


def test_a_fitted_run_is_held_to_the_best_placement():
    report = analyzed(
        CARD + table(GPT_OSS, "CUDA", "fitt", "1024 | tg128 | 30"), "--host-bandwidth=80GB/s"
    )
    assert "placement_assumed" in warning_codes(report)
    assert (
        report["runs"][0]["placement"]["n_cpu_moe"] == 23
    )  # 13 layers of 1.58 GiB fit beside 2 GiB


def test_a_split_of_tensors_reads_both_cards_at_once():
    def floor(mode):
        return analyzed(
            CARD
            + CARD.replace("Device 0", "Device 1")
            + table(LLAMA, "CUDA", "sm", f"{mode} | tg128 | 50")
        )["rows"][0]["floor_seconds"]

    assert floor("tensor") == pytest.approx(floor("layer") / 2, rel=0.01)


CPU = "--machine=ryzen-7950x"
INFO = "system_info: n_threads = 32 / 16 | CPU : SSE3 = 1 | OPENMP = 1 |\n"


@pytest.mark.parametrize(
    ("text", "options", "first", "words"),
    [
        (
            table(LLAMA, "CPU", "threads", "16 | pp512 | 8"),
            [CPU],
            "unoptimized_build",
            "GGML_NATIVE",
        ),
        (INFO + SERVER[SERVER.index("prompt eval") :], [], "unoptimized_build", "system_info"),
        (
            INFO.replace("SSE3", "AVX2") + SERVER[SERVER.index("prompt eval") :],
            [],
            "too_many_threads",
            "-t 16",
        ),
        (table(LLAMA, "CPU", "threads", "16 | tg128 | 5"), [CPU], "smaller_weights", "Q4_K_M"),
        (CARD + table(LLAMA, "CUDA", "fa", "0 | pp4096 | 3000"), [], "flash_attention", "-fa 1"),
        (
            CARD + table(LLAMA, "CUDA", "fa", "1 | tg32 @ d65536 | 40"),
            [],
            "smaller_cache",
            "-ctk q8_0",
        ),
        (
            CARD + table(LLAMA, "CUDA", "n_ubatch", "64 | pp512 | 2000", "512 | pp512 | 5000"),
            [],
            "fastest_settings",
            "n_ubatch=512",
        ),
    ],
)
def test_advice(text, options, first, words):
    assert words in advice_of(analyzed(text, *options))[first]
    assert words in " ".join(run("analyze", "-", *options, input=text).stdout.split())


def test_advice_comes_in_order_of_value_and_only_where_it_applies():
    def codes(backend, rate):
        return list(
            advice_of(analyzed(table(LLAMA, backend, "threads", f"16 | tg128 | {rate}"), CPU))
        )

    assert codes("CPU", 0.3) == ["unoptimized_build", "run_on_rooftree", "smaller_weights"]
    assert codes("Rooftree", 4) == ["smaller_weights"]
    assert codes("CPU", 9.5) == ["smaller_weights", "speculation", "near_floor"]


RAM = "--host-bandwidth=50GB/s"


def server_with(line):
    return SERVER.replace("prompt eval", f"{line}\nprompt eval")


def test_buffer_sizes_reveal_a_placement_that_the_log_does_not_print():
    def percent(mebibytes):
        text = server_with(f"load_tensors:  CUDA0 model buffer size = {mebibytes} MiB")
        return analyzed(text, RAM)["rows"][1]["percent_of_optimal"]

    assert percent(5837.2) > 0
    assert percent(1500.0) is None


def test_a_better_split_fits_the_whole_context_of_the_server():
    advice = advice_of(analyzed(server_with("llama_context: n_ctx         = 40960"), RAM))
    assert "context of 40,960" in advice["better_split"]
    assert "-ngl 33" not in advice["better_split"]


def test_start_up_lines_describe_only_their_own_runs():
    drafter = "srv load_model: loading draft model 'small.gguf'\n" + SERVER.splitlines()[3]
    drafter += "\nprint_info: model params = 1.24 B"
    assert analyzed(server_with(drafter), RAM)["model"]["name"] == "llama-3.1-8b"
    other = analyzed(SERVER + (LOGS / "ollama.txt").read_text(), RAM)["runs"][-1]
    assert warning_codes(other) == {"model_unknown", "no_roofs"}


@pytest.mark.parametrize(
    "line", [CARD, "load: using device CUDA0 (NVIDIA GeForce RTX 3090) - 23000 MiB free"]
)
def test_a_later_list_of_devices_replaces_the_first(line):
    report = analyzed(server_with(line), RAM)
    assert report["machine"]["name"] == "NVIDIA GeForce RTX 3090"
    assert "several_devices" not in warning_codes(report)


def test_bars_in_a_pattern_part_no_cells():
    text = CARD + table(LLAMA, "CUDA", "ot", r"blk\.(1|2)\.ffn_up=CPU | tg128 | 20")
    on_host = analyzed(text, RAM)["runs"][0]["placement"]["on_host"]
    assert on_host["flops"] == 128 * 2 * 2 * 4096 * 14336
