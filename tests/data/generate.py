"""Writes the files in this folder with NumPy, PyTorch and the safetensors package. The tests need none of them."""

import zipfile
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

HERE = Path(__file__).parent
DTYPES = "bool int8 uint8 int16 int32 int64 float16 float32 float64 complex64 complex128".split()
GRID = np.arange(6).reshape(2, 3)


def save(name: str, array: np.ndarray, version: tuple[int, int] = (1, 0)) -> None:
    with (HERE / f"{name}.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)


for dtype in DTYPES:
    save(dtype, GRID.astype(dtype))
save("version2", GRID.astype("float32"), (2, 0))
save("version3", GRID.astype("float32"), (3, 0))
save("fortran_big_endian", np.asfortranarray(np.arange(24).reshape(2, 3, 4).astype(">i4")))
save("complex_big_endian", np.array([1 + 2j, -3.5j], ">c16"))
save("scalar", np.array(2.5))
save("empty", np.zeros((0, 3), "int16"))
for dtype in ["uint16", "uint32", "uint64"]:
    save(dtype, GRID.astype(dtype))
save("objects", np.array([{}, None]))
save("structured", np.zeros(2, [("x", "f4"), ("y", "i8")]))
np.savez(HERE / "archive.npz", grid=GRID)
members = {"arr_0": np.zeros((300, 300), "float32"), "naïve/columns": GRID.astype("int16").T, "empty": np.zeros((0, 3))}
np.savez_compressed(HERE / "compressed.npz", **members)
# Strings and the like beside the numbers, and what macOS adds to a folder that it zips.
mixed = {"format": b"csr", "note": "naïve", "options": {}, "day": np.datetime64("2001-01-01"), "data": GRID}
np.savez_compressed(HERE / "mixed.npz", **mixed, table=np.zeros(1, "f4,i8"), indices=np.arange(2))
with zipfile.ZipFile(HERE / "mixed.npz", "a") as archive:
    for stray in ["__MACOSX/", "__MACOSX/._data.npy", "._indices.npy", ".DS_Store", "labels.pkl"]:
        archive.writestr(zipfile.ZipInfo(stray), b"\0\5\26\7")
zipfile.ZIP64_LIMIT = 0  # gives a small archive the records of one over 4 GiB
np.savez_compressed(HERE / "zip64.npz", **members)

grids = {name: torch.tensor(GRID).to(getattr(torch, name)) for name in [*DTYPES[:-1], "bfloat16"]}
others = {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3)}
save_file(grids | others, HERE / "all.safetensors", {"format": "pt", "note": "naïve"})
narrow = {name: torch.tensor(GRID).to(getattr(torch, name)) for name in ["float8_e4m3fn", "float8_e5m2", "uint32"]}
save_file(narrow, HERE / "float8.safetensors")
