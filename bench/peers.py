#!/usr/bin/env python3
"""The cases of cases.cpp, as a user of each peer writes them. Prints `name microseconds`.

A peer leaves out the cases that it cannot express, and says on standard error which ones it fails.
"""

import argparse
import importlib
import sys
from typing import Any

import numpy as np
from measure import Work, median_us

Array = Any
PEERS = ["torch", "torch.compile", "numpy", "paddle"]
rng = np.random.default_rng(0)


class Peer:
    """What differs among the libraries."""

    def __init__(self, name: str, device: str, only: str) -> None:
        self.compiles = name == "torch.compile"
        self.name = name.removesuffix(".compile")
        self.lib: Any = importlib.import_module(self.name)
        self.device, self.only = device, only

    def array(self, values: Array, grad: bool = False) -> Array:
        if self.name == "torch":
            return self.lib.tensor(values, device=self.device, requires_grad=grad)
        return self.lib.to_tensor(values, stop_gradient=not grad) if self.name == "paddle" else np.array(values)

    def normal(self, *shape: int, grad: bool = False) -> Array:
        return self.array(rng.standard_normal(shape, dtype=np.float32), grad)

    def clear_grad(self, x: Array) -> None:
        if self.name == "paddle":
            x.clear_gradient(False)
        else:
            x.grad = None

    def masked_fill(self, t: Array, mask: Array) -> Array:
        return np.where(mask, np.float32(7), t) if self.name == "numpy" else t.masked_fill(mask, 7.0)

    def masked_fill_(self, t: Array, mask: Array) -> Array:
        return np.copyto(t, 7, where=mask) if self.name == "numpy" else t.masked_fill_(mask, 7.0)

    def masked_scatter_(self, t: Array, mask: Array, values: Array) -> Array:
        return np.place(t, mask, values) if self.name == "numpy" else t.masked_scatter_(mask, values)

    def accumulate(self, t: Array, ids: Array, updates: Array) -> Array:
        return np.add.at(t, ids, updates) if self.name == "numpy" else t.index_put_((ids,), updates, accumulate=True)

    def measure(self, name: str, run: Work, static: bool = False) -> None:
        """torch.compile gets only the cases whose shapes are `static`."""
        if self.only not in name or (self.compiles and not static):
            return
        if self.compiles:
            self.lib.compiler.reset()
            run = self.lib.compile(run, dynamic=False)
        wait: Work = self.lib.cuda.synchronize if self.device != "cpu" else lambda: None
        try:
            print(name, f"{median_us(run, wait):.3f}", flush=True)
        except (RuntimeError, ValueError, TypeError, IndexError) as error:
            print(f"{self.name} fails {name}: {str(error).strip().splitlines()[0]}", file=sys.stderr)


def assign(t: Array, key: Array, value: Array) -> None:
    t[key] = value


def add_one(t: Array, key: Array) -> None:
    t[key] += 1


def subscripts(p: Peer, at: str, t: Array, key: Array) -> None:
    values = t[key] * 1
    p.measure(f"set_scalar/{at}", lambda: assign(t, key, 7), static=True)
    p.measure(f"set_values/{at}", lambda: assign(t, key, values))
    p.measure(f"get/{at}", lambda: t[key])
    p.measure(f"add_assign/{at}", lambda: add_one(t, key))


def indices(p: Peer, at: str, t: Array, positions: Array) -> None:
    ids = p.array(positions)
    updates = p.normal(len(positions), *t.shape[1:])
    p.measure(f"index/{at}", lambda: t[ids], static=True)
    p.measure(f"index_put_/{at}", lambda: assign(t, ids, updates))
    p.measure(f"index_put_/{at}/accumulate", lambda: p.accumulate(t, ids, updates))


def by_density(p: Peer, t: Array, percent: int) -> None:
    n, at = t.shape[0], f"{percent}%"
    chosen = rng.random(n) < percent / 100
    mask, values = p.array(chosen), p.normal(int(chosen.sum()))
    subscripts(p, at, t, mask)
    p.measure(f"masked_fill/{at}", lambda: p.masked_fill(t, mask), static=True)
    p.measure(f"masked_scatter_/{at}", lambda: p.masked_scatter_(t, mask, values))
    if p.name == "numpy":
        return
    x, g = p.normal(n, grad=True), p.normal(n)
    v, trained = p.normal(grad=True), p.normal(values.shape[0], grad=True)

    def assign_step(value: Array) -> None:
        p.clear_grad(x)
        p.clear_grad(value)
        y = x.clone()
        y[mask] = value
        y.backward(g)

    def select_step() -> None:
        p.clear_grad(x)
        x[mask].backward(values)

    p.measure(f"set_scalar+bwd/{at}", lambda: assign_step(v))
    p.measure(f"set_values+bwd/{at}", lambda: assign_step(trained))
    p.measure(f"get+bwd/{at}", select_step)


def row_loop(p: Peer, steps: int) -> None:
    table = p.normal(steps, 1024, grad=True)

    def step() -> None:
        p.clear_grad(table)
        out = p.lib.zeros_like(table)
        for i in range(steps):
            out[i] = table[i] * 2
        out.sum().backward()

    p.measure(f"row_loop+bwd/{steps}", step)


def main_cases(p: Peer, n: int) -> None:
    t = p.normal(n)
    for percent in (1, 50, 99):
        by_density(p, t, percent)
    matrix, rows, row = t.reshape([-1, 1024]), p.array(rng.random(n // 1024) < 0.1), p.normal(1024)
    p.measure("set_scalar/rows10%", lambda: assign(matrix, rows, 7.0), static=True)
    p.measure("set_row/rows10%", lambda: assign(matrix, rows, row))
    scores, causal = t.reshape([-1, 1024, 1024]), p.array(np.triu(np.ones((1024, 1024), bool), 1))
    p.measure("masked_fill_/causal", lambda: p.masked_fill_(scores, causal), static=True)
    p.measure("masked_fill/causal", lambda: p.masked_fill(scores, causal), static=True)
    indices(p, "rows", matrix, rng.integers(0, n // 1024, n // 2048))
    if p.name != "numpy":
        half = scores.to(p.lib.bfloat16)
        p.measure("masked_fill_/causal/bf16", lambda: p.masked_fill_(half, causal), static=True)
        row_loop(p, 200)
        row_loop(p, 2000)


def sweep(p: Peer, n: int) -> None:
    def data(*shape: int, dtype: str = "float32") -> Array:
        return p.array(rng.integers(0, 50, shape, dtype=np.int8).astype(dtype))

    def half_set(*shape: int) -> Array:
        return p.array(rng.integers(0, 2, shape, dtype=bool))

    def few_set(*shape: int) -> Array:
        return p.array(rng.random(shape) < 0.02)

    def every_tenth(size: int) -> Array:
        return p.array(np.arange(size) % 10 == 0)

    for dtype in ("int8", "float16", "float64"):
        subscripts(p, dtype, data(n, dtype=dtype), half_set(n))
    subscripts(p, "odd_unaligned", data(n + 4)[1:], half_set(n + 6)[3:])
    if p.name != "paddle":  # 3.3.1 crashes on these
        subscripts(p, "stepped", data(2 * n)[::2], half_set(n))
    subscripts(p, "transposed", data(n // 2048, 2048).T, half_set(2048, n // 2048))
    subscripts(p, "short_rows", data(n // 3, 3), half_set(n // 3))
    subscripts(p, "last_axis", data(n // 1024, 1024), (..., half_set(1024)))
    subscripts(p, "last_axis_of_3", data(n // 3, 3), (..., p.array([True, False, True])))
    subscripts(p, "clustered", data(n // 500 * 500), p.array(np.repeat(rng.random(n // 500) < 0.5, 500)))
    subscripts(p, "sparse_1e3", data(1000), few_set(1000))
    subscripts(p, "sparse_1e5", data(100_000), few_set(100_000))
    subscripts(p, "sparse_rows", data(n // 40, 40), few_set(n // 40))
    subscripts(p, "sparse_transposed", data(n // 2048, 2048).T, few_set(2048, n // 2048))
    subscripts(p, "sparse_last_axis", data(n // 100, 100), (..., every_tenth(100)))
    if p.name != "paddle":  # 3.3.1 raises an IndexError
        subscripts(p, "columns_of_transposed", data(n // 2000, 2000).T, (..., every_tenth(n // 2000)))
    for digits in range(3, 9):
        subscripts(p, f"1e{digits}", data(10**digits), half_set(10**digits))
    indices(p, "cells", data(n), rng.integers(0, n, n // 4))
    indices(p, "int32", data(n), rng.integers(0, n, n // 4, dtype=np.int32))
    indices(p, "short_rows", data(n // 3, 3), rng.integers(0, n // 3, n // 12))
    indices(p, "100k_distinct", data(100_000), np.arange(100_000))
    indices(p, "100k_same", data(100_000), np.zeros(100_000, np.int64))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("device")
    parser.add_argument("suite", choices=["main", "sweep"])
    parser.add_argument("only", nargs="?", default="", help="run only the cases whose name holds this")
    parser.add_argument("elements", nargs="?", type=int)
    arguments = parser.parse_args()
    peer = Peer(arguments.peer, arguments.device, arguments.only)
    n = arguments.elements or (2**24 if arguments.device == "cpu" else 2**27)
    if arguments.suite == "main":
        main_cases(peer, n)
    else:
        sweep(peer, n // 2)


if __name__ == "__main__":
    main()
