#!/usr/bin/env python3
"""Times two ranks of one thread beside one thread, two threads, bare MPI and, if this Python has it, PyTorch."""

import argparse
import importlib.util
import os
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from run import BENCH, Command, output_of

FIGURE = re.compile(r"^(\S+) ([\d.]+)$", re.MULTILINE)  # Gloo prints lines of its own among these


def launched(ranks: int, threads: int, command: Command) -> Command:
    """Each rank has as many cores as threads."""
    return ["mpirun", "-n", str(ranks), "--map-by", f"slot:pe={threads}", "-x", f"OMP_NUM_THREADS={threads}", *command]


def measure(program: Path, only: str, rounds: int) -> dict[str, dict[str, float]]:
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            commands = {
                "1 thread": launched(1, 1, [program, only]),
                "2 threads": launched(1, 2, [program, only]),
                "2 ranks": launched(2, 1, [program, only]),
            }
            if only in "step" and importlib.util.find_spec("torch"):
                commands["PyTorch"] = launched(2, 1, [sys.executable, BENCH / "ranks_torch.py", f"{folder}/meeting"])
            for column, command in commands.items():
                for name, value in FIGURE.findall(output_of(command, is_peer=column == "PyTorch")):
                    times[name][column].append(float(value))
    return {name: {column: median(values) for column, values in case.items()} for name, case in times.items()}


def print_tables(cases: dict[str, dict[str, float]]) -> None:
    print("| Case | 1 thread | 2 threads | 2 ranks | Efficiency | PyTorch, 2 ranks |\n|---|--:|--:|--:|--:|--:|")
    for name, case in cases.items():
        if "1 thread" not in case:
            continue
        ours = " | ".join(f"{case[column]:,.0f}" for column in ("1 thread", "2 threads", "2 ranks"))
        theirs = f"{case['PyTorch']:,.0f}" if "PyTorch" in case else ""
        print(f"| `{name}` | {ours} | {case['1 thread'] / (2 * case['2 ranks']):.0%} | {theirs} |")
    print("\n| Bytes | `all_reduce` | `MPI_Allreduce` | Ratio |\n|--:|--:|--:|--:|")
    for name, case in cases.items():
        kind, _, size = name.partition("/")
        if kind == "all_reduce":
            own, bare = case["2 ranks"], cases[f"bare_mpi/{size}"]["2 ranks"]
            print(f"| {int(size):,} | {own:,.1f} | {bare:,.1f} | {own / bare:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="masks, step or all_reduce")
    parser.add_argument("--rounds", type=int, default=3, help="report the median of this many runs of each")
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build", help="the build folder")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    output_of(["cmake", "-S", BENCH.parent, "-B", build])
    output_of(["cmake", "--build", build, "--parallel", str(os.cpu_count()), "--target", "bench_ranks"])
    print_tables(measure(build / "bench/bench_ranks", arguments.only, arguments.rounds))


if __name__ == "__main__":
    main()
