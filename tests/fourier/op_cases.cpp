// The op table: Fourier transforms. The expected values are NumPy's and PyTorch's.
#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using X = const Tensors&;
const Literal signals = {{0.5, -1.25, 2., 1.}, {1.5, 0.25, -0.75, 0.5}};

// The transforms of half types are in single precision.
Tensor in_dtype_of(const Tensor& given, const Tensor& z) {
  return (is_complex(z.dtype()) ? z.real() + z.imag() : z).to(given.real().dtype());
}

// clang-format off
const OpRows rows = {
    {.name = "fft", .run = [](X x) { return in_dtype_of(x[0], fft::fft(x[0])); },
     .inputs = {signals}, .expected = {{2.25, 0.75, 2.75, -3.75}, {1.5, 2.5, 0., 2.}}, .when_empty = {{0, 4}},
     .takes_complex = true},
    {.name = "rfft", .run = [](X x) { return in_dtype_of(x[0], fft::rfft(x[0], {.norm = "ortho"})); },
     .inputs = {signals}, .expected = {{1.125, 0.375, 1.375}, {0.75, 1.25, 0.}}, .when_empty = {{0, 3}}},
    {.name = "irfft2", .run = [](X x) { return in_dtype_of(x[0], fft::irfft2(x[0], {2, 2})); },
     .inputs = {signals}, .expected = {{0.25, 0.75}, {-0.625, 0.125}}, .when_empty = {{2, 2}}, .takes_complex = true},
    {.name = "fftshift", .run = [](X x) { return fft::fftshift(x[0], 1); },
     .inputs = {signals}, .expected = {{2., 1., 0.5, -1.25}, {-0.75, 0.5, 1.5, 0.25}}, .when_empty = {{0, 4}},
     .takes_complex = true},
    {.name = "stft", .run = [](X x) { return in_dtype_of(x[0], stft(x[0], 2, 2, {}, x[1], false)); },
     .inputs = {{{0.5, -1.25, 2., 1.}}, {1., 0.5}}, .expected = {{{-0.125, 2.5}, {1.125, 1.5}}},
     .when_empty = {{0, 2, 2}}, .takes_complex = true},
    {.name = "istft", .run = [](X x) { return in_dtype_of(x[0], istft(x[0] * std::complex(1., 0.), 2, 1, {}, x[1])); },
     .inputs = {{{{0.5, -1.25}, {2., 1.}}}, {1., 0.5}}, .expected = {{-0.4}}, .when_empty = {{0, 1}}},
};
// clang-format on

}  // namespace
