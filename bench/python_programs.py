#!/usr/bin/env python3
"""The programs of whole_programs.cpp, line for line, in the Python package or in NumPy, which has no gradients.

usage: python_programs.py inlay|numpy [SUBSTRING]. Prints `name microseconds`, and each result to the standard error.
"""

import importlib
import math
import sys
from collections.abc import Callable
from typing import Any

from measure import median_us

Array = Any
xp = importlib.import_module(sys.argv[1])


def noise(shape: tuple[int, ...], salt: int) -> Array:
    i = xp.arange(math.prod(shape))
    return ((i * (i + salt) * 7919 + salt) % 1000003).astype(xp.float32).reshape(shape) / 1000003


def timed(name: str, program: Callable[[], Array]) -> None:
    if "".join(sys.argv[2:]) in name:
        print(name, "gives", f"{float(program()):.6g}", file=sys.stderr)
        print(name, f"{median_us(lambda: float(program()), lambda: None):.1f}", flush=True)


def waves(start: Array, speed: Array, wall: Array, steps: int) -> Array:
    before = now = start
    for _ in range(steps):
        after = xp.zeros_like(now)
        u = now[1:-1, 1:-1]
        after[1:-1, 1:-1] = (
            2 * u
            - before[1:-1, 1:-1]
            + speed * (now[:-2, 1:-1] + now[2:, 1:-1] + now[1:-1, :-2] + now[1:-1, 2:] - 4 * u)
        )
        after[wall] = 0
        before, now = now, after
    return (now * now).mean()


def wave() -> None:
    start, speed, wall = noise((512, 512), 1), 0.1 + 0.2 * noise((510, 510), 2), noise((512, 512), 3) < 0.05
    timed("wave", lambda: waves(start, speed, wall, 100))


def wave_gradient() -> None:
    start, wall = noise((256, 256), 1), noise((256, 256), 3) < 0.05
    speed = (0.1 + 0.2 * noise((254, 254), 2)).requires_grad_()
    timed("wave_gradient", lambda: abs(xp.grad(waves(start, speed, wall, 50), speed)).sum())


def barrier() -> None:
    shocks = 3.46 * (noise((50, 100000), 4) - 0.5)
    volatility = xp.asarray(0.2, dtype=xp.float32, requires_grad=True)

    def program() -> Array:
        price = xp.ones(100000, dtype=xp.float32)
        for shock in shocks:
            price = price * xp.exp(-0.01 * volatility * volatility + 0.14 * volatility * shock)
            price[price > 1.4] = 0
        return xp.grad(xp.relu(price - 1).mean(), volatility)

    timed("barrier", program)


def escape() -> None:
    re, im = 3 * noise((400, 400), 5) - 2, 2 * noise((400, 400), 6) - 1

    def program() -> Array:
        x, y, count = xp.zeros_like(re), xp.zeros_like(re), xp.zeros_like(re)
        for _ in range(50):
            active = x * x + y * y < 4
            after = x * x - y * y + re
            y[active] = 2 * x[active] * y[active] + im[active]
            x[active] = after[active]
            count[active] += 1
        return count.mean()

    timed("escape", program)


def particles() -> None:
    place, motion = noise((50000, 3), 7), noise((50000, 3), 8) - 0.5
    gravity = xp.asarray([0, 0, -9.8], dtype=xp.float32)

    def program() -> Array:
        x, v = place.copy(), motion.copy()
        for _ in range(100):
            speed = xp.sqrt((v * v).sum(1, keepdims=True))
            v += 0.01 * (gravity - 0.1 * speed * v)
            x += 0.01 * v
            v[(x < 0) | (x > 1)] *= -0.9
            x[...] = x.clip(0, 1)
        return x.mean()

    timed("particles", program)


def physics_network() -> None:
    points = noise((4096, 1), 9)
    w = [(noise(shape, salt) - 0.5).requires_grad_() for shape, salt in [((1, 32), 10), ((32, 32), 11), ((32, 1), 12)]]

    def program() -> Array:
        x = points.detach().requires_grad_()
        u = xp.tanh(xp.tanh(x @ w[0]) @ w[1]) @ w[2]
        slope = xp.grad(u.sum(), x, create_graph=True)
        bend = xp.grad(slope.sum(), x, create_graph=True)
        return sum(abs(g).sum() for g in xp.grad(((bend + u) ** 2).mean(), w))

    timed("physics_network", program)


def main() -> None:
    with_gradients = [wave_gradient, barrier, physics_network] if sys.argv[1] == "inlay" else []
    for program in [wave, escape, particles, *with_gradients]:
        program()


if __name__ == "__main__":
    main()
