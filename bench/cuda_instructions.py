#!/usr/bin/env python3
"""Counts the machine instructions an element of compiled CUDA statements, for sm_90. It needs no GPU.

The statements run on the emulation, which hands their source to the real NVRTC. The count is an upper bound. Each
thread that is launched is charged every instruction of its kernel, on both sides of every branch, and a loop once for
each pass. The loops are those of a sum: one takes 8 elements a pass, and the other takes what is left over.
"""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

INSTRUCTION = re.compile(r"^\s+/\*([0-9a-f]+)\*/\s+(.*?)\s*;", re.MULTILINE)
BRANCH = re.compile(r"\bBRA\b.* 0x([0-9a-f]+)$")
LOAD = re.compile(r"\bLDG\b")
BATCH = 8  # as in src/kernels/cuda/fused/compiled/kernels.cuh


def instructions_of(cubin: str) -> dict[int, str]:
    """By address, without the padding that follows the code."""
    listing = subprocess.check_output(["cuobjdump", "-sass", cubin], text=True)
    code = {int(address, 16): text for address, text in INSTRUCTION.findall(listing)}
    end = next(address for address, text in code.items() if text == f"BRA {address:#x}")
    return {address: text for address, text in code.items() if address < end}


def loops_of(code: dict[int, str]) -> list[list[str]]:
    """The instructions from the target of each backward branch up to that branch."""
    branches = [(int(found[1], 16), address) for address, text in code.items() if (found := BRANCH.search(text))]
    return [[code[at] for at in code if start <= at <= end] for start, end in sorted(branches) if start <= end]


def per_thread(cubin: str, elements: int) -> int:
    """For a thread that has so many elements."""
    code = instructions_of(cubin)
    loops = loops_of(code)
    if not loops:
        return len(code)
    if len(loops) != 2:
        sys.exit(f"{cubin} has {len(loops)} loops, and this script knows only the two of a sum")
    batches, rest = loops
    loads = [sum(1 for text in loop if LOAD.search(text)) for loop in loops]
    each_pass = BATCH * loads[1] // loads[0]
    # Where the elements are not shared evenly, some threads fall one short of a batch.
    passes = (elements // BATCH, 0) if elements % BATCH == 0 else (elements // BATCH, math.ceil(BATCH / each_pass))
    return len(code) + sum(len(loop) * max(count - 1, 0) for loop, count in zip((batches, rest), passes, strict=True))


def counts_at(build: Path, side: int) -> dict[str, float]:
    counts: dict[str, float] = defaultdict(float)
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "LD_LIBRARY_PATH": str(build / "emulation"),
            "INLAY_EMULATION_CUBINS": folder,
            "INLAY_CUDA_COMPILE_AFTER": "0",
            "INLAY_FUSION_THRESHOLD": "4096",
        }
        command = [str(build / "bench" / "bench_cuda_statements"), str(side)]
        name, elements = "", 0
        for line in subprocess.check_output(command, env=os.environ | settings, text=True).splitlines():
            kind, subject, number = line.split("\t")
            if kind == "statement":
                name, elements = subject, int(number)
                counts[name] = 0
            else:
                threads = int(number)
                counts[name] += per_thread(subject, elements // threads) * threads / elements
    if 0 in counts.values():
        sys.exit(f"a statement was not compiled at side {side}")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder, with inlay_cuda_emulation and bench_cuda_statements")
    parser.add_argument("--sides", type=int, nargs="+", default=[256, 1000, 1024, 4096], help="of the square grids")
    arguments = parser.parse_args()
    if not (shutil.which("cuobjdump") and shutil.which("nvdisasm")):
        sys.exit("put the CUDA Toolkit's cuobjdump and nvdisasm on PATH")

    columns = [counts_at(arguments.build.resolve(), side) for side in arguments.sides]
    print("| Statement | " + " | ".join(f"{side}²" for side in arguments.sides) + " |")
    print("|---|" + "--:|" * len(columns))
    for name in columns[0]:
        print(f"| {name} | " + " | ".join(f"{column[name]:.1f}" for column in columns) + " |")


if __name__ == "__main__":
    main()
