"""What the tests share."""

import subprocess
import sys

import numpy as np

import inlay as xp


def assert_same(ours, theirs, rtol=1e-12):
    """A result of inlay's has the dtype, the shape and the values of NumPy's."""
    if isinstance(theirs, tuple | list):
        assert len(ours) == len(theirs)
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other, rtol)
        return
    assert isinstance(ours, xp.Tensor)
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), rtol=rtol, atol=1e-14, strict=True)


def output_of(program):
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout
