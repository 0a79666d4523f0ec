#!/usr/bin/env python3
"""The cases of statements.cpp, as a user of each peer writes them. Prints `name microseconds`.

Eager PyTorch has the statements of the C++. torch.compile and jax.jit need static shapes, so they get the `where` form,
skip a case that has none, and leave the single ops to eager PyTorch. Compiling is not timed.
"""

import argparse
import importlib
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any
Function = Callable[..., Any]
PEERS = ["torch", "torch.compile", "jax"]
rng = np.random.default_rng(0)


class Peer:
    """What differs among the libraries."""

    def __init__(self, name: str, device: str, only: str, side: int) -> None:
        self.name, self.device, self.only, self.side = name, device, only, side
        self.lib: Any = importlib.import_module(name.removesuffix(".compile"))
        self.xp: Any = self.lib.numpy if name == "jax" else self.lib

    def normal(self, *shape: int) -> Array:
        values = rng.standard_normal(shape, dtype=np.float32)
        return self.xp.asarray(values) if self.name == "jax" else self.lib.tensor(values, device=self.device)

    def wait(self, arrays: object) -> None:
        if self.name == "jax":
            self.lib.block_until_ready(arrays)
        elif self.device != "cpu":
            self.lib.cuda.synchronize()

    def measure(self, name: str, run: Function, fresh: Callable[[], list[Array]] = list) -> None:
        """Times by the rule in statements.cpp. `fresh` gives the arguments, outside the clock."""
        if self.only not in name:
            return
        warm_up, samples = 2, 99 if self.side**2 < 2**22 else 9
        times = []
        for _ in range(warm_up + samples):
            arguments = fresh()
            self.wait(arguments)
            start = time.perf_counter()
            self.wait(run(*arguments))
            times.append((time.perf_counter() - start) * 1e6)
        print(name, f"{statistics.median(times[warm_up:]):.1f}", flush=True)

    def form_of(self, pure: Function, eager: Function | None) -> Function:
        if self.name == "torch":
            return eager or pure
        if self.name == "jax":
            jitted: Function = self.lib.jit(pure)
            return jitted
        self.lib.compiler.reset()
        compiled: Function = self.lib.compile(pure, dynamic=False)
        return compiled

    def read(self, name: str, inputs: list[Array], pure: Function, eager: Function | None = None) -> None:
        self.measure(name, self.form_of(pure, eager), lambda: inputs)

    def write(self, name: str, inputs: list[Array], pure: Function, eager: Function) -> None:
        """The result of `pure` replaces the first input."""
        first, *rest = inputs
        if self.name == "jax":
            self.measure(name, self.lib.jit(pure, donate_argnums=0), lambda: [first + 0, *rest])
            return
        target = first.clone()
        run = self.form_of(lambda t, *more: t.copy_(pure(t, *more)), eager)
        self.measure(name, run, lambda: [target.copy_(first), *rest])

    def gradient(self, name: str, inputs: list[Array], pure: Function, eager: Function | None = None) -> None:
        """With respect to the first input."""
        if self.name == "jax":
            self.read(name, inputs, self.lib.grad(pure))
            return
        leaf, loss = inputs[0].clone().requires_grad_(), self.form_of(pure, eager)
        self.measure(name, lambda: self.lib.autograd.grad(loss(leaf, *inputs[1:]), leaf))


def assign(t: Array, key: Array, value: Array) -> None:
    t[key] = value


def shrink(t: Array) -> None:
    t[abs(t) < 0.5] *= 0.1


def add_some(t: Array, c: Array, m: Array) -> None:
    t[m] += 0.1 * c[m]


def clipped_loss(x: Array, b: Array) -> Array:
    y = x * 2
    y[y > 1] = 1
    return (y * b).sum()


def masked(p: Peer, a: Array, b: Array, c: Array) -> None:
    where, isnan, exp = p.xp.where, p.xp.isnan, p.xp.exp
    m, holes = b > 0, where(b > 1.3, math.nan, a)

    def zero(name: str, start: Array, mask_of: Function) -> None:
        p.write(name, [start], lambda t: where(mask_of(t), 0, t), lambda t: assign(t, mask_of(t), 0))

    zero("masked/clip", a, lambda t: t > 0)
    zero("masked/nan_to_zero", holes, isnan)
    zero("masked/band", a, lambda t: (t > -0.5) & (t < 0.5))
    p.write("masked/shrink", [a], lambda t: where(abs(t) < 0.5, t * 0.1, t), shrink)
    if p.name == "torch":
        p.read("masked/filter", [a], lambda a: a[a > 0])
    p.read("masked/count", [a], lambda a: (a > 0).sum())
    p.read(
        "masked/mean", [holes], lambda h: where(isnan(h), 0, h).sum() / (~isnan(h)).sum(), lambda h: h[~isnan(h)].mean()
    )
    p.read(
        "masked/loss",
        [a, c, m],
        lambda a, c, m: where(m, (a - c) ** 2, 0).sum() / m.sum(),
        lambda a, c, m: ((a[m] - c[m]) ** 2).mean(),
    )
    p.write("masked/copy", [a, c, m], lambda t, c, m: where(m, c, t), lambda t, c, m: assign(t, m, c[m]))
    p.write("masked/axpy", [a, c, m], lambda t, c, m: where(m, t + 0.1 * c, t), add_some)
    p.write("masked/function", [a, c, m], lambda t, c, m: where(m, exp(c), t), lambda t, c, m: assign(t, m, exp(c[m])))
    p.read("masked/leaky", [a], lambda a: where(a > 0, a, 0.01 * a))
    p.gradient("masked/clip+bwd", [a, b], lambda x, b: (where(x * 2 > 1, 1, x * 2) * b).sum(), clipped_loss)


def neighbours(g: Array) -> Array:
    return 0.25 * (g[:-2, 1:-1] + g[2:, 1:-1] + g[1:-1, :-2] + g[1:-1, 2:])


def stencil(t: Array, g: Array) -> None:
    t[1:-1, 1:-1] = neighbours(g)


def chains(p: Peer, a: Array, b: Array, c: Array) -> None:
    xp, grid = p.xp, a.reshape(p.side, p.side)
    p.read("chain/polynomial", [a], lambda a: 2 * a * a + 3 * a + 1)
    p.read("chain/three_inputs", [a, b, c], lambda a, b, c: a * b + c)
    p.read("chain/gaussian", [a], lambda a: xp.exp(-0.5 * a * a) * 0.3989)
    p.read("chain/distance", [a, b], lambda a, b: xp.sqrt(((a - b) ** 2).sum()))
    p.write("chain/update", [a, b], lambda t, b: t - 0.01 * b, lambda t, b: t.sub_(0.01 * b))
    p.read("chain/standardise", [grid], lambda g: (g - g.mean(0)) / xp.sqrt(g.var(0, correction=1)))
    if p.name == "jax":
        p.write("chain/stencil", [grid, grid], lambda t, g: t.at[1:-1, 1:-1].set(neighbours(g)), stencil)
    else:
        p.read("chain/stencil", [grid + 0, grid], stencil)
    p.gradient("chain/loss+bwd", [a, b, c, a + 0], lambda x, b, c, a: ((xp.tanh(x * b + c) - a) ** 2).mean())


def single_ops(p: Peer, a: Array, b: Array) -> None:
    torch, layers = p.lib, p.lib.nn.functional
    grid, short_rows = a.reshape(p.side, p.side), a.reshape(-1, 4)
    positive, half, wide, gain = a.abs() + 0.1, a.bfloat16(), a.double(), a.new_ones(p.side)
    ops: dict[str, Function] = {
        "add": lambda: a + b,
        "add_bf16": lambda: half + half,
        "add_transposed": lambda: grid + grid.T,
        "add_short_rows": lambda: short_rows + gain[:4],
        "exp": a.exp,
        "exp_f64": wide.exp,
        "log": positive.log,
        "sin": a.sin,
        "sin_f64": wide.sin,
        "tanh": a.tanh,
        "pow": lambda: positive**b,
        "gelu": lambda: layers.gelu(a),
        "to_bf16": a.bfloat16,
        "transpose": grid.T.contiguous,
        "cat": lambda: torch.cat([grid, grid], 1),
        "sum": a.sum,
        "sum_columns": lambda: grid.sum(0),
        "sum_short_rows": lambda: short_rows.sum(1),
        "amax": lambda: grid.amax(1),
        "argmax": lambda: grid.argmax(1),
        "var": lambda: grid.var(1),
        "logsumexp": lambda: grid.logsumexp(1),
        "cumsum": lambda: grid.cumsum(1),
        "softmax": lambda: grid.softmax(-1),
        "softmax_columns": lambda: grid.softmax(0),
        "layer_norm": lambda: layers.layer_norm(grid, (p.side,), gain, gain),
        "randn": lambda: torch.randn_like(a),
    }
    for name, run in ops.items():
        p.measure(f"op/{name}", run)


def products(p: Peer) -> None:
    def product(name: str, left: tuple[int, ...], right: tuple[int, ...], dtype: str = "float32") -> None:
        operands = [p.normal(*shape).to(getattr(p.lib, dtype)) for shape in (left, right)]
        p.read(f"matmul/{name}", operands, p.lib.matmul)

    product("1024", (1024, 1024), (1024, 1024))
    product("1024_f64", (1024, 1024), (1024, 1024), "float64")
    product("1024_bf16", (1024, 1024), (1024, 1024), "bfloat16")
    product("one_row", (1, 4096), (4096, 4096))
    product("one_row_bf16", (1, 4096), (4096, 4096), "bfloat16")
    product("8_rows", (8, 4096), (4096, 4096))
    product("heads", (48, 256, 64), (48, 64, 256))
    product("3x3_batch", (100000, 3, 3), (100000, 3, 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("device")
    parser.add_argument("only", nargs="?", default="", help="run only the cases whose name holds this")
    parser.add_argument("elements", nargs="?", type=int)
    arguments = parser.parse_args()
    side = math.isqrt(arguments.elements or (2**24 if arguments.device == "cpu" else 2**26)) // 2 * 2
    peer = Peer(arguments.peer, arguments.device, arguments.only, side)
    a, b, c = (peer.normal(side * side) for _ in range(3))
    masked(peer, a, b, c)
    chains(peer, a, b, c)
    if peer.name == "torch":
        single_ops(peer, a, b)
        products(peer)


if __name__ == "__main__":
    main()
