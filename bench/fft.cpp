// Fourier transforms of real grids and of batches of short signals. fft_torch.py has the same cases.
// usage: fft DEVICE [SUBSTRING]. Prints `name microseconds`.
#include <inlay/all.h>

#include <cstdio>
#include <functional>
#include <string>

#include "measure.h"

using namespace inlay;

int main(int argc, char** argv) try {
  if (argc < 2) throw Error("usage: fft DEVICE [SUBSTRING]");
  const Device device(argv[1]);
  const std::string only = argc > 2 ? argv[2] : "";

  for (const DType dtype : {float32, float64}) {
    const auto measure = [&](const std::string& op, const Tensor& x, const std::function<Tensor()>& run) {
      const std::string name =
          op + "/" + std::to_string(x.size(0)) + "x" + std::to_string(x.size(1)) + "/" + dtype_name(dtype);
      if (name.find(only) == std::string::npos) return;
      std::printf("%s %.1f\n", name.c_str(), median_us(run, [&] { synchronize(); }));
      std::fflush(stdout);
    };
    for (const int64_t side : {256, 1024}) {
      const Tensor grid = randn({side, side}, {dtype, device});
      const Tensor half = fft::rfft2(grid);
      measure("rfft2", grid, [&] { return fft::rfft2(grid); });
      measure("irfft2", grid, [&] { return fft::irfft2(half); });
      measure("fft2", grid, [&] { return fft::fft2(grid); });
    }
    for (const int64_t length : {64, 97, 400}) {
      const Tensor signals = randn({4096, length}, {dtype, device});
      const Tensor half = fft::rfft(signals);
      const Tensor whole = fft::fft(signals);
      measure("rfft", signals, [&] { return fft::rfft(signals); });
      measure("irfft", signals, [&] { return fft::irfft(half, length); });
      measure("ifft", signals, [&] { return fft::ifft(whole); });
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
