"""Subscripts and compound assignment, beside NumPy's."""

import operator
import random

import numpy as np
import pytest

import inlay as xp

from checks import assert_same


def random_key(rng, shape):
    """In Python's lists and NumPy's arrays."""

    def index_for(size):
        bound = [None, *range(-size - 1, size + 2)]
        return rng.choice(
            [
                rng.randrange(-size, size),
                np.int32(rng.randrange(size)),
                slice(rng.choice(bound), rng.choice(bound), rng.choice([None, 1, 2, -1, -(10**30)])),
                [rng.randrange(-size, size) for _ in range(2)],
                np.array([[rng.randrange(size)], [rng.randrange(size)]]),
                np.arange(size) == rng.randrange(size),
            ]
        )

    items = [index_for(size) for size in shape[: rng.randrange(len(shape) + 1)]]
    for extra in rng.sample([None, None, True], rng.randrange(2)):
        items.insert(rng.randrange(len(items) + 1), extra)
    return (*items, *[...] * rng.randrange(2))


@pytest.mark.parametrize("seed", range(4))
def test_random_keys(seed):
    rng = random.Random(seed)
    for _ in range(300):
        theirs = np.arange(60.0).reshape(3, 4, 5)
        ours = xp.array(theirs)
        key = random_key(rng, theirs.shape)
        own_key = tuple(xp.array(item) if isinstance(item, np.ndarray) and seed % 2 else item for item in key)
        assert_same(ours[own_key], theirs[key])
        value = rng.choice([0.5, np.arange(theirs[key].size).reshape(theirs[key].shape)])
        change = rng.choice([lambda _, new: new, operator.iadd, operator.imul, operator.isub])
        theirs[key] = change(theirs[key], value)
        ours[own_key] = change(ours[own_key], value)
        assert_same(ours, theirs)


@pytest.mark.parametrize("size", [8, 5000])
@pytest.mark.parametrize("key", ["t > 3", "m", "1::2", "[0, 2, 2]", "3", "..."])
@pytest.mark.parametrize("symbol", "+ - * // % ** & | ^ << >>".split())
def test_compound_assignment(symbol, key, size):
    results = []
    for library in (xp, np):
        t = library.arange(size) % 7
        exec(f"t[{key}] {symbol}= 2; t[{key}] {symbol}= t[{key}] % 3 + 1", {"t": t, "m": t % 2 == 0})
        results.append(t)
    assert_same(*results)


def test_one_element_is_a_copy_and_other_basic_keys_are_views():
    t = xp.asarray([1.0, 2.0, 3.0])
    t[0], t[1] = t[1], t[0]
    element, view = t[2], t[2, ...]
    element += 10
    view += 1
    assert t.tolist() == [2, 1, 4] and t[[]].shape == (0,)


def test_a_named_read_is_a_copy_under_compound_assignment():
    t = xp.arange(5000.0)
    picked = alias = t[t < 2]
    picked += 1
    part = picked[:1]
    picked *= 2
    assert alias is picked and picked.tolist() == [2, 4] and part.tolist() == [2] and t[:2].tolist() == [0, 1]


def test_compound_assignment_keeps_the_dtype_and_the_shape():
    t = xp.arange(5000)
    with pytest.raises(TypeError):
        t[t > 3] += 0.5
    with pytest.raises(ValueError):
        t[t == 3] += xp.arange(2)
    single = xp.ones(5000, dtype=xp.float32)
    single[t > 3] += xp.ones(5000)[t > 3]
    assert t.tolist() == list(range(5000)) and single.dtype is xp.float32 and float(single.sum()) == 9996


def test_a_write_that_would_be_lost_is_refused():
    t = xp.zeros(3)
    with pytest.raises(ValueError, match="lost"):
        t[t == 0][0] = 1
    t[1:][0] = 1
    assert t.tolist() == [0, 1, 0]
