"""Memory, pickles and files, to and from other libraries."""

import array
import copy
import pickle

import numpy as np
import pytest
import torch

import inlay as xp

from checks import assert_same


def test_memory_is_shared_both_ways():
    a = np.arange(4.0)
    for t in (xp.from_dlpack(a), xp.asarray(a), xp.asarray(torch.from_numpy(a)), xp.asarray(memoryview(a))):
        t += 1
        assert np.shares_memory(np.from_dlpack(t), a) and np.shares_memory(np.asarray(t[::-1]), a)
    own = xp.array(a)
    torch.from_dlpack(own)[0] = 0
    assert a.tolist() == [4, 5, 6, 7] and own.tolist() == [0, 5, 6, 7]


def test_copy_is_obeyed():
    a = np.arange(3)
    assert not np.shares_memory(np.asarray(xp.from_dlpack(a, copy=True)), a)
    assert not np.shares_memory(np.array(xp.asarray(a)), a)
    for needs_a_copy in ([1, 2], a.astype(">i4")):
        with pytest.raises(ValueError, match="copy"):
            xp.asarray(needs_a_copy, copy=False)
    with pytest.raises(ValueError, match="read-only"):
        xp.asarray(np.broadcast_to(a, (3,)))[0] = 1


def test_arrays_that_dlpack_cannot_describe():
    records = np.array([(1, 2.5), (3, 4.5)], dtype=[("count", "i1"), ("mass", ">f8")])
    assert xp.asarray(records["mass"]).tolist() == [2.5, 4.5]
    assert xp.asarray(array.array("H", [1, 65535])).tolist() == [1, 65535] and xp.asarray(b"a").tolist() == [97]
    assert_same(xp.asarray([np.float32(1), np.float32(2)]), np.array([1, 2], dtype=np.float32))
    with pytest.raises(TypeError, match="str"):
        xp.asarray(np.array(["a"]))


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, torch.from_dlpack, np.exp, lambda x: np.array([x])[0]])
def test_a_gradient_is_not_dropped_in_silence(export):
    y = 2 * xp.ones(1, requires_grad=True)
    with pytest.raises(BufferError, match="detach"):
        export(y)
    with xp.no_grad(), pytest.raises(BufferError, match="detach"):
        export(y)
    with pytest.raises(BufferError, match="detach"):
        xp.jvp(export, xp.ones(1), xp.ones(1))
    assert float(export(y.detach())[0]) in (2, np.exp(2))


def test_numpys_operators_keep_the_gradient():
    x = xp.ones(2, requires_grad=True)
    assert xp.grad((np.float64(2) * (np.eye(2) @ x) - np.ones(2) * x).sum(), x).tolist() == [1, 1]
    a = alias = np.ones(2)
    a += xp.ones(2)
    assert alias is a and a.tolist() == [2, 2]


def test_pytorch_learns_of_a_write():
    x = torch.ones(3, requires_grad=True)
    y = torch.exp(x)
    xp.asarray(y.detach())[0] = 5
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()
    with pytest.raises(BufferError, match="detach"):
        xp.asarray(x)


@pytest.mark.parametrize("dtype", [xp.bool, xp.uint16, xp.bfloat16, xp.complex64, xp.float8_e5m2])
@pytest.mark.parametrize("key", [slice(None, None, -2), 1, slice(0)])
def test_a_pickle_keeps_the_tensor(dtype, key):
    t = xp.arange(6).astype(dtype)[key]
    back, same_dtype, device = pickle.loads(pickle.dumps((t, t.dtype, t.device)))
    assert (back.tolist(), back.shape, device) == (t.tolist(), t.shape, t.device) and back.dtype is same_dtype is dtype


def test_a_stored_pickle_opens():
    stored = b"cinlay._protocols\nunpickle\n(C\x08\x00\x00\x80?\x00\x00\x00@(I2\ntVfloat32\nVcpu\nI01\ntR."
    t = pickle.loads(stored)
    assert t.tolist() == [1, 2] and t.dtype is xp.float32 and t.requires_grad
    with pytest.raises(ValueError, match="12 bytes"):
        pickle.loads(stored.replace(b"I2", b"I3"))


def test_copies_of_leaves():
    x = xp.ones(2, requires_grad=True)
    for twin in (copy.deepcopy(x), copy.copy(x), pickle.loads(pickle.dumps(x))):
        twin.sum().backward()
        assert twin.grad.tolist() == [1, 1] and x.grad is None
    with pytest.raises(TypeError, match="detach"):
        pickle.dumps(x * 2)


def test_files(tmp_path):
    a = np.arange(6, dtype=np.float32).reshape(2, 3)
    xp.save_npy(tmp_path / "ours.npy", xp.asarray(a).T)
    np.savez_compressed(tmp_path / "theirs.npz", größe=a)
    xp.save_npz(tmp_path / "ours.npz", xp.load_npz(tmp_path / "theirs.npz"))
    xp.save_safetensors(str(tmp_path / "w.safetensors"), {"w": a}, metadata={"step": "3"})
    assert_same(xp.load_npy(tmp_path / "ours.npy"), a.T)
    assert_same(xp.load_safetensors(tmp_path / "w.safetensors")["w"], np.load(tmp_path / "ours.npz")["größe"])
    assert xp.load_safetensors_metadata(tmp_path / "w.safetensors") == {"step": "3"}
    with pytest.raises(FileNotFoundError):
        xp.load_npy(tmp_path / "missing.npy")
    with pytest.raises(OSError, match="ours.npz"):
        xp.load_npy(tmp_path / "ours.npz")
