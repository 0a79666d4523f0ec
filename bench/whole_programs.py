#!/usr/bin/env python3
"""The programs of whole_programs.cpp in a peer, with `where` for each masked write, which is each peer's fastest form.

usage: whole_programs.py torch|jax [SUBSTRING]. JAX compiles the whole program, and that time is not counted.
Prints `name microseconds`, and each result to the standard error.
"""

import importlib
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from measure import median_us

Array = Any
IS_JAX = sys.argv[1] == "jax"
peer = importlib.import_module("jax" if IS_JAX else "torch")
xp = peer.numpy if IS_JAX else peer
grad = peer.grad if IS_JAX else peer.func.grad


def noise(shape: tuple[int, ...], salt: int) -> Array:
    i = np.arange(math.prod(shape), dtype=np.int64)
    numbers = ((i * (i + salt) * 7919 + salt) % 1000003).astype(np.float32) / np.float32(1000003)
    return xp.asarray(numbers.reshape(shape))


def loop(step: Callable[[Any, Any], Any], state: Any, items: int | Array) -> Any:
    """Runs state = step(state, item) over an array, or so many times. JAX compiles the loop too."""
    if IS_JAX:
        given = {"length": items} if isinstance(items, int) else {"xs": items}
        return peer.lax.scan(lambda before, item: (step(before, item), None), state, **given)[0]
    for item in range(items) if isinstance(items, int) else items:
        state = step(state, item)
    return state


def framed(inner: Array) -> Array:
    return xp.pad(inner, 1) if IS_JAX else peer.nn.functional.pad(inner, (1, 1, 1, 1))


def waves(speed: Array, start: Array, wall: Array, steps: int) -> Array:
    def step(state: Any, _: Any) -> Any:
        before, now = state
        u = now[1:-1, 1:-1]
        around = now[:-2, 1:-1] + now[2:, 1:-1] + now[1:-1, :-2] + now[1:-1, 2:]
        return now, xp.where(wall, 0, framed(2 * u - before[1:-1, 1:-1] + speed * (around - 4 * u)))

    now = loop(step, (start, start), steps)[1]
    return (now * now).mean()


def wave_inputs(side: int) -> list[Array]:
    return [0.1 + 0.2 * noise((side - 2, side - 2), 2), noise((side, side), 1), noise((side, side), 3) < 0.05]


def option(volatility: Array, shocks: Array) -> Array:
    def step(price: Array, shock: Array) -> Array:
        price = price * xp.exp(-0.01 * volatility * volatility + 0.14 * volatility * shock)
        return xp.where(price > 1.4, 0, price)

    price = loop(step, xp.ones(shocks.shape[1]), shocks)
    return xp.where(price > 1, price - 1, 0).mean()


def escape(re: Array, im: Array) -> Array:
    def step(state: Any, _: Any) -> Any:
        x, y, count = state
        active = x * x + y * y < 4
        return xp.where(active, x * x - y * y + re, x), xp.where(active, 2 * x * y + im, y), count + active

    return loop(step, (xp.zeros_like(re),) * 3, 50)[2].mean()


def particles(place: Array, motion: Array, gravity: Array) -> Array:
    def step(state: Any, _: Any) -> Any:
        x, v = state
        v = v + 0.01 * (gravity - 0.1 * xp.sqrt((v * v).sum(1, keepdims=True)) * v)
        x = x + 0.01 * v
        return xp.clip(x, 0, 1), xp.where((x < 0) | (x > 1), -0.9 * v, v)

    return loop(step, (place, motion), 100)[0].mean()


def residual(w: list[Array], points: Array) -> Array:
    def network(x: Array) -> Array:
        return xp.tanh(xp.tanh(x @ w[0]) @ w[1]) @ w[2]

    bend = grad(lambda x: grad(lambda y: network(y).sum())(x).sum())(points)
    return ((bend + network(points)) ** 2).mean()


def timed(name: str, program: Callable[..., Array], *inputs: Any) -> None:
    if "".join(sys.argv[2:]) not in name:
        return
    run = peer.jit(program) if IS_JAX else program
    print(name, "gives", f"{float(run(*inputs)):.6g}", file=sys.stderr)
    print(name, f"{median_us(lambda: float(run(*inputs)), lambda: None):.1f}", flush=True)


def main() -> None:
    timed("wave", lambda *inputs: waves(inputs[0], inputs[1], inputs[2], 100), *wave_inputs(512))
    timed("wave_gradient", lambda *inputs: abs(grad(waves)(*inputs, 50)).sum(), *wave_inputs(256))
    timed("barrier", grad(option), xp.asarray(0.2), 3.46 * (noise((50, 100000), 4) - 0.5))
    timed("escape", escape, 3 * noise((400, 400), 5) - 2, 2 * noise((400, 400), 6) - 1)
    timed("particles", particles, noise((50000, 3), 7), noise((50000, 3), 8) - 0.5, xp.asarray([0, 0, -9.8]))
    weights = [noise((1, 32), 10) - 0.5, noise((32, 32), 11) - 0.5, noise((32, 1), 12) - 0.5]
    points = noise((4096, 1), 9)
    timed("physics_network", lambda *inputs: sum(abs(g).sum() for g in grad(residual)(*inputs)), weights, points)


if __name__ == "__main__":
    main()
