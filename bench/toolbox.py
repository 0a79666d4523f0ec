#!/usr/bin/env python3
"""The cases of toolbox.cpp, in PyTorch and NumPy. Prints `name microseconds`."""

import argparse
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from measure import median_us

Array = Any
Cases = dict[str, Callable[[], Any]]


class Inputs:
    def __init__(self, scale: int, convert: Callable[[Array], Array]) -> None:
        rng = np.random.default_rng(0)
        self.count, side = 1_000_000 * scale, int(256 * math.sqrt(scale))

        def normal(*shape: int) -> Array:
            return rng.standard_normal(shape, dtype=np.float32)

        def integers(low: int, high: int, count: int = self.count) -> Array:
            return convert(rng.integers(low, high, count))

        self.x, self.y = convert(normal(self.count)), convert(normal(self.count))
        self.rows, self.messages = self.x.reshape(-1, 1000), self.x.reshape(-1, 50)
        self.labels, self.ids = integers(0, 1000), integers(0, self.count * 1000)
        self.integers, self.edges = integers(-self.count, self.count), convert(np.sort(normal(1000)))
        self.nodes = convert(np.zeros((self.count // 500, 50), np.float32))
        self.cells = convert(np.zeros(self.count // 10, np.float32))
        self.to, self.index = integers(0, len(self.nodes), len(self.messages)), integers(0, len(self.cells))
        a = normal(side, side)
        self.a, self.positive = convert(a), convert(a @ a.T + side * np.eye(side, dtype=np.float32))
        self.small = convert(normal(1000 * scale, 4, 4) + 8 * np.eye(4, dtype=np.float32))
        self.points = convert(normal(side * 4, 16))


def torch_cases(torch: Any, v: Inputs) -> Cases:
    expanded = v.to[:, None].expand(v.messages.shape)
    cases: Cases = {
        "sort/vector": lambda: v.x.sort(stable=True),
        "sort/int64": lambda: v.ids.sort(stable=True),
        "sort/rows": lambda: v.rows.sort(stable=True),
        "topk/vector": lambda: v.x.topk(100),
        "topk/rows": lambda: v.rows.topk(10),
        "unique/labels": lambda: v.labels.unique(return_inverse=True, return_counts=True),
        "unique/floats": lambda: v.x.unique(return_inverse=True, return_counts=True),
        "order/median": lambda: v.rows.median(1),
        "order/quantile": lambda: v.x.quantile(0.9),
        "order/searchsorted": lambda: torch.searchsorted(v.edges, v.x),
        "order/bincount": v.labels.bincount,
        "order/histogram": lambda: v.x.histc(100) if v.x.is_cuda else v.x.histogram(100),
        "order/randperm": lambda: torch.randperm(v.count, device=v.x.device),
        "write/scatter_add": lambda: v.nodes.scatter_add(0, expanded, v.messages),
        "write/scatter_mean": lambda: v.nodes.scatter_reduce(0, expanded, v.messages, "mean", include_self=False),
        "write/scatter_amax": lambda: v.nodes.scatter_reduce(0, expanded, v.messages, "amax", include_self=False),
        "write/index_add": lambda: v.nodes.index_add(0, v.to, v.messages),
        "write/index_amax": lambda: v.nodes.index_reduce(0, v.to, v.messages, "amax"),
        "write/elements_amax": lambda: v.cells.scatter_reduce(0, v.index, v.x, "amax"),
        "reduce/std": lambda: v.rows.std(1),
        "reduce/norm": lambda: v.rows.norm(2, 1),
        "reduce/nanmean": lambda: v.rows.nanmean(1),
        "reduce/cummax": lambda: v.rows.cummax(1),
        "reduce/logcumsumexp": lambda: v.rows.logcumsumexp(1),
        "each/lerp": lambda: v.x.lerp(v.y, 0.25),
        "shape/repeat_interleave": lambda: v.rows.repeat_interleave(2, 0),
        "shape/pad": lambda: torch.nn.functional.pad(v.rows, (3, 3), "reflect"),
        "linalg/einsum": lambda: torch.einsum("ij,jk,k->i", v.a, v.a, v.a[0]),
        "linalg/cdist": lambda: torch.cdist(v.points, v.points),
    }
    return cases | spelled_alike(torch, v)


def numpy_cases(v: Inputs) -> Cases:
    """NumPy is let off with less where that is how people write it: a sort gives the indices alone."""

    def at(combine: np.ufunc, target: Array, index: Array, source: Array) -> None:
        combine.at(target.copy(), index, source)

    cases: Cases = {
        "sort/vector": lambda: np.argsort(v.x),
        "sort/int64": lambda: np.argsort(v.ids),
        "sort/rows": lambda: np.argsort(v.rows),
        "topk/vector": lambda: np.argpartition(v.x, -100),
        "topk/rows": lambda: np.argpartition(v.rows, -10),
        "unique/labels": lambda: np.unique(v.labels, return_inverse=True, return_counts=True),
        "unique/floats": lambda: np.unique(v.x, return_inverse=True, return_counts=True),
        "order/median": lambda: np.median(v.rows, 1),
        "order/quantile": lambda: np.quantile(v.x, 0.9),
        "order/searchsorted": lambda: np.searchsorted(v.edges, v.x),
        "order/bincount": lambda: np.bincount(v.labels),
        "order/histogram": lambda: np.histogram(v.x, 100),
        "order/randperm": lambda: np.random.default_rng().permutation(v.count),
        "write/index_add": lambda: at(np.add, v.nodes, v.to, v.messages),
        "write/index_amax": lambda: at(np.maximum, v.nodes, v.to, v.messages),
        "write/elements_amax": lambda: at(np.maximum, v.cells, v.index, v.x),
        "reduce/std": lambda: v.rows.std(1, ddof=1),
        "reduce/norm": lambda: np.linalg.norm(v.rows, axis=1),
        "reduce/nanmean": lambda: np.nanmean(v.rows, 1),
        "reduce/cummax": lambda: np.maximum.accumulate(v.rows, 1),
        "reduce/logcumsumexp": lambda: np.logaddexp.accumulate(v.rows, 1),
        "each/lerp": lambda: v.x + 0.25 * (v.y - v.x),
        "shape/repeat_interleave": lambda: np.repeat(v.rows, 2, 0),
        "shape/pad": lambda: np.pad(v.rows, ((0, 0), (3, 3)), "reflect"),
        "linalg/einsum": lambda: np.einsum("ij,jk,k->i", v.a, v.a, v.a[0], optimize=True),
    }
    return cases | spelled_alike(np, v)


def spelled_alike(xp: Any, v: Inputs) -> Cases:
    return {
        "each/remainder": lambda: v.integers % 7,
        "each/atan2": lambda: xp.arctan2(v.x, v.y),
        "each/expm1": lambda: xp.expm1(v.x),
        "each/isclose": lambda: xp.isclose(v.x, v.y),
        "shape/roll": lambda: xp.roll(v.rows, 7, 1),
        "shape/tile": lambda: xp.tile(v.rows, (1, 2)),
        "linalg/solve": lambda: xp.linalg.solve(v.a, v.positive[:, :8]),
        "linalg/inv_batch": lambda: xp.linalg.inv(v.small),
        "linalg/cholesky": lambda: xp.linalg.cholesky(v.positive),
        "linalg/qr": lambda: xp.linalg.qr(v.a),
        "linalg/eigh": lambda: xp.linalg.eigh(v.positive),
        "linalg/svd": lambda: xp.linalg.svd(v.a),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["torch", "numpy"])
    parser.add_argument("device")
    parser.add_argument("only", nargs="?", default="", help="run only the cases whose name holds this")
    arguments = parser.parse_args()
    xp = importlib.import_module(arguments.peer)
    wait = (lambda: None) if arguments.device == "cpu" else xp.cuda.synchronize
    for scale in (1, 10):
        if arguments.peer == "numpy":
            cases = numpy_cases(Inputs(scale, np.asarray))
        else:
            cases = torch_cases(xp, Inputs(scale, lambda array: xp.tensor(array, device=arguments.device)))
        for name, run in cases.items():
            if arguments.only in (label := f"{name}/x{scale}"):
                print(label, f"{median_us(run, wait):.1f}", flush=True)


if __name__ == "__main__":
    main()
