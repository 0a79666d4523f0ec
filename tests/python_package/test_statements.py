"""A statement makes one pass, and takes nothing that the program still holds."""

import functools
import operator

import numpy as np
import pytest

import inlay as xp

from checks import assert_same

SIZE = 1 << 18
STATEMENTS = [
    "t[t > 0] = 0",
    "t[abs(t) < 0.5] *= 0.1",
    "t[(t > -0.5) & (t < 0.5)] += 1",
    "t[m] += 0.1 * xp.exp(a[m])",
    "t[m] = 2 * t[m] * a[m]",
    "t[t > a] -= a[t > a]",
    "t -= 0.01 * a",
    "t *= 1 - 0.01 * t",
    "t[1:] += a[:-1] * a[1:]",
    "t[:] = xp.where(t > 0, t, 0.01 * t)",
    "t[...] = 2 * t + 1",
    "t[0] = xp.sum((t - a) ** 2)",
    "t[0] = xp.mean(a[m] ** 2)",
    "t[0] = (a > 0).sum()",
]


def names_in(library):
    a = np.sin(np.arange(SIZE, dtype=np.float64))
    return {"xp": library, "a": library.array(a), "t": library.array(np.cos(3 * a)), "m": library.array(a > 0)}


@pytest.mark.parametrize("with_locals", [False, True])
@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_statement_makes_no_temporary(statement, with_locals):
    program = f"def f(t, a, m):\n {statement}\nf(t, a, m)" if with_locals else statement
    ours, theirs = names_in(xp), names_in(np)
    xp.synchronize()
    before = xp.memory_stats().current_bytes
    xp.reset_peak_memory()
    exec(program, ours)
    xp.synchronize()
    assert xp.memory_stats().peak_bytes - before < SIZE // 2
    exec(program, theirs)
    assert_same(ours["t"], theirs["t"])


def test_an_operand_with_one_reference_is_not_always_a_temporary():
    t = xp.ones(SIZE)
    pair = (t, t * 2)
    operator.isub(*pair)
    held = functools.partial(operator.setitem, t, t < 0, t[t < 0] * 5)
    held()
    named = t * 2
    t += named
    mask = t < 0
    t[mask] = 7
    assert [float(x[-1]) for x in (pair[1], held.args[1], held.args[2], named, mask, t)] == [2, 1, -5, -10, 1, 7]


def test_a_read_has_the_values_of_its_line():
    t = xp.arange(float(SIZE))
    last, doubled = t[t == SIZE - 1], t * 2
    t[...] = 0
    last += 1
    assert last.tolist() == [SIZE] and float(doubled[-1]) == 2 * SIZE - 2
