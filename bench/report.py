"""Turns the benchmark's figures into Markdown tables and a chart."""

import math
import statistics
from dataclasses import dataclass
from html import escape

Case = dict[str, float]  # microseconds by library
NAMES = {
    "torch": "PyTorch",
    "numpy": "NumPy",
    "paddle": "Paddle",
    "jax": "jax.jit",
    "drjit": "Dr.Jit",
    "hand": "A loop",
    "cpp": "inlay in C++",
}
COLOURS = {"torch": "#d9480f", "torch.compile": "#7048e8", "numpy": "#1971c2", "paddle": "#2f9e44"}


@dataclass
class Results:
    device: str
    machine: dict[str, str]
    suites: dict[str, dict[str, Case]]
    of_copy: dict[str, float]  # the speed of some cases, as a share of what their bytes allow at that of a copy


def peers_of(cases: dict[str, Case]) -> list[str]:
    return list(dict.fromkeys(library for case in cases.values() for library in case if library != "inlay"))


def speedups(cases: dict[str, Case], peer: str) -> dict[str, float]:
    return {name: case[peer] / case["inlay"] for name, case in cases.items() if peer in case}


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def table(cases: dict[str, Case], of_copy: dict[str, float]) -> list[str]:
    peers, has_copy = peers_of(cases), any(name in of_copy for name in cases)
    heads = ["Case", "inlay", *(NAMES.get(peer, peer) for peer in peers), "Best peer / inlay"] + ["Of copy"] * has_copy
    lines = ["| " + " | ".join(heads) + " |", "|---|" + "--:|" * (len(heads) - 1)]
    for name, case in cases.items():
        theirs = [case[peer] for peer in peers if peer in case]
        cells = [f"`{name}`", *(figure(case[library]) if library in case else "" for library in ["inlay", *peers])]
        cells.append(figure(min(theirs) / case["inlay"]) if theirs else "")
        if has_copy:
            cells.append(f"{of_copy[name]:.0%}" if name in of_copy else "")
        lines.append("| " + " | ".join(cells) + " |")
    return lines


def summary(cases: dict[str, Case], peer: str) -> str:
    ratios = speedups(cases, peer)
    worst = min(ratios, key=ratios.__getitem__)
    mean = statistics.geometric_mean(ratios.values())
    return (
        f"- {NAMES.get(peer, peer)}: geometric mean {mean:.1f}x over {len(ratios)} cases; "
        f"least {ratios[worst]:.2f}x, on `{worst}`."
    )


def tables(results: Results) -> str:
    lines = [f"Device: {results.device}. " + "; ".join(f"{key}: {value}" for key, value in results.machine.items())]
    for suite, cases in results.suites.items():
        lines += ["", f"## {suite}", "", *table(cases, results.of_copy), ""]
        if suite != "models":
            lines += [summary(cases, peer) for peer in peers_of(cases)]
    return "\n".join(lines) + "\n"


def chart(results: Results) -> str:
    """One row a case, and one dot a peer: how many times as long it takes, on a logarithmic axis."""
    cases = {name: case for name, case in results.suites["main"].items() if len(case) > 1}
    peers = peers_of(cases)
    ratios = [ratio for peer in peers for ratio in speedups(cases, peer).values()]
    low, high = math.log10(min([1.0, *ratios])) - 0.1, math.log10(max([10.0, *ratios])) + 0.1
    left, right, top, row = 200, 740, 70, 14
    bottom = top + row * len(cases)

    def x_of(ratio: float) -> float:
        return round(left + (right - left) * (math.log10(ratio) - low) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{bottom + 30}" font-family="sans-serif" '
        'font-size="11"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="22" font-size="15">Time of each peer, as a multiple of inlay\'s ({results.device})</text>',
    ]
    for place, peer in enumerate(peers):
        mean = statistics.geometric_mean(speedups(cases, peer).values())
        parts.append(
            f'<text x="{10 + 240 * place}" y="44" font-size="12" fill="{COLOURS[peer]}">&#9679; '
            f"{NAMES.get(peer, peer)}, geometric mean {mean:.1f}x</text>"
        )
    for tick in (step * 10.0**power for power in range(-2, 5) for step in (1, 3)):
        if left <= (x := x_of(tick)) <= right:
            parts.append(
                f'<path d="M{x} {top - 10}V{bottom}" stroke="{"#333" if tick == 1 else "#ddd"}"/>'
                f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{tick:g}x</text>'
            )
    for place, name in enumerate(sorted(cases, key=lambda name: name.split("/")[0])):
        y, case = top + row * place, cases[name]
        parts.append(
            f'<text x="{left - 8}" y="{y + 4}" text-anchor="end">{escape(name)}</text>'
            f'<path d="M{left} {y}H{right}" stroke="#f1f1f1"/>'
        )
        parts += [
            f'<circle cx="{x_of(case[peer] / case["inlay"])}" cy="{y}" r="4" fill="{COLOURS[peer]}" opacity="0.85"/>'
            for peer in peers
            if peer in case
        ]
    return "\n".join([*parts, "</svg>\n"])
