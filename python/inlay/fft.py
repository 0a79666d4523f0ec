"""Discrete Fourier transforms, of any length. They are fastest where FFTW is installed."""

from ._core.fft import *  # noqa: F403
