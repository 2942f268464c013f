"""Compares llama.cpp under `rooftree run` with the same build on its own, and prints Markdown.

With --peer, it is compared with the faster of that build and the others. Each is tried at each of
its settings, and keeps those that are near its best.
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

from contest import Contest, play_rounds
from llama_peer import FLASH_ATTENTION, LlamaBench, Test, fastest_of, keeping_the_best, versions_of
from own_runtime import PROMPT_TOKENS, decode_rate, prefill_rate
from processes import ROOFTREE, output, rooftree


def batched_rate(command: list[object], launcher: tuple[object, ...], flash: int) -> float:
    lines = output(*launcher, *command, "-fa", flash, "--output-format", "jsonl").splitlines()
    return float(json.loads(next(line for line in lines if line.startswith("{")))["speed_tg"])


def usage(field: str, *command: object) -> float:
    with tempfile.NamedTemporaryFile("r") as report:
        output("time", "-f", field, "-o", report.name, *command)
        return float(report.read())


def contests_of(
    options: argparse.Namespace, peers: list[LlamaBench], model: Path, threads: int
) -> list[Contest]:
    on_rooftree = (ROOFTREE, "run", "--isa", options.isa, "--")
    title = f"{model.stem}, {threads} threads,"
    common: list[object] = ["-m", model, "-t", threads]
    bench = [options.llama_bench, *common]
    test_of = partial(Test, model, threads, options.repeats)
    own_decode = partial(decode_rate, model, threads, tokens=options.tokens)
    tests = {"decode": (test_of(generated=options.tokens), partial(own_decode, 0))}
    for length in options.prompts:
        tests[f"prefill of {length}"] = (
            test_of(prompt=length),
            partial(prefill_rate, model, threads, length),
        )
    if depth := options.depth:
        tests[f"decode at depth {depth}"] = (
            test_of(generated=options.tokens, depth=depth),
            partial(own_decode, depth),
        )

    contests = []
    peer = "fastest peer" if options.peer else "stock"
    for name, (test, own) in tests.items():
        ours = partial(peers[0].rate, test, FLASH_ATTENTION, on_rooftree)
        contests.append(Contest(f"{title} {name}; {peer}", "tok/s", ours, fastest_of(peers, test)))
        if options.own_runtime:
            contests.append(Contest(f"{title} {name}; own runtime", "tok/s", ours, own))
    for count in options.sequences:
        batched = [options.llama_bench.with_name("llama-batched-bench"), *common, "-npl", count]
        shape = ["-npp", 32, "-ntg", options.tokens, "-c", 256 * count]
        rate = partial(batched_rate, [*batched, *shape])
        stock = keeping_the_best([partial(rate, (), flash) for flash in (0, 1)])
        contests.append(
            Contest(
                f"{title} {count} sequences; stock", "tok/s", partial(rate, on_rooftree, 1), stock
            )
        )
    # Weights are packed for the first graph, so loading counts until the first token is out.
    first_token = [*bench, "-r", 1, "-p", 0, "-n", 1, "-fa", 1, "--no-warmup"]
    for name, unit, field, scale in [("loading", "ms", "%e", 1e3), ("memory", "MiB", "%M", 2**-10)]:

        def measure(*launcher: object, field: str = field, scale: float = scale) -> float:
            return scale * usage(field, *launcher, *first_token)

        contests.append(
            Contest(f"{title} {name}; stock", unit, partial(measure, *on_rooftree), measure)
        )
    return contests


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_bench", type=Path, help="from a llama.cpp built for this CPU")
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument(
        "--peer",
        type=Path,
        nargs="+",
        default=[],
        help="other llama-bench programs, such as ik_llama.cpp's",
    )
    parser.add_argument(
        "--prompts", type=int, nargs="+", default=[PROMPT_TOKENS], help="their lengths"
    )
    parser.add_argument(
        "--isa", type=str.lower, help="for `run`, in place of the best; build the peers for it too"
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[2])
    parser.add_argument("--tokens", type=int, default=64, help="to generate")
    parser.add_argument("--depth", type=int, default=0, help="also decode after so many tokens")
    parser.add_argument("--sequences", type=int, nargs="+", default=[], help="to decode at once")
    parser.add_argument("--own-runtime", action="store_true", help="compare with that too")
    parser.add_argument("--repeats", type=int, default=3, help="of each test, in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="run the contests whose name has one of these"
    )
    options = parser.parse_args()

    (cpu, *_) = rooftree(1, "roofs", "--list")["devices"]
    if options.isa and options.own_runtime:
        parser.error("--own-runtime uses the best instruction set, so it cannot go with --isa")
    isa = options.isa = options.isa or cpu["instruction_sets"][0]
    peers = [LlamaBench(program, isa) for program in (options.llama_bench, *options.peer)]
    if peers[0].is_ik:
        parser.error("`rooftree run` needs llama.cpp itself; give ik_llama.cpp as --peer")
    contests = [
        contest
        for model in options.models
        for threads in options.threads
        for contest in contests_of(options, peers, model, threads)
        if any(text in contest.name for text in options.only)
    ]
    table = play_rounds(contests, options.rounds)
    print(f"{cpu['name']}, {isa}; {versions_of(peers)}; medians of {options.rounds} rounds.\n")
    print(table)


if __name__ == "__main__":
    main()
