"""The wheel works alone: run in an environment that has nothing else, it loads only its own libraries and glibc's."""

import re
import sys
import tempfile
from pathlib import Path

import inlay as xp

a = xp.ones((300, 300)) + xp.eye(300)
assert round(float(xp.linalg.det(a @ a))) == 301**2
assert round(float(xp.linalg.svdvals(a)[0])) == round(float(xp.linalg.eigvalsh(a)[-1])) == 301
with tempfile.TemporaryDirectory() as folder:
    xp.save_npz(f"{folder}/a.npz", {"a": a}, compressed=True)
    assert xp.array_equal(xp.load_npz(f"{folder}/a.npz")["a"], a)

loaded = set(re.findall(r"/\S+\.so\S*", Path("/proc/self/maps").read_text()))
of_every_system = r"ld-linux|lib(c|m|mvec|dl|pthread|rt|util|gcc_s|stdc\+\+|z|expat|bz2|lzma|crypto)\."
others = [path for path in loaded if not path.startswith((sys.prefix, sys.base_prefix + "/lib/python"))]
assert [path for path in others if not re.match(of_every_system, Path(path).name)] == []
assert any("openblas" in path for path in loaded)
assert not list(Path(sys.prefix).rglob("*fftw*"))
