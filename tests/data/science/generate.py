#!/usr/bin/env python3
"""Writes this folder's files: what NumPy, SciPy, PyTorch and Pillow give, for the tests to compare with."""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import torch
from PIL import Image

FOLDER = Path(__file__).parent
rng = np.random.default_rng(0)
torch.manual_seed(0)
torch.set_default_dtype(torch.float64)
Arrays = dict[str, Any]


def normal(*shape: int, is_complex: bool = False) -> Any:
    return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if is_complex else 0)


def fourier() -> Arrays:
    x, z = normal(2, 3, 5), normal(2, 3, 5, is_complex=True)
    found = {"x": x, "z": z}
    for name, given in {"fft": z, "ifft": z, "rfft": x, "irfft": z, "hfft": z, "ihfft": x}.items():
        found[name] = getattr(np.fft, name)(given)
        found[f"{name} n"] = getattr(np.fft, name)(given, 7, 1, "ortho")
        found[f"{name}2"] = getattr(scipy.fft, f"{name}2")(given, norm="forward")
        found[f"{name}n"] = getattr(scipy.fft, f"{name}n")(given, (4, 3), (2, 0))
    signal, window = torch.tensor(normal(2, 21)), torch.hann_window(6)
    spectra = torch.tensor(normal(2, 5, 6, is_complex=True))
    return found | {
        "signal": signal,
        "spectra": spectra,
        "stft": torch.stft(signal, 8, 3, 6, window, return_complex=True),
        "stft plain": torch.stft(signal, 7, 5, None, torch.ones(7), False, "reflect", True, False, True),
        "istft": torch.istft(spectra, 8, 3, 6, window),
        "istft long": torch.istft(spectra, 9, 3, 6, window, normalized=True, length=17),
        "istft complex": torch.istft(spectra, 5, 2, window=torch.ones(5), center=False, return_complex=True),
    }


def matrices() -> Arrays:
    found = {}
    for kind, is_complex in (("real", False), ("complex", True)):
        a = normal(2, 9, 9, is_complex=is_complex)
        found[kind] = a
        found[f"{kind} eigvals"] = np.sort_complex(np.linalg.eigvals(a).ravel()).reshape(-1)
        found[f"{kind} exp"] = scipy.linalg.expm(a * np.array([0.01, 8])[:, None, None])
        for shape, part in (("square", a), ("tall", a[:, :, :4]), ("wide", a[:, :3])):
            found[f"{kind} {shape} lu"], found[f"{kind} {shape} pivots"] = torch.linalg.lu_factor(torch.tensor(part))
    return found


def recurrent() -> Arrays:
    x, lengths = torch.randn(3, 4, 2), torch.tensor([2, 4, 1])
    found: Arrays = {"x": x, "lengths": lengths}
    lstm = torch.nn.LSTM(2, 3, 2, batch_first=True, bidirectional=True, proj_size=2)
    gru = torch.nn.GRU(2, 3, 2, batch_first=True, bidirectional=True)
    h0, c0 = torch.randn(4, 3, 2), torch.randn(4, 3, 3)
    packed = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    output, (found["lstm h_n"], found["lstm c_n"]) = lstm(packed, (h0, c0))
    found["lstm output"] = torch.nn.utils.rnn.pad_packed_sequence(output, batch_first=True)[0]
    found["lstm output"].square().sum().backward()
    found["lstm gradient"] = lstm.weight_ih_l0.grad
    found["gru output"], found["gru h_n"] = gru(x)
    for prefix, module in (("lstm.", lstm), ("gru.", gru)):
        found |= module.state_dict(prefix=prefix)
    return found | {"h0": h0, "c0": c0}


def solvers() -> Arrays:
    def van_der_pol(t: float, y: Any) -> list[float]:
        return [y[1], 2 * (1 - y[0] ** 2) * y[1] - y[0] + np.sin(t)]

    path = scipy.integrate.solve_ivp(van_der_pol, (0, 10), [2, 0], "DOP853", [0, 1, 10], rtol=1e-13, atol=1e-13)
    weight = torch.tensor([1.0, -2.0, 0.5], requires_grad=True)
    optimizer = torch.optim.Adam([weight], lr=0.1, weight_decay=0.3)
    for _ in range(5):
        optimizer.zero_grad()
        weight.sin().sum().backward()
        optimizer.step()
    return {"van der pol": path.y.T, "adam": weight}


def png(width: int, height: int, depth: int, color_type: int, rows: bytes, interlace: int = 0) -> bytes:
    """For the files that Pillow cannot write."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, interlace)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")


def images() -> Arrays:
    rgba = Image.fromarray(rng.integers(0, 256, (5, 7, 4), np.uint8))
    rgb, deep = rgba.convert("RGB"), rng.integers(0, 65536, (5, 7, 3), np.uint16)
    found = {}

    def add(name: str, image: Any, mode: str, **options: Any) -> None:
        image.save(FOLDER / name, **options)
        found[name] = np.asarray(Image.open(FOLDER / name).convert(mode))

    add("grey.png", rgb.convert("L"), "L")
    add("one_bit.png", rgb.convert("1"), "L")
    add("grey_alpha.png", rgba.convert("LA"), "LA")
    add("alpha.png", rgba, "RGBA")
    add("palette.png", rgb.quantize(9), "RGB")
    add("palette_alpha.png", rgb.quantize(9), "RGBA", transparency=2)
    add("grey_16.png", Image.fromarray(deep[:, :, 0]), "I;16")
    add("grey.jpg", rgb.convert("L"), "L")
    add("progressive.jpg", rgb, "RGB", progressive=True)
    add("cmyk.jpg", rgb.convert("CMYK"), "RGB")
    (FOLDER / "rgb_16.png").write_bytes(png(7, 5, 16, 2, b"".join(b"\0" + row.astype(">u2").tobytes() for row in deep)))
    (FOLDER / "interlaced.png").write_bytes(png(2, 2, 8, 0, bytes([0, 10, 0, 20, 0, 30, 40]), interlace=1))
    (FOLDER / "absurd.png").write_bytes(png(100_000, 100_000, 8, 6, bytes(100)))
    return found | {"rgb_16.png": deep, "interlaced.png": np.asarray(Image.open(FOLDER / "interlaced.png"))}


for make in (fourier, matrices, recurrent, solvers, images):
    arrays = {name: v.detach().numpy() if torch.is_tensor(v) else v for name, v in make().items()}
    np.savez_compressed(FOLDER / f"{make.__name__}.npz", **arrays)
