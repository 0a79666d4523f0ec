#include <numbers>
#include <thread>

#include "compositions.h"
#include "kernels/plan_cache.h"
#include "oracle.h"

using namespace inlay;
using namespace testing;

namespace {

// The definition, for a few of the terms along the last axis.
Tensor fourier_terms(const Tensor& x, const Tensor& which) {
  const int64_t length = x.size(-1);
  const Tensor steps = (arange(length, on(int64)).unsqueeze(1) * which % length).to(float64);
  return matmul(x.to(complex128), exp(steps * std::complex(0.0, -2 * std::numbers::pi / static_cast<double>(length))));
}

}  // namespace

TEST_CASE("fft: every transform gives what NumPy and SciPy do") {
  const OnlyCompositions declined(GENERATE(false, true));
  auto want = oracle("fourier");
  const Tensor x = want["x"], z = want["z"];
#define CHECK_TRANSFORM(name, given)                                                        \
  CHECK(relative_error(fft::name(given), want[#name]) < 1e-14);                             \
  CHECK(relative_error(fft::name(given, 7, 1, "ortho"), want[#name " n"]) < 1e-14);         \
  CHECK(relative_error(fft::name##2(given, {.norm = "forward"}), want[#name "2"]) < 1e-14); \
  CHECK(relative_error(fft::name##n(given, {4, 3}, {2, 0}), want[#name "n"]) < 1e-14)
  CHECK_TRANSFORM(fft, z);
  CHECK_TRANSFORM(ifft, z);
  CHECK_TRANSFORM(rfft, x);
  CHECK_TRANSFORM(irfft, z);
  CHECK_TRANSFORM(hfft, z);
  CHECK_TRANSFORM(ihfft, x);
#undef CHECK_TRANSFORM
  CHECK(equal(fft::fft(z, {.axis = 0}), fft::fftn(z, {.axes = 0})));
  CHECK(equal(fft::fft(z, {.n = 4}), fft::fftn(z, {.s = {4}})));
  CHECK(equal(fft::fftn(z, {-1, 5}), fft::fft2(z)));
}

TEST_CASE("fft: any length, along any axis, at any address") {
  const OnlyCompositions declined(GENERATE(false, true));
  for (const int64_t length : {1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 33, 37, 64, 74, 1000, 1369, 2050, 10007}) {
    for (const auto& [dtype, tolerance] : {std::pair{float64, 1e-13}, {float32, 1e-5}}) {
      INFO(length << " in " << dtype);
      const int64_t rows = length < 100 ? 35 : 3;
      const Tensor x = randn({rows * length + 1}, on(dtype))["1:"].reshape({rows, length});
      const Tensor half = fft::rfft(x), whole = fft::fft(x);
      const Tensor some = arange(0, length, 1 + length / 16, on(int64));
      CHECK(relative_error(whole[{":", some}], fourier_terms(x, some)) < tolerance);
      CHECK(relative_error(half, whole.narrow(1, 0, length / 2 + 1)) < tolerance);
      CHECK(relative_error(fft::irfft(half, length), x) < tolerance);
      CHECK(relative_error(fft::ifft(whole["1:"]).real(), x["1:"]) < tolerance);
      CHECK(relative_error(fft::fft(x.t(), {.axis = 0}), whole.t()) < tolerance);
      CHECK(relative_error(fft::irfft(fft::rfft(x.t(), {.axis = 0}), length, 0), x.t()) < tolerance);
      CHECK(equal(fft::rfft(x.clone()), half));
    }
  }
}

TEST_CASE("fft: irfft ignores the imaginary parts that should be 0, and keeps its input") {
  const OnlyCompositions declined(GENERATE(false, true));
  for (const int64_t length : {4, 9, 16}) {
    const Tensor x = randn({length}, on(float64)), half = fft::rfft(x);
    half.imag()[0] = 1e30;
    if (length % 2 == 0) half.imag()[-1] = 1e30;
    const Tensor before = half.clone();
    CHECK(relative_error(fft::irfft(half, length), x) < 1e-14);
    CHECK(equal(half, before));
  }
}

TEST_CASE("fft: gradients at both orders, for odd and even lengths and every norm") {
  const Tensor x = randn({2, 3}, on(float64)), z = randn({2, 3}, on(complex128));
  for (const char* norm : {"backward", "forward", "ortho"}) {
    for (const int64_t n : {1, 2, 5, 8}) {
      INFO(norm << " " << n);
      CHECK(gradcheck([&](Tensor t) { return fft::rfftn(t, {3, n}, {1, 0}, norm).square(); }, {x}, {.order = 2}));
      CHECK(gradcheck([&](Tensor t) { return fft::irfft2(t, {2, n}, {0, 1}, norm).square(); }, {z}, {.order = 2}));
      CHECK(gradcheck([&](Tensor t) { return fft::ihfft(fft::hfft(fft::ifft(t, n, 0, norm), n, 1, norm)); }, {z}));
    }
  }
}

TEST_CASE("fft: dtypes, empty and 0-d tensors, and NaN") {
  CHECK(fft::rfft(ones({4}, on(float16))).dtype() == complex64);
  CHECK(fft::irfft(ones({4}, on(bfloat16))).dtype() == float32);
  CHECK_VALUES(fft::fft(make({1, 2})).real(), {3, -1});
  CHECK(fft::fft(make({true, false})).dtype() == complex64);
  CHECK(fft::rfft2(zeros({0, 4, 6}, on())).shape() == Shape{0, 4, 4});
  CHECK_VALUES(fft::fft(zeros({0}, on()), 2).abs(), {0, 0});
  CHECK(fft::ifftn(make(2.0)).shape().empty());
  CHECK(fft::irfft2(zeros({3, 1 << 20, 1 << 20}, {.device = "meta"})).size(2) == (1 << 21) - 2);

  const Tensor z = make({1., 2.}, complex64);
  fft::fft(z, 1).zero_();  // never a view
  CHECK_VALUES(z.real(), {1, 2});

  const Tensor rows = ones({3, 16}, on());
  rows[{1, 5}] = NAN;
  CHECK_VALUES(fft::rfft(rows).isnan().sum(1), {0, 9, 0});
}

TEST_CASE("fft: what is refused") {
  const Tensor x = ones({2, 3}, on());
  CHECK_ERROR(fft::fft(x, 0), "fft:", "at least 1", "0");
  CHECK_ERROR(fft::fft(x, -1), "at least 1", "-1");
  CHECK_ERROR(fft::fft(x, {.axis = 2}), "axis", "2");
  CHECK_ERROR(fft::fft(x, {.norm = "none"}), "ortho", "none");
  CHECK_ERROR(fft::fft(x[{":", ":0"}]), "too short", "[2, 0]");
  CHECK_ERROR(fft::irfft(x[{":", ":1"}]), "irfft", "give the length");
  CHECK_ERROR(fft::rfft(x.to(complex64)), "rfft", "real", "complex64");
  CHECK_ERROR(fft::fftn(x, {.axes = {1, -1}}), "fftn", "twice");
  CHECK_ERROR(fft::fftn(x, {2, 2}, 0), "one length for each");
  CHECK_ERROR(fft::fftn(x, {2, 2, 2}), "more lengths");
  CHECK_ERROR(fft::fft2(x[0]), "fft2", "two axes", "[3]");
  CHECK_ERROR(fft::fftfreq(4, 0), "spacing");
  CHECK_ERROR(fft::fft(x, INT64_MAX), "fft");
}

TEST_CASE("fft: frequencies and shifts") {
  CHECK_VALUES(fft::fftfreq(5, 0.1, on(float64)), {0, 2, 4, -4, -2});
  CHECK_VALUES(fft::rfftfreq(4, on()), {0, 0.25, 0.5});
  CHECK(fft::rfftfreq(0).numel() == 0);
  const Tensor grid = arange(6, on(int64)).reshape({2, 3});
  CHECK_VALUES(fft::fftshift(grid), {5, 3, 4, 2, 0, 1});
  CHECK_VALUES(fft::ifftshift(grid, 1), {1, 2, 0, 4, 5, 3});
  CHECK(fft::fftshift(grid[":0"]).shape() == Shape{0, 3});
}

TEST_CASE("fft: threads share plans, and their number changes no bit", "[threads]") {
  const Tensor grid = randn({300, 250}, on());
  const int before = num_threads();
  set_num_threads(1);
  const Tensor alone = fft::rfft2(grid);
  set_num_threads(3);
  CHECK(equal(fft::rfft2(grid), alone));
  set_num_threads(before);

  std::vector<double> errors(3);
  std::vector<std::thread> threads;
  threads.reserve(errors.size());
  for (double& worst : errors) {
    threads.emplace_back([&] {
      for (int64_t length = 1; length < 100; ++length) {  // more plans than the cache holds
        const Tensor x = grid[0].narrow(0, 0, length);
        worst = std::max(worst, relative_error(fft::irfft(fft::rfft(x), length), x));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const double error : errors) CHECK(error < 1e-5);
}

TEST_CASE("fft: the cache of plans is bounded, and keeps those in use") {
  using Cache = kernels::PlanCache<int, int>;
  Cache cache;
  const auto find = [&](int key, int64_t size) {
    return cache.find(key, size, [] { return std::make_shared<int>(); });
  };
  const std::weak_ptr<int> used = find(-1, 1), unused = find(-2, 1);
  for (int key = 0; key < static_cast<int>(Cache::most_plans); ++key) {
    find(key, 1);
    find(-1, 1);
  }
  CHECK(!used.expired());
  CHECK(unused.expired());
  const std::weak_ptr<int> large = find(-3, 2 * Cache::most_size);
  CHECK(used.expired());
  CHECK(!large.expired());
}

TEST_CASE("stft and istft give what PyTorch does") {
  auto want = oracle("fourier");
  const Tensor signal = want["signal"], spectra = want["spectra"], window = hann_window(6, on(float64));
  CHECK(relative_error(stft(signal, 8, {.hop_length = 3, .window = window}), want["stft"]) < 1e-14);
  CHECK(relative_error(signal.stft(7, {.hop_length = 5, .center = false, .normalized = true, .onesided = false}),
                       want["stft plain"]) < 1e-14);
  CHECK(relative_error(fft::istft(spectra, 8, 3, 6, window), want["istft"]) < 1e-14);
  CHECK(relative_error(istft(spectra, 9, {.hop_length = 3, .window = window, .normalized = true, .length = 17}),
                       want["istft long"]) < 1e-14);
  CHECK(relative_error(istft(spectra, 5, {.hop_length = 2, .center = false, .return_complex = true}),
                       want["istft complex"]) < 1e-14);
  CHECK(relative_error(istft(stft(signal, 8), 8, {.length = 21}), signal) < 1e-14);
  CHECK(istft(stft(signal[":0"], 8), 8).shape() == Shape{0, 20});
  CHECK_VALUES(hann_window(5, false, on()), {0, 0.5, 1, 0.5, 0}, 1e-6);

  CHECK_ERROR(stft(signal, 64), "stft", "21", "too short");
  CHECK_ERROR(stft(signal, 4, {.window = window}), "window", "6");
  CHECK_ERROR(stft(spectra, 4, {.onesided = true}), "one-sided");
  CHECK_ERROR(istft(spectra, 16), "9 frequencies", "[2, 5, 6]");
  CHECK_ERROR(istft(spectra, 8, {.hop_length = 7, .window = window}), "no window covers");
}
