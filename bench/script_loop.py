#!/usr/bin/env python3
"""Times the loop of editing and running a script, with `inlay run` and with libtorch, and prints a Markdown table."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

INLAY_SCRIPT = """#include <inlay/all.h>
using namespace inlay;

int main() {
  auto x = randn({4, 3}, {.requires_grad = true});
  auto v = tensor(0.5, {.requires_grad = true});
  auto y = exp(x);
  y = y.masked_fill(y > EDIT, v);
  y[{Slice(None, None, 2), 0}] = 1;
  y.sum().backward();
  print(x.grad(), v.grad());
}
"""

TORCH_SCRIPT = """#include <torch/torch.h>
using namespace torch::indexing;

int main() {
  auto x = torch::randn({4, 3}, torch::requires_grad());
  auto v = torch::tensor(0.5, torch::requires_grad());
  auto y = exp(x);
  y = y.masked_fill(y > EDIT, v);
  y.index_put_({Slice(None, None, 2), 0}, 1);
  y.sum().backward();
  std::cout << x.grad() << v.grad() << '\\n';
}
"""

Command = Sequence[str | Path]


def run(*commands: Command) -> None:
    for command in commands:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def median_seconds(work: Callable[[], None], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def after_edit(path: Path, script: str, *commands: Command) -> Callable[[], None]:
    def work() -> None:
        path.write_text(script.replace("EDIT", str(time.monotonic_ns())))
        run(*commands)

    return work


def measure(inlay: Path, torch: Path, folder: Path, repeats: int) -> None:
    os.environ["INLAY_CACHE_DIR"] = str(folder / "cache")
    ours, theirs, program = folder / "ours.cpp", folder / "theirs.cpp", folder / "theirs"
    inlay_run: Command = [inlay / "bin/inlay", "run"]
    # libtorch gets what `inlay run` gives a script, apart from the precompiled header: -O0 and the gold linker.
    torch_compile: Command = [
        *os.environ.get("CXX", "c++").split(),
        *("-std=c++20", "-fuse-ld=gold", theirs, "-o", program),
        *(f"-I{torch}/include", f"-I{torch}/include/torch/csrc/api/include"),
        *(f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-ltorch", "-ltorch_cpu", "-lc10"),
    ]
    torch_edit = median_seconds(after_edit(theirs, TORCH_SCRIPT, torch_compile, [program]), repeats)
    torch_start = median_seconds(lambda: run([program]), 5 * repeats)
    edit = after_edit(ours, INLAY_SCRIPT, [*inlay_run, ours])
    no_pch = after_edit(ours, INLAY_SCRIPT, [*inlay_run, "--no-pch", ours])
    rows = [
        ("First run, with an empty cache", median_seconds(edit, 1), torch_edit),
        ("Edit to result", median_seconds(edit, 3 * repeats), torch_edit),
        ("Unchanged script", median_seconds(lambda: run([*inlay_run, ours]), 20 * repeats), torch_start),
        ("Edit to result, with `--no-pch`", median_seconds(no_pch, 3 * repeats), torch_edit),
    ]
    print("| | inlay | libtorch | ratio |\n|---|--:|--:|--:|")
    for name, seconds, torch_seconds in rows:
        print(f"| {name} | {seconds:.3g} s | {torch_seconds:.3g} s | {torch_seconds / seconds:.1f} |")

    sizes = []
    for library in next(inlay.glob("lib*/**/libinlay.so")), torch / "lib/libtorch_cpu.so":
        run(["strip", library, "-o", folder / "stripped"])
        sizes.append((folder / "stripped").stat().st_size / 1e6)
    print(f"| CPU library, stripped | {sizes[0]:.1f} MB | {sizes[1]:.0f} MB | {sizes[1] / sizes[0]:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inlay", type=Path, help="an installation of inlay, or its build folder")
    parser.add_argument("libtorch", type=Path, help="the folder that holds libtorch's include/ and lib/")
    parser.add_argument("--repeats", type=int, default=3, help="compilations with libtorch; quicker steps run more")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(arguments.inlay.resolve(), arguments.libtorch.resolve(), Path(folder), arguments.repeats)


if __name__ == "__main__":
    main()
