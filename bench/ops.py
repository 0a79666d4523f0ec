#!/usr/bin/env python3
"""The cases of ops.cpp, read from that file, in PyTorch. usage: ops.py [SUBSTRING]. Prints `name microseconds`."""

import importlib
import re
import sys
from pathlib import Path
from typing import Any

from measure import median_us

SOURCE = (Path(__file__).resolve().parent / "ops.cpp").read_text()
SPELLINGS = {"::": ".", "{": "[", "}": "]", "true": "True", " / ": " // "}


def as_python(expression: str) -> str:
    for ours, theirs in SPELLINGS.items():
        expression = expression.replace(ours, theirs)
    return expression


def torch_names() -> dict[str, Any]:
    torch = importlib.import_module("torch")
    return vars(torch) | {
        "nn": torch.nn.functional,
        "gelu": torch.nn.functional.gelu,
        "cholesky": torch.linalg.cholesky,
        "solve_triangular": lambda a, b, upper: torch.linalg.solve_triangular(a, b, upper=upper),
        "unique": lambda x: torch.unique(x, return_inverse=True, return_counts=True),
        "unique_consecutive": lambda x: torch.unique_consecutive(x, return_inverse=True, return_counts=True),
    }


def main() -> None:
    only = "".join(sys.argv[1:])
    for sizes in re.findall(r"Cases\{(\d+), (\d+), (\d+), (\d+)\}", SOURCE):
        names = torch_names() | dict(zip(("rows", "columns", "edge", "side"), map(int, sizes), strict=True))
        names["n"] = names["rows"] * names["columns"]
        for name, expression in re.findall(r"^ +INPUT\((\w+), (.*)\);$", SOURCE, re.MULTILINE):
            names[name] = eval(as_python(expression), names)
        for expression in re.findall(r"^ +CASE\((.*)\);$", SOURCE, re.MULTILINE):
            name = f"{expression.replace(' ', '')}/{names['n']}"
            if only in name:
                run = eval("lambda: " + as_python(expression), names)
                print(name, f"{median_us(run, lambda: None):.3f}", flush=True)


if __name__ == "__main__":
    main()
