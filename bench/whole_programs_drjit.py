#!/usr/bin/env python3
"""The programs of whole_programs.cpp that work on each element alone, in Dr.Jit on LLVM, as one loop each.

usage: whole_programs_drjit.py drjit [SUBSTRING]. Prints `name microseconds`, and each result to the standard error.
"""

import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from measure import median_us

dr = importlib.import_module("drjit")
llvm = importlib.import_module("drjit.llvm.ad")


def noise(count: int, salt: int) -> Any:
    i = np.arange(count, dtype=np.int64)
    return ((i * (i + salt) * 7919 + salt) % 1000003).astype(np.float32) / np.float32(1000003)


def barrier(shocks: list[Any]) -> float:
    volatility = dr.opaque(llvm.Float, 0.2)
    dr.enable_grad(volatility)
    price = dr.ones(llvm.Float, len(shocks[0]))
    for shock in shocks:
        price = price * dr.exp(-0.01 * volatility * volatility + 0.14 * volatility * shock)
        price = dr.select(price > 1.4, 0, price)
    dr.backward(dr.mean(dr.select(price > 1, price - 1, 0)))
    return float(dr.grad(volatility)[0])


def escape(re: Any, im: Any) -> float:
    x = y = count = dr.zeros(llvm.Float, len(re))
    for _ in range(50):
        active = x * x + y * y < 4
        x, y = dr.select(active, x * x - y * y + re, x), dr.select(active, 2 * x * y + im, y)
        count = dr.select(active, count + 1, count)
    return float(dr.mean(count)[0])


def particles(x: Any, v: Any) -> float:
    gravity = llvm.Array3f(0, 0, -9.8)
    for _ in range(100):
        v = v + 0.01 * (gravity - 0.1 * dr.norm(v) * v)
        x = x + 0.01 * v
        x, v = dr.clip(x, 0, 1), dr.select((x < 0) | (x > 1), -0.9 * v, v)
    return float(dr.mean(x.x + x.y + x.z)[0]) / 3


def timed(name: str, run: Callable[[], float]) -> None:
    if "".join(sys.argv[2:]) in name:
        print(name, "gives", f"{run():.6g}", file=sys.stderr)
        print(name, f"{median_us(run, lambda: None):.1f}", flush=True)


def main() -> None:
    shocks = [llvm.Float(row) for row in 3.46 * (noise(5_000_000, 4).reshape(50, -1) - 0.5)]
    timed("barrier", lambda: barrier(shocks))
    re, im = llvm.Float(3 * noise(160_000, 5) - 2), llvm.Float(2 * noise(160_000, 6) - 1)
    timed("escape", lambda: escape(re, im))
    place, motion = (llvm.Array3f(a.reshape(-1, 3).T.copy()) for a in (noise(150_000, 7), noise(150_000, 8) - 0.5))
    timed("particles", lambda: particles(place, motion))


if __name__ == "__main__":
    main()
