"""The OpenMP and BLAS libraries of inlay, NumPy and PyTorch in one process."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import extension
import numpy as np
import pytest
import torch

# It runs in a process of its own, since what inlay does as it loads OpenBLAS depends on who was first.
PROGRAM = """
import {imports}, threadpoolctl

def thread_counts():
    counts = {{pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}}
    return {{**counts, "torch": torch.get_num_threads()}}

torch.set_num_threads(3)
threadpoolctl.threadpool_limits(3)
extension.set_num_threads(2)
a = numpy.random.default_rng(0).integers(-9, 9, (600, 600)).astype(numpy.float32)
t = torch.from_numpy(a)
before = thread_counts()
assert len(before) >= 3 and before["torch"] == 3, before

for _ in range(2):
    product = numpy.from_dlpack(extension.matmul(a, t))
    doubled = torch.from_dlpack(extension.doubled(t))
    assert (product == a @ a).all() and (product == (t @ t).numpy()).all() and torch.equal(doubled, t * 2)
    after = thread_counts()
    assert {{name: after[name] for name in before}} == before, (before, after)
assert extension.num_threads() == 2
"""


@pytest.mark.parametrize("imports", ["numpy, torch, extension", "extension, torch, numpy"])
def test_the_hosts_thread_counts_stay(imports):
    command = [sys.executable, "-c", PROGRAM.format(imports=imports)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_all_three_multiply_at_once():
    # Sums of small integers are exact in any order.
    integers = np.random.default_rng(0).integers(-9, 9, (300, 300))
    expected = integers @ integers
    a = integers.astype(np.float32)
    t = torch.from_numpy(a)
    ways = [lambda: a @ a, lambda: t @ t, lambda: extension.matmul(a, t), lambda: extension.matmul(t, a)]
    with ThreadPoolExecutor(4) as pool:
        products = [pool.submit(way) for way in ways * 5]
    for product in products:
        np.testing.assert_array_equal(np.from_dlpack(product.result()), expected)
