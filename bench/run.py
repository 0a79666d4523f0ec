#!/usr/bin/env python3
"""Builds inlay, times it beside whichever peers this Python has, and writes results.json, results.md and chart.svg."""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from report import Case, Results, chart, tables

BENCH = Path(__file__).resolve().parent
SUITES = ["statements", "main", "sweep", "programs", "loops", "ops", "toolbox", "fft", "networks", "small", "models"]
# These need the Python package, and run only if they are named.
PYTHON_SUITES = ["python_programs", "python_grids", "python_small"]
CPU_ONLY = ["loops", "ops"]
# By default glibc gives each large block back to the system, and much of a peer's time is then page faults.
TUNED_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "100000000000"}
OWN = ("inlay", "cpp")
Command = list[str | Path]


def output_of(command: Command, is_peer: bool = False) -> str:
    """A peer has its allocator tuned, and may fail."""
    print("+", *command, file=sys.stderr, flush=True)
    environment = os.environ | (TUNED_MALLOC if is_peer else {})
    done = subprocess.run(command, check=not is_peer, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        print(f"It ended with status {done.returncode}; its later cases are left blank.", file=sys.stderr)
    return done.stdout


def installed_peers(device: str) -> list[str]:
    wanted = ["torch", "torch.compile"] + (["jax", "drjit", "numpy", "paddle"] if device == "cpu" else [])
    return [name for name in wanted if importlib.util.find_spec(name.split(".")[0])]


def build_with_libtorch(build: Path) -> Path:
    program, source = build / "bench/libtorch_small_ops", BENCH / "small_ops.cpp"
    ask = (
        "import torch.utils.cpp_extension as c; print(*c.include_paths(), sep=':'); print(*c.library_paths(), sep=':')"
    )
    includes, libraries = (line.split(":") for line in output_of([sys.executable, "-c", ask]).splitlines())
    libraries.insert(0, f"{sys.prefix}/lib")  # where conda keeps libtorch and what it needs
    flags = [f"-I{path}" for path in includes] + [f"-L{path}" for path in libraries]
    flags += [f"-Wl,-rpath,{path}" for path in libraries] + ["-ltorch", "-ltorch_cpu", "-lc10"]
    output_of([os.environ.get("CXX", "c++"), "-std=c++20", "-O2", "-DWITH_LIBTORCH", source, "-o", program, *flags])
    return program


def published_models(build: Path) -> Path:
    """Downloads them once."""
    hub = importlib.import_module("huggingface_hub")
    for name in ("HuggingFaceTB/SmolLM2-135M-Instruct", "microsoft/resnet-50"):
        folder = build / "bench/models" / Path(name).name
        hub.snapshot_download(name, allow_patterns=["config.json", "model.safetensors"], local_dir=folder)
    return build / "bench/models"


def python_commands(suite: str, peers: list[str], build: Path, only: str) -> dict[str, Command]:
    libraries = ["inlay", *(peer for peer in peers if peer == "numpy")]
    found: dict[str, Command] = {}
    if suite == "python_programs":
        found |= {name: [sys.executable, BENCH / "python_programs.py", name, only] for name in libraries}
        compared = [peer for peer in peers if peer in ("torch", "jax")]
        found |= {peer: [sys.executable, BENCH / "whole_programs.py", peer, only] for peer in compared}
        return found | {"cpp": [build / "bench/bench_whole_programs", "cpu", only]}
    cases = suite.removeprefix("python_")
    found |= {name: [sys.executable, BENCH / "python_statements.py", name, cases, only] for name in libraries}
    return found if cases == "small" else found | {"cpp": [build / "bench/bench_loops", "inlay", only]}


def commands(suite: str, device: str, peers: list[str], build: Path, choice: list[str]) -> dict[str, Command]:
    """`choice` is what narrows the suites of cases: a part of their names, and perhaps a number of elements."""
    if suite in PYTHON_SUITES:
        return python_commands(suite, peers, build, choice[0])
    if suite == "small":
        theirs: dict[str, Command] = {"libtorch": [build_with_libtorch(build)]} if "torch" in peers else {}
        return {"inlay": [build / "bench/bench_small_ops"], **theirs}
    if suite == "models":
        theirs = {"torch": [sys.executable, BENCH / "models_torch.py", device]} if "torch" in peers else {}
        return {"inlay": [build / "bench/bench_models", device], **theirs}
    if suite == "networks":
        models = published_models(build)
        theirs = (
            {"torch": [sys.executable, BENCH / "networks.py", device, models, choice[0]]} if "torch" in peers else {}
        )
        return {"inlay": [build / "bench/bench_networks", device, models, choice[0]], **theirs}
    if suite == "loops":
        return {who: [build / "bench/bench_loops", who, choice[0]] for who in ("inlay", "hand")}
    if suite == "ops":
        theirs = {"torch": [sys.executable, BENCH / "ops.py", choice[0]]} if "torch" in peers else {}
        return {"inlay": [build / "bench/bench_ops", choice[0]], **theirs}
    if suite == "programs":
        scripts = {"torch": "whole_programs.py", "jax": "whole_programs.py", "drjit": "whole_programs_drjit.py"}
        theirs = {peer: [sys.executable, BENCH / scripts[peer], peer, choice[0]] for peer in peers if peer in scripts}
        return {"inlay": [build / "bench/bench_whole_programs", device, choice[0]], **theirs}
    if suite == "toolbox":
        peers = [peer for peer in peers if peer in ("torch", "numpy")]
        theirs = {peer: [sys.executable, BENCH / "toolbox.py", peer, device, choice[0]] for peer in peers}
        return {"inlay": [build / "bench/bench_toolbox", device, choice[0]], **theirs}
    if suite == "fft":
        theirs = {"torch": [sys.executable, BENCH / "fft_torch.py", device, choice[0]]} if "torch" in peers else {}
        return {"inlay": [build / "bench/bench_fft", device, choice[0]], **theirs}
    if suite == "statements":
        peers = [peer for peer in peers if peer in ("torch", "torch.compile", "jax")]
        theirs = {peer: [sys.executable, BENCH / "statements.py", peer, device, *choice] for peer in peers}
        return {"inlay": [build / "bench/bench_statements", device, *choice], **theirs}
    peers = [peer for peer in peers if peer not in ("jax", "drjit") and (peer, device) != ("torch.compile", "cpu")]
    theirs = {peer: [sys.executable, BENCH / "peers.py", peer, device, suite, *choice] for peer in peers}
    return {"inlay": [build / "bench/bench_cases", device, suite, *choice], **theirs}


def measure(programs: dict[str, Command], rounds: int) -> tuple[dict[str, Case], dict[str, float]]:
    """The libraries take turns, so that a slow spell of the machine is not one library's alone."""
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    shares: dict[str, list[float]] = defaultdict(list)
    for library, command in [*programs.items()] * rounds:
        for name, time, *share in map(str.split, output_of(command, is_peer=library not in OWN).splitlines()):
            times[name][library].append(float(time))
            shares[name] += map(float, share)
    cases = {name: {library: median(runs) for library, runs in case.items()} for name, case in times.items()}
    return cases, {name: median(runs) for name, runs in shares.items() if runs}


def describe_machine(build: Path) -> dict[str, str]:
    lines = output_of([build / "bin/inlay", "info"]).splitlines() + output_of(["lscpu"]).splitlines()
    facts = {key: value.strip() for key, _, value in (line.partition(": ") for line in lines)}
    about = {key: facts[key] for key in ("version", "Model name", "SIMD", "threads", "BLAS", "cuda:0:") if key in facts}
    for package in importlib.metadata.distributions():
        if package.name in ("torch", "jax", "drjit", "numpy", "paddlepaddle", "transformers"):
            about[package.name] = package.version
    return about


def save(results: Results, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "results.json").write_text(json.dumps(vars(results), indent=1) + "\n")
    (out / "results.md").write_text(tables(results))
    if "main" in results.suites:
        (out / "chart.svg").write_text(chart(results))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"by default {', '.join(SUITES)}; or {', '.join(PYTHON_SUITES)}"
    )
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--peers", help="such as torch,numpy; those that are installed are used, by default all")
    parser.add_argument("--only", default="", help="but for the last two suites, run the cases whose name holds this")
    parser.add_argument("--elements", help="the size of the cases in the first three, a multiple of 2^20")
    parser.add_argument("--rounds", type=int, default=1, help="report the median of this many runs of each library")
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build", help="the build folder")
    parser.add_argument("--out", type=Path, help="where the results go; by default bench/ in the build folder")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES + PYTHON_SUITES):
        parser.error(f"no suite is named {', '.join(unknown)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    build = arguments.build.resolve()
    out = arguments.out or build / "bench"
    output_of(["cmake", "-S", BENCH.parent, "-B", build])
    output_of(["cmake", "--build", build, "--parallel", str(os.cpu_count()), "--target", "bench"])

    results = Results(arguments.device, describe_machine(build), {}, {})
    if (out / "results.json").exists():  # the suites that do not run now keep their figures
        earlier = Results(**json.loads((out / "results.json").read_text()))
        results = earlier if (earlier.device, earlier.machine) == (results.device, results.machine) else results
    peers = installed_peers(arguments.device)
    if arguments.peers is not None:
        peers = [peer for peer in peers if peer in arguments.peers.split(",")]
    choice = [arguments.only, arguments.elements] if arguments.elements else [arguments.only]
    for suite in arguments.suites or [name for name in SUITES if arguments.device == "cpu" or name not in CPU_ONLY]:
        programs = commands(suite, arguments.device, peers, build, choice)
        results.suites[suite], of_copy = measure(programs, arguments.rounds)
        results.of_copy |= of_copy
        save(results, out)
    print(tables(results), f"Written to {out}", sep="\n")


if __name__ == "__main__":
    main()
