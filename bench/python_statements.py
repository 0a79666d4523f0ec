#!/usr/bin/env python3
"""The statements of loops.cpp, or ops on 8 elements, in the Python package or in NumPy.

usage: python_statements.py inlay|numpy grids|small [SUBSTRING]. Prints `name microseconds`.
"""

import importlib
import sys
import timeit
from typing import Any

import numpy as np
from measure import median_us

xp = importlib.import_module(sys.argv[1])

ON_GRIDS = {
    "clip": "t[t > 0] = 0",
    "band": "t[(t > -0.5) & (t < 0.5)] = 2",
    "flip": "t[abs(t) < 0.5] *= -1",
    "axpy": "t[m] += 0.1 * a[m]",
    "leaky": "t[...] = xp.where(a > 0, a, 0.01 * a)",
    "polynomial": "t[...] = 2 * a * a + 3 * a + 1",
    "three_inputs": "t[...] = a * b + c",
    "update": "t -= 0.01 * b",
    "distances": "t[:, 0] = ((a - b) ** 2).sum(1)",
    "counts": "t[:, 0] = (a > 0).sum(1)",
    "two_lines": "speed = a * a + b * b; t[...] = xp.where(speed > 1, c * speed, c); del speed",
    "wave": "u = a[1:-1, 1:-1]; t[1:-1, 1:-1] = 2 * u - b[1:-1, 1:-1] + c[1:-1, 1:-1] * "
    "(a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] - 4 * u)",
}
# A read under a mask is lazy, so its shape is asked for.
SMALL = """
a+b a*2 a>0 -a t+=a a@b xp.exp(a) xp.maximum(a,b) xp.where(m,a,b) xp.sum(a) a.sum() a.mean() a.max() xp.sort(a)
t[m]=1 t[m]=v t[m]+=1 a[m].shape a[i].shape a[3] t[3]=1 a[1:5] a.reshape(2,4) a.astype(xp.float64) a.copy()
xp.zeros(8) xp.concat((a,b)) a.tolist()
""".split()


def names_for(shape: tuple[int, ...]) -> dict[str, Any]:
    generator = np.random.default_rng(0)
    t, a, b, c, d = (xp.array(generator.normal(size=shape), dtype=xp.float32) for _ in range(5))
    return {"t": t, "a": a, "b": b, "c": c, "m": (d > 0).copy(), "v": a[d > 0].copy(), "i": xp.arange(3)}


def timed(name: str, statement: str, names: dict[str, Any], calls: int) -> None:
    if "".join(sys.argv[3:]) not in name:
        return
    as_locals = "; ".join(f"{one} = names['{one}']" for one in names)
    timer = timeit.Timer(statement, as_locals, globals={"xp": xp, "names": names})
    print(name, f"{median_us(lambda: timer.timeit(calls), lambda: None) / calls:.4f}", flush=True)


def main() -> None:
    if sys.argv[2] == "small":
        for statement in SMALL:
            timed(statement, statement, names_for((8,)), 1000)
        return
    for side in (64, 256, 512, 1024, 4096):
        names = names_for((side, side))
        for name, statement in ON_GRIDS.items():
            names["t"] = names["c"].copy()
            timed(f"{name}/{side}", statement, names, max(1, 2048 // side))


if __name__ == "__main__":
    main()
