// The transforms of overlapping frames of a signal.
#include <numbers>

#include "ops/composing.h"
#include "ops/creation/options.h"
#include "ops/fourier/arguments.h"

namespace inlay::core {
namespace {

int64_t checked_hop(int64_t frame, std::optional<int64_t> hop) {
  if (frame < 1) fail("n_fft must be at least 1, not {}", frame);
  if (hop && *hop < 1) fail("hop_length must be at least 1, not {}", *hop);
  return hop.value_or(std::max<int64_t>(frame / 4, 1));
}

// The window in the middle of a frame, in the precision in which x is transformed.
Tensor framed_window(const Tensor& window, std::optional<int64_t> given_length, int64_t frame, const Tensor& x) {
  const DType dtype = real_dtype(computed(inexact_dtype(x.dtype())));
  const int64_t length = given_length.value_or(window.defined() ? window.numel() : frame);
  if (length < 1 || length > frame) fail("the window's length must be from 1 to n_fft, {}, not {}", frame, length);
  if (window.defined() && window.shape() != Shape{length})
    fail("the window must have the shape [{}], not {}", length, window.shape());
  if (window.defined()) require_device(window, x.device());
  const Tensor values = window.defined() ? window.to(is_complex(window.dtype()) ? complex_dtype(dtype) : dtype)
                                         : ones({length}, {dtype, x.device()});
  const int64_t before = (frame - length) / 2;
  return nn::pad(values, {before, frame - length - before});
}

// The sum of [..., frames, frame], each laid a hop after the one before.
Tensor overlapped(const Tensor& frames, int64_t hop) {
  const int64_t count = frames.size(-2);
  const int64_t frame = frames.size(-1);
  const Tensor places = (counting(count, frames).unsqueeze(1) * hop + counting(frame, frames)).flatten();
  const Shape shape = splice(frames.shape(), impl(frames).rank() - 2, 2, {frame + hop * (count - 1)});
  return zeros(shape, {frames.dtype(), frames.device()}).index_add(-1, places, frames.flatten(-2));
}

}  // namespace

Tensor op_stft(const Tensor& x, int64_t n_fft, std::optional<int64_t> hop_length, std::optional<int64_t> win_length,
               const Tensor& window, bool center, std::string_view pad_mode, bool normalized,
               const std::optional<bool>& onesided) {
  require_computable(x.dtype());
  const int64_t hop = checked_hop(n_fft, hop_length);
  if (x.dim() == 0) fail("a 0-d tensor has no axis of time");
  const int64_t margin = center ? n_fft / 2 : 0;
  if (x.size(-1) + 2 * margin < n_fft || (margin > 0 && pad_mode == "reflect" && margin >= x.size(-1)))
    fail(
        R"(a signal of {} is too short for frames of {}; use a smaller n_fft, or center it with the pad_mode "constant")",
        x.size(-1), n_fft);
  const Tensor weights = framed_window(window, win_length, n_fft, x);
  const Tensor frames = (center ? nn::pad(x, {margin, margin}, pad_mode) : x).unfold(-1, n_fft, hop) * weights;
  const bool is_real = !is_complex(frames.dtype());
  if (onesided == true && !is_real) fail("the spectrum of a complex signal or window cannot be one-sided");
  const fft::FftOptions options = {.norm = normalized ? "ortho" : "backward"};
  return (onesided.value_or(is_real) ? fft::rfft(frames, options) : fft::fft(frames, options)).transpose().contiguous();
}

Tensor op_istft(const Tensor& x, int64_t n_fft, std::optional<int64_t> hop_length, std::optional<int64_t> win_length,
                const Tensor& window, bool center, bool normalized, const std::optional<bool>& onesided,
                std::optional<int64_t> length, bool return_complex) {
  const int64_t hop = checked_hop(n_fft, hop_length);
  if (!is_complex(x.dtype())) fail<DTypeError>("the spectra must be complex, not {}", x.dtype());
  if (x.dim() < 2 || x.size(-1) == 0) fail("needs [..., frequencies, frames] with a frame, not {}", x.shape());
  const bool is_onesided = onesided.value_or(x.size(-2) != n_fft);
  const int64_t terms = is_onesided ? n_fft / 2 + 1 : n_fft;
  if (x.size(-2) != terms) fail("an n_fft of {} has {} frequencies, but the shape is {}", n_fft, terms, x.shape());
  if (is_onesided && return_complex) fail("one-sided spectra give a real signal, so return_complex must be false");
  if (length && *length < 0) fail("the length cannot be negative, but is {}", *length);
  if (hop > n_fft) fail("a hop of {} leaves gaps between frames of {}", hop, n_fft);
  const Tensor weights = framed_window(window, win_length, n_fft, x);
  if (is_complex(weights.dtype()) && !return_complex) fail("a complex window needs return_complex");

  const fft::FftOptions options = {.n = n_fft, .norm = normalized ? "ortho" : "backward"};
  const Tensor frames = return_complex ? fft::ifft(x.transpose(), options) : fft::irfft(x.transpose(), options);
  const Tensor sums = overlapped(frames * weights.conj(), hop);
  const Tensor shares = overlapped((weights * weights.conj()).real().expand({x.size(-1), n_fft}), hop);
  const int64_t margin = center ? n_fft / 2 : 0;
  const int64_t kept = length ? std::min(*length, shares.size(0) - margin) : shares.size(0) - 2 * margin;
  const Tensor cover = shares.narrow(0, margin, kept);
  require_none(cover <= 1e-11 * shares.amax(), "no window covers sample {}; use a shorter hop, or center the frames");
  return with_length(sums.narrow(-1, margin, kept) / cover, impl(sums).rank() - 1, length.value_or(kept));
}

Tensor op_hann_window(int64_t length, bool periodic, const Options& options) {
  const DType dtype = options.dtype.value_or(get_default_dtype());
  if (length < 0) fail("the length cannot be negative, but is {}", length);
  if (!is_floating_point(dtype)) fail<DTypeError>("the dtype must be floating, not {}", dtype);
  if (length <= 1) return ones({length}, options);
  const auto period = static_cast<double>(periodic ? length : length - 1);
  const Tensor angles = arange(length, {float64, options.device}) * (2 * std::numbers::pi / period);
  return finished((0.5 - 0.5 * angles.cos()).to(dtype), options);
}

}  // namespace inlay::core
