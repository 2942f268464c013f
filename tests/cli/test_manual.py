"""The commands that the manual gives, its links, and the help that the program gives."""

import os
import re
import subprocess

import pytest

from program import BUILD, ROOT, SANITIZED, refusal, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = re.findall(
    r"^  (\w+) {2,}[A-Z]", run("--help").stdout.split("Subcommands:")[1], re.MULTILINE
)


@pytest.mark.skipif(SANITIZED, reason="too slow under a sanitizer")
@pytest.mark.parametrize("page", ["README.md", "docs/walkthrough.md"])
def test_every_command_runs_or_says_what_it_needs(tmp_path, page):
    for folder in ("include", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    lines = [
        line
        for line in "".join(blocks).splitlines()
        if not re.search(r"# needs (a GPU|llama\.cpp)$", line)
    ]
    assert len(lines) >= 5
    for line in lines:
        if line.startswith(("scripts/test ", "pip install ")):
            continue  # the one runs this test, and scripts/test-packages does the other
        # The script ends in that command, and CI has just done the rest.
        line = re.sub(r"^scripts/start ", "rooftree profile ", line)
        environment = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
        result = subprocess.run(
            line,
            shell=True,
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        is_about_speed = " gate " in line and "resources: pass" in result.stdout
        assert result.returncode == 0 or is_about_speed, line + result.stdout + result.stderr


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [
                    re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
                ]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"


def test_every_command_has_an_example_and_a_line_in_the_manual():
    assert len(COMMANDS) == 15
    for command in COMMANDS:
        assert f"rooftree {command}" in run(command, "--help").stdout.split("Example")[1]
        assert f"| `{command} " in (ROOT / "docs/commands.md").read_text()


def test_the_version_names_the_commit_and_the_back_ends():
    assert re.fullmatch(
        r"rooftree [\d.]+ \(commit ([0-9a-f]{12}(-dirty)?|unknown); cpu:.* portable.*\)\n",
        run("--version").stdout,
    )


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("profiel", "profile"),
        ("profile --contxt=4k", "--context"),
        ("floor lama-3.1-8b", "llama-3.1-8b"),
        ("floor smollm2-135m --machine h100-smx", "h100-sxm"),
        ("floor smollm2-135m --weights bf61", "bf16"),
        ("roofs --list --format jsno", "json"),
        ("plan atention", "attention"),
        ("plan rope tokens=1 haeds=1", "heads"),
        ("plan matmul m=1 n=1 k=1 --kernel splitk", "split_k"),
        ("plan matmul m=1 n=1 k=1 --kernel split_k --tune partition=2", "partitions"),
        ("plan add rows=1 cols=1 --isa portible", "portable"),
    ],
)
def test_a_mistyped_name_suggests_the_near_one(typed, meant):
    assert f"did you mean '{meant}'?" in refusal(*typed.split())


def test_a_name_that_is_near_none_suggests_none():
    assert "did you mean" not in refusal("xylophone")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("res", "resources"),
        ("floor gemma-4-31", "gemma-4-31b"),
        ("bench --plugin-t", "--plugin-timeout"),
        ("plan --machine h100-", "h100-nvl h100-pcie h100-sxm"),
        ("gate -o x --evidence ''", ""),
    ],
)
def test_bash_completes(typed, offered):
    ask = f"COMP_WORDS=(rooftree {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); "
    ask += "_rooftree; echo ${COMPREPLY[*]}"
    script = run("completion", "bash").stdout + ask
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == offered


def test_every_warning_code_is_explained_and_tested():
    codes = re.findall(r'^    "(\w+)",$', (ROOT / "src/base/warning.h").read_text(), re.MULTILINE)
    manual = (ROOT / "docs/warnings.md").read_text()
    assert sorted(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE)) == codes
    tests = [*ROOT.glob("tests/**/test_*.py"), *ROOT.glob("tests/**/*_test.cc")]
    text = "".join(path.read_text() for path in [*tests, *ROOT.glob("scripts/test-*")])
    assert [code for code in codes if not re.search(f'("|grep ){code}\\b', text)] == []


def test_the_manual_and_completion_list_the_types_that_run():
    def completions(option):
        return re.search(f"'profile {option}'\\) words='(.*)'", run("completion", "bash").stdout)[1]

    manual = " ".join((ROOT / "docs/kernels.md").read_text().split())
    for option, sentence in [("--weights", "weight types"), ("--kv", "KV cache types")]:
        listed = re.search(f"The {sentence} with kernels are (.*?)\\.", manual)[1]
        assert set(re.findall(r"`(\w+)`", listed)) == set(completions(option).split())
